/* The steps that take a batch from its segments to its rows: building its jobs, reserving their
 * memory, decoding, filtering, and rendering nested columns. */
#ifndef PQ_SCAN_BATCH_BATCH_RUN_H
#define PQ_SCAN_BATCH_BATCH_RUN_H

#include "scan/batch/batch.h"

/* Make the job from the segments. Only the thread that plans may call this. */
pq_status pq_batch_build(pq_batch *batch, const pq_column_chunk_tools *tools, pq_error *error);

/* The cache that its leaves may be found in, or NULL. */
const pq_leaf_cache *pq_batch_cache(const pq_batch *batch);

/* Once it is built: whether it has pages for the GPU, and not only cached leaves. */
bool pq_batch_uploads(const pq_batch *batch);

/* What its sink, if any, needs for that many rows. */
pq_need pq_batch_sink_need(const pq_batch *batch, uint64_t rows);

/* Reserve the memory that the job needs, taking its host memory `underestimate` times. Unless
 * forced, refuse if the budgets lack room, or if that is more than `most` bytes on the host. */
bool pq_batch_reserve(pq_batch *batch, double underestimate, uint64_t most, bool force);

/* Only decode the jobs, for a batch that is to be held back. */
pq_status pq_batch_decode(pq_batch *batch, pq_error *error);

/* Decode the jobs unless that has been done, make the vectors, and give them to the sink if there
 * is one. *underestimate becomes the host memory that it took, over what was expected. */
pq_status pq_batch_run(pq_batch *batch, double *underestimate, pq_error *error);

#endif
