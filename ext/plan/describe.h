/* The line that stands for a query in EXPLAIN QUERY PLAN and in the statistics, such as
 * "inner join on o_custkey = c_custkey, filter, group, sort, limit 10". */
#ifndef PQ_PLAN_DESCRIBE_H
#define PQ_PLAN_DESCRIBE_H

#include "plan/query.h"
#include "plan/rules/join_tree.h"

/* Call these once the query has its stages. */
void pq_describe_rel(pq_planner *self, const pq_rel *rel, const pq_clauses *clauses,
                     pq_query *query);
void pq_describe_join(pq_planner *self, const pq_join_tree *join, const pq_clauses *clauses,
                      pq_query *query);

#endif
