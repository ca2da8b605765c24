/* Chunks that an operator keeps on the host until its input ends. The collections of a statement
 * take up to half of host_memory, and put further chunks in temporary files. Those are mapped
 * into memory, so code that reads a chunk need not know where it is. */
#ifndef PQ_COLUMN_COLLECTION_H
#define PQ_COLUMN_COLLECTION_H

#include "column/chunk.h"
#include "column/context.h"
#include "io/spill.h"

/* Several threads may place and add chunks at once. */
typedef struct pq_collection {
  pq_context *context;
  pthread_mutex_t lock;
  pq_chunk *chunks; /* newest first */
  uint64_t chunk_count, row_count, size;

  const pq_allocator *allocator; /* of its blocks */
  bool is_brief; /* it serves one step of some work, and so may also take a third quarter */
  pq_buffer *blocks;
  size_t block_count, block_capacity;
  uint8_t *free; /* the rest of the last */
  size_t free_size;
  uint64_t in_memory, adopted;
  pq_spill spill;
  uint64_t read_size; /* since the spilled chunks last rested */
} pq_collection;

pq_collection *pq_collection_create(pq_context *context); /* NULL if memory is short */
void pq_collection_free(pq_collection *self);             /* accepts NULL */

/* Chunks of up to this size cost least to spill. */
static inline size_t pq_collection_chunk_size(const pq_context *context) {
  return pq_context_working_size(context, 2);
}

/* Give a chunk a block. The caller fills it, and then hands the chunk over, which may move it. If
 * that fails, the chunk is freed. */
pq_status pq_collection_place(pq_collection *self, pq_chunk *chunk, pq_error *error);
pq_status pq_collection_add(pq_collection *self, pq_chunk *chunk, pq_error *error);

/* Memory for any other use, which lasts as long as the collection. It is aligned to 16. */
pq_status pq_collection_take(pq_collection *self, size_t size, void **out, pq_error *error);

/* Count a block that a chunk owns among those of the collections; or if they have no room, move it
 * to the file. The chunk is not added. pq_collection_disown() ends the counting of all such blocks.
 */
pq_status pq_collection_adopt(pq_collection *self, pq_chunk *chunk, pq_error *error);
void pq_collection_disown(pq_collection *self);

/* The chunks that it has now. They stay as they are while more are added. */
typedef struct pq_collection_view {
  pq_collection *collection;
  const pq_chunk *chunks;
  uint64_t row_count, size;
} pq_collection_view;

pq_collection_view pq_collection_look(pq_collection *self);

/* The rows in some partitions, if its chunks are partitioned. */
uint64_t pq_partition_rows(const pq_collection_view *view, uint32_t first, uint32_t end);

/* Say that so many of its rows have been read. Pages of the file that were read count as memory of
 * the process, so from time to time this lets go of them. */
void pq_collection_note_reading(pq_collection *self, uint64_t row_count);

#endif
