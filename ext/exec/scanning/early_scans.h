/* A plan's scans give their rows one after another. On the GPU each ends with some milliseconds in
 * which pages are inflated and nothing is read, so the next ones start to decode then. */
#ifndef PQ_EXEC_SCANNING_EARLY_SCANS_H
#define PQ_EXEC_SCANNING_EARLY_SCANS_H

#include "exec/plan_run.h"

/* This query's scan is near its end. Start those that will follow it. One that cannot be
 * opened is left for its turn, when the failure is reported. */
void pq_early_scans_advance(pq_plan_run *run, const pq_query *query);

/* The query's execution, which the caller takes over, if it was started early; else NULL. */
pq_producer *pq_early_scans_take(pq_plan_run *run, const pq_query *query);

void pq_early_scans_free(pq_plan_run *run);

#endif
