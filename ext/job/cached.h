/* Decoded leaves in the GPU's cache. An item is the output of one job, with an entry for each leaf
 * that it holds whole.
 *
 * A leaf may evict only what has not been used since that leaf was last read. So what is read for
 * the first time takes only free room, and a scan of more than the cache holds does not push out
 * its own first part. */
#ifndef PQ_JOB_CACHED_H
#define PQ_JOB_CACHED_H

#include "job/job.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Whether these rows of a leaf, from origin->first_row on, are in the cache. */
bool pq_cache_has_leaf(const pq_leaf_cache *cache, const pq_origin *origin, uint32_t row_count);

/* If the job's last leaf is in the cache, pin it. It then needs no pages. */
bool pq_job_find_cached(pq_job *job);

/* Whether to decode all of a leaf of which only some rows are wanted, so that it can be cached. */
bool pq_job_wants_whole(const pq_job *job, uint32_t leaf);

/* Once the job is published at `output`, on the GPU: give the cached leaves their arrays, and offer
 * the others. If the cache takes them, `output` becomes empty. */
void pq_job_use_cache(pq_job *job, pq_buffer *output);

#ifdef __cplusplus
}
#endif
#endif
