/* The result of a query that has several parents. The first to ask for rows runs it to its end, and
 * each then reads the kept rows from their start. */
#ifndef PQ_EXEC_SHARED_RESULT_H
#define PQ_EXEC_SHARED_RESULT_H

#include "exec/plan_run.h"

/* Start any child of a query, shared or not. Close *out also after a failure. */
pq_status pq_open_child(pq_plan_run *run, const pq_query *child, pq_demand demand,
                        pq_producer **out, pq_error *error);

/* Free the results that some parent never came to read. */
void pq_shared_results_free(pq_plan_run *run);

#endif
