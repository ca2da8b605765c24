/* A partial step: it runs a plan up to its cut, and writes the groups or the rows of that query. */
#ifndef PQ_EXEC_SHARDS_PARTIAL_STEP_H
#define PQ_EXEC_SHARDS_PARTIAL_STEP_H

#include "exec/plan_run.h"

/* The first call does all the work, and gives no rows. Close *out also after a failure. */
pq_status pq_partial_step_open(pq_plan_run *run, const pq_query *top, pq_producer **out,
                               pq_error *error);

#endif
