/* From the relational plan to a tree of queries. Filters and the choice of columns are pushed down
 * on the way: each relation is told which of its rows are wanted, and what to compute from them. */
#ifndef PQ_PLAN_QUERIES_H
#define PQ_PLAN_QUERIES_H

#include "plan/query.h"
#include "plan/rel.h"

/* Fill in a root that has only its columns, from a relation that reads the whole statement. Gives
 * whether the plan takes risks: see pq_query.cautious_plan. */
bool pq_make_queries(pq_planner *self, pq_rel *statement, bool is_cautious, pq_query *root);

#endif
