/* The source of a query that reads a Parquet table. The scan's threads run stage 0. */
#ifndef PQ_EXEC_SCANNING_SCAN_SOURCE_H
#define PQ_EXEC_SCANNING_SCAN_SOURCE_H

#include "exec/stage.h"

/* *out gives the product of the stage. One that has targets takes all the rows in the first call.
 * Close it also after a failure. */
pq_status pq_scan_source_open(pq_plan_run *run, const pq_query *query, pq_stage_run *stage,
                              pq_demand demand, pq_producer **out, pq_error *error);

#endif
