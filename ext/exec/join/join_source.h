/* The source of a query that joins. Where the order of the pairs matters and partitioning has lost
 * it, they are sorted by the numbers of their rows. So no result depends on the budgets. */
#ifndef PQ_EXEC_JOIN_JOIN_SOURCE_H
#define PQ_EXEC_JOIN_JOIN_SOURCE_H

#include "exec/plan_run.h"

/* It starts its children when it is first asked for rows. Close *out also after a failure. */
pq_status pq_join_source_open(pq_plan_run *run, const pq_query *query, bool wants_all,
                              pq_span_producer **out, pq_error *error);

#endif
