/* Rows that are kept, in order, until all of them have come: a join's build side, a result that
 * several queries read, or finished groups. Chunks stay where they are while there is room. Then
 * those of the device move to the host, and those of the host to a file. */
#ifndef PQ_EXEC_MATERIALIZED_H
#define PQ_EXEC_MATERIALIZED_H

#include "column/collection.h"
#include "exec/device.h"

typedef struct pq_materialized {
  pq_query_device *device;
  pq_collection *memory;
  pthread_mutex_t lock;
  pq_chunk *chunks, **end;
  uint64_t row_count, size;
  bool has_gpu_rows;
} pq_materialized;

/* It must not move. Close it also after a failure; closing accepts all zeros, and leaves them. */
pq_status pq_materialized_open(pq_materialized *self, pq_query_device *device, pq_error *error);
void pq_materialized_close(pq_materialized *self);

/* Take over a list, also if this fails. Several threads may call it. */
pq_status pq_materialized_add(pq_materialized *self, pq_chunk *chunks, pq_error *error);

/* Move all of it to the host. */
pq_status pq_materialized_evict(pq_materialized *self, pq_error *error);

/* Give up its list. Blocks that the chunks do not own last until it is closed. */
pq_chunk *pq_materialized_take(pq_materialized *self);

#endif
