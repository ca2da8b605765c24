/* The threads that plan and decode batches ahead of the caller, and the queue that keeps them in
 * order. A driver thread sees one batch through from end to end, calling on the workers for its
 * reads and on the back end for the rest, so that the stages of several batches overlap. */
#ifndef PQ_SCAN_BATCH_PIPELINE_H
#define PQ_SCAN_BATCH_PIPELINE_H

#include "scan/batch/batcher.h"

typedef struct pq_pipeline pq_pipeline;

/* The scan's state must outlive *out; the projection is copied. */
pq_status pq_pipeline_open(pq_scan_state *scan_state, const pq_projection *projection,
                           const pq_range *range, pq_pipeline **out, pq_error *error);

/* Free the last batch and wait for the next, which is NULL at the end. The wait ends early if
 * `watch` reports an interrupt. */
pq_status pq_pipeline_next(pq_pipeline *self, const pq_watch *watch, pq_batch **out,
                           pq_error *error);

/* See pq_scan_start_early() and pq_scan_resume(). `filter` is as for pq_batcher_narrow(), or NULL.
 */
void pq_pipeline_start_early(pq_pipeline *self, unsigned delay);
pq_resumption pq_pipeline_resume(pq_pipeline *self, const pq_filter *filter);

void pq_pipeline_close(pq_pipeline *self); /* accepts NULL */

#endif
