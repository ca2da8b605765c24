#include "cpu/exec/partition.h"

#include "base/memory.h"
#include "cpu/exec/builder.h"
#include "cpu/exec/join_keys.h"

typedef struct copy {
  const pq_partitioner *to;
  const pq_chunk *from;
  uint64_t first_number;
  pq_chunk *made;
} copy;

/* `words` has room for a number for each row, and half as much again. */
static pq_status write_copy(copy *own, pq_column *columns, uint64_t *words, pq_error *error) {
  const pq_partitioner *to = own->to;
  uint32_t width = own->from->column_count, count = own->from->row_count;
  memcpy(columns, own->from->columns, width * sizeof *columns);
  columns[width] = pq_column_for(PQ_TYPE_BIT(PQ_CELL_INTEGER));
  columns[width].words = words;
  own->made = pq_pack_describe(columns, width + to->numbers_rows, NULL, count);
  if (!own->made) return pq_no_memory(error);
  own->made->is_partitioned = true;
  pq_status status = pq_collection_place(to->collection, own->made, error);
  if (status != PQ_OK) return status;

  /* With the seed of the index, all the keys of a partition would have nearly the same tags. */
  uint32_t *order = (uint32_t *)(words + count);
  pq_hash_keys(~to->collection->context->seed, columns, to->key_count, 0, count, words);
  pq_order_by_partition(words, count, 0, own->made->starts, order);
  for (uint32_t i = 0; i < count; i++) words[i] = 0 - (own->first_number + i);
  pq_pack_fill(columns, order, own->made);
  return PQ_OK;
}

static pq_status run_task(void *context, size_t index, pq_error *error) {
  copy *own = (copy *)context + index;
  pq_context *statement = own->to->collection->context;
  pq_column *columns = pq_calloc(own->from->column_count + 1, sizeof *columns);
  if (!columns) return pq_no_memory(error);
  pq_buffer scratch = {0};
  pq_status status = pq_context_take(statement, 12ULL * own->from->row_count, &scratch, error);
  if (status == PQ_OK) status = write_copy(own, columns, (void *)scratch.data, error);
  pq_context_give(statement, &scratch);
  pq_free(columns);
  return status;
}

pq_status pq_partition_chunks(const pq_partitioner *self, const pq_chunk *chunks, pq_error *error) {
  size_t count = 0;
  for (const pq_chunk *chunk = chunks; chunk; chunk = chunk->next) count++;
  copy *copies = pq_calloc(count, sizeof *copies);
  if (!copies) return pq_no_memory(error);
  uint64_t number = self->collection->row_count;
  for (copy *next = copies; chunks; number += chunks->row_count, chunks = chunks->next)
    *next++ = (copy){self, chunks, number, NULL};
  pq_status status =
      pq_parallel_for(&self->collection->context->crew, count, run_task, copies, error);
  for (size_t i = 0; i < count; i++) {
    if (status == PQ_OK) {
      pq_collection_add(self->collection, copies[i].made);
    } else {
      pq_chunks_free(copies[i].made);
    }
  }
  pq_free(copies);
  return status;
}
