/* The bytes that a partial step hands to the final step. They are a series of chunks, each as a
 * header, the shapes of its columns and its block. They are not kept, and only a process that has
 * the same plan reads them. */
#ifndef PQ_EXEC_SHARDS_PARTIAL_FORMAT_H
#define PQ_EXEC_SHARDS_PARTIAL_FORMAT_H

#include "exec/device.h"
#include "plan/shards/step.h"

/* Add some rows that are on the host. `target` is the stage that reads them as partial groups, or 0
 * if they are rows. */
pq_status pq_partial_write(pq_partial *self, uint32_t target, const pq_column *columns,
                           uint32_t column_count, uint32_t row_count, pq_error *error);

/* Copy the chunk at *offset to a block that the statement pays for, and move past it. The caller
 * frees *out, also after a failure. */
pq_status pq_partial_read(const pq_partial *self, size_t *offset, pq_query_device *device,
                          uint32_t *target, pq_chunk **out, pq_error *error);

#endif
