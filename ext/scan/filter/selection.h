/* Selects the rows of a batch whose scan has conditions. The columns that the back end can test are
 * decoded first, as a job of their own. The other flat columns follow, only from pages where rows
 * are left. Then the residual filter, on the host, tests whatever the back end could not. */
#ifndef PQ_SCAN_FILTER_SELECTION_H
#define PQ_SCAN_FILTER_SELECTION_H

#include "scan/batch/batch.h"

/* Whether only the top rows are wanted, and few of the batch's are likely to be left. It then pays
 * to gather those, even for a sink that could take them where they were decoded. */
bool pq_batch_keeps_few(const pq_batch *batch);

/* Before the jobs are built: assign each column to a job, and make the tested job's selection. */
pq_status pq_batch_plan_selection(pq_batch *batch, pq_error *error);

/* Once the tested job is decoded: note each segment's rows, and make the gathered job skip the
 * pages that have none of them. */
pq_status pq_batch_apply_selection(pq_batch *batch, pq_error *error);

/* residual.c. Once the vectors are made: leave in them exactly the rows that meet the conditions.
 */
pq_status pq_batch_filter_residual(pq_batch *batch, pq_error *error);

#endif
