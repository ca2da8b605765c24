/* For a SELECT that the engine cannot take whole: its FROM becomes an inner query, with those of
 * the later clauses that the engine takes.
 *
 *   SELECT mode, rank() OVER (ORDER BY sum(price)) FROM orders WHERE part > 5 GROUP BY mode
 *   SELECT mode, rank() OVER (ORDER BY total) FROM (the engine's mode and total) */
#ifndef PQ_SQLITE_SPLIT_INNER_QUERY_H
#define PQ_SQLITE_SPLIT_INNER_QUERY_H

#include "sqlite/split/trial.h"

/* Gives whether it has replaced the FROM. `whole` has the ORDER BY and the LIMIT, and is NULL for
 * an arm of a compound. `may_repeat` says that the SELECT lies in a subquery of an expression. */
bool pq_inner_query_make(pq_splitter *splitter, const pq_sight *sight, const pq_select_core *core,
                         const pq_select *whole, bool may_repeat);

#endif
