/* The ORDER BY that a plan takes over from SQLite. LIMIT and OFFSET only size the work: SQLite
 * still applies them, and may ask for more rows than they say. */
#ifndef PQ_SQLITE_VTAB_ORDER_PLAN_H
#define PQ_SQLITE_VTAB_ORDER_PLAN_H

#include "scan/filter/condition.h"
#include "sqlite/vtab/vtab.h"

typedef struct pq_order_plan {
  bool is_taken; /* other than by rowid, which is the order of any scan */
  bool is_descending;
  int column;     /* SQLite's number */
  int row_count;  /* LIMIT plus OFFSET, as far as they are literals */
  int parameters; /* how many of them are not; those are xFilter's last arguments */
} pq_order_plan;

/* In xBestIndex, once all other arguments are taken: take the order if that is likely to pay, and
 * add a clause that says so to `text`. */
void pq_order_plan_take(const pq_vtab *vtab, sqlite3_index_info *info, sqlite3_str *text);

/* False if the clause at `at` is not that one. */
bool pq_order_plan_read(const char *at, pq_order_plan *out);

/* `end` is just past xFilter's arguments. */
pq_top_hint pq_order_plan_hint(const pq_order_plan *plan, const pq_vtab *vtab, sqlite3_value **end);

#endif
