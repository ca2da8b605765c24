/* The planner's rules, a file to each. None changes what a statement gives. */
#ifndef PQ_PLAN_RULES_RULES_H
#define PQ_PLAN_RULES_RULES_H

#include "plan/rel.h"

/* ---- unused.c */

/* Drop the subqueries that nothing reads, and count the uses of the rest. */
void pq_drop_unused(pq_planner *self, pq_subquery *statement);

/* ---- flatten.c */

/* Whether its blocks only join and filter. */
bool pq_is_plain(const pq_subquery *subquery);

/* Put the tables of each such subquery in FROM in its place, and then push limits. */
void pq_flatten(pq_planner *self, pq_subquery *statement);

/* ---- limits.c */

/* The member in whose order SQLite gives the rows: the only one that is inner. Or NULL. */
pq_member *pq_find_driver(const pq_joins *joins);

/* Apply a block's LIMIT to that member too, where that leaves the result as it is. */
void pq_push_limit(pq_planner *self, pq_block *block);

/* ---- having.c */

/* Move the conjuncts of HAVING that need no group to the filter before the grouping. */
void pq_push_having(pq_planner *self, pq_clauses *clauses);

/* ---- or_filters.c */

/* Add to a filter what its ORs imply: the conjuncts that all their arms have, and a condition on
 * each member that all their arms restrict. */
void pq_add_implied(pq_planner *self, const pq_joins *joins, pq_vertex_list *filter);

/* ---- outer_joins.c */

/* Whether a filter drops every row in which the slots of these relations are NULL. */
bool pq_rejects_nulls(pq_planner *self, const pq_vertex_list *filter, pq_rel_set rels);

/* Make inner joins of the outer joins whose rows without a match the filter would drop. */
void pq_simplify_outer_joins(pq_planner *self, pq_joins *joins);

#endif
