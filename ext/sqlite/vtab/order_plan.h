/* What a plan takes over of ORDER BY, GROUP BY, DISTINCT or a lone max(). LIMIT and OFFSET only
 * size the work: SQLite still applies them, and may ask for more rows than they say. */
#ifndef PQ_SQLITE_VTAB_ORDER_PLAN_H
#define PQ_SQLITE_VTAB_ORDER_PLAN_H

#include "plan/scan_query.h"
#include "sqlite/vtab/vtab.h"

typedef struct pq_order_plan {
  bool is_taken; /* other than by rowid, which is the order of any scan */
  bool
      is_distinct; /* in its place: duplicates may be dropped, and SQLite drops any that are left */
  uint32_t term_count;
  struct sqlite3_index_orderby terms[PQ_MOST_ORDER_TERMS];
  uint64_t row_count; /* how many are likely to be wanted, or PQ_NO_LIMIT */
  int parameters;     /* how many of xFilter's last arguments, a LIMIT or an OFFSET, add to that */
} pq_order_plan;

/* In xBestIndex, once all other arguments are taken: take the order if that is likely to pay, and
 * add a clause that says so to `text`. With `has_key`, some equality may be that of a join. Gives
 * SQLite's result code. */
int pq_order_plan_take(const pq_vtab *vtab, sqlite3_index_info *info, bool has_key,
                       sqlite3_str *text);

/* False if the clause at `at` is not that one. */
bool pq_order_plan_read(const char *at, pq_order_plan *out);

/* The rest is for xFilter. */
pq_scan_order pq_order_plan_terms(const pq_order_plan *plan, const pq_vtab *vtab);

/* How many rows are likely to be wanted. `end` is just past xFilter's arguments. */
uint64_t pq_order_plan_size(const pq_order_plan *plan, sqlite3_value **end);

/* Whether the running statement treats equal rows alike, as `WHERE random() > 0` does not. */
bool pq_order_plan_may_drop_duplicates(const pq_vtab *vtab);

/* For a sort that has failed with this status before its first row. The cause may be a value in a
 * row that SQLite would drop unread, so this gives PQ_REPLAN if the statement can start again. Its
 * next plan leaves the order to SQLite. */
pq_status pq_order_plan_retreat(const pq_vtab *vtab, pq_status status);

#endif
