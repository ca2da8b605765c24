/* xBestIndex, and the plan that it hands to xFilter. EXPLAIN QUERY PLAN shows both parts:
 *
 *   idxNum  the input to scan, or -1 for a call with no path
 *   idxStr  "columns 1,4,63+": SQLite's columns that the statement uses, from 0, or "no columns".
 *           "63+" stands for some from 63 on; SQLite does not say which.
 *           Then a clause for each term, which gives a column's name and number:
 *             ; "price" #4 >= ?
 *             ; "shipped" #6 = ? COLLATE BINARY      (only where the column has another)
 *             ; "mode" #7 = ? COLLATE NOCASE (rechecked)
 *             ; "note" #8 LIKE ? (rechecked)
 *           and "; UTF-16" in such a database. A reader passes over clauses that are not its own.
 *           Last, what is done for joins and for ORDER BY:
 *             ; indexed if repeated
 *             ; one loop for an OR
 *             ; top 10 by "price" #4 DESC, "id" #0   (or "sorted by", "grouped by", "distinct")
 *           A query's operators follow on lines of their own.
 */
#ifndef PQ_SQLITE_VTAB_INDEX_PLAN_H
#define PQ_SQLITE_VTAB_INDEX_PLAN_H

#include <stdint.h>

#include "sqlite/vtab/order_plan.h"
#include "sqlite/vtab/terms.h"

typedef struct pq_index_plan {
  int input;
  uint64_t columns;         /* a bit for each column below PQ_PLAN_COLUMNS that is used */
  bool has_unnamed_columns; /* some later one is used too */
  bool is_indexed;          /* some term may be a join's */
  bool keeps_or_whole;      /* see sqlite/workarounds/suspect_terms.h */
  pq_order_plan order;
  pq_terms terms;
  int first_argument; /* of xFilter's, that of the first term; the others follow */
} pq_index_plan;

int pq_index_plan_choose(sqlite3_vtab *base, sqlite3_index_info *info);

pq_index_plan pq_index_plan_read(int number, const char *text);

#endif
