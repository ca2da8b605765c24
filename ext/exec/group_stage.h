/* The later stages of a query, whose rows are the finished groups of an aggregation. */
#ifndef PQ_EXEC_GROUP_STAGE_H
#define PQ_EXEC_GROUP_STAGE_H

#include "exec/materialized.h"
#include "exec/stage.h"

/* Run a stage over all the groups of an operator, and close that. If the stage has no targets, its
 * rows are added to `result`, in any order. */
pq_status pq_run_group_stage(pq_stage_run *stage, pq_operator *source, pq_materialized *result,
                             pq_error *error);

#endif
