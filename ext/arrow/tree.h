/* Arrow arrays and the memory behind them. Every array, a child too, has its own reference, so that
 * any can be moved out of its parent and released on any thread. */
#ifndef PQ_ARROW_TREE_H
#define PQ_ARROW_TREE_H

#include <stdatomic.h>

#include "base/pool.h"
#include "parquet_gpu.h"

/* The buffers of one decoded batch. They are in no budget. */
typedef struct pq_backing {
  atomic_size_t references;
  pq_buffer buffers[2]; /* either may be empty */
  uint64_t limit;       /* of the pool that they go back to */
  int gpu;
  void *event; /* a cudaEvent_t on that GPU, or NULL */
  unsigned fork_count;
} pq_backing;

pq_backing *pq_backing_create(void);          /* with one reference; NULL if memory is short */
void pq_backing_release(pq_backing *backing); /* accepts NULL */

/* An array with `buffer_count` buffers, all NULL, and children that are yet to be made. */
pq_status pq_tree_make(pq_backing *backing, uint32_t length, uint32_t buffer_count,
                       uint32_t child_count, struct ArrowArray *out, pq_error *error);

pq_backing *pq_tree_backing(const struct ArrowArray *array); /* of such an array */

#endif
