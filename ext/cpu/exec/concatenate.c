#include "cpu/exec/concatenate.h"

#include "cpu/exec/builder.h"
#include "cpu/exec/slices.h"

/* One task's rows. */
typedef struct part {
  const pq_chunk *chunk;
  uint32_t first, count;
  uint32_t place; /* of its first row in the whole */
  uint64_t bytes; /* first the size of its strings, and then where they go */
} part;

typedef struct joiner {
  part *parts;
  const pq_chunk *whole;
} joiner;

static pq_status measure_part(void *context, size_t index, pq_error *error) {
  (void)error;
  part *own = &((joiner *)context)->parts[index];
  own->bytes = pq_pack_measure(own->chunk, own->first, own->count);
  return PQ_OK;
}

static pq_status copy_part(void *context, size_t index, pq_error *error) {
  (void)error;
  const pq_chunk *whole = ((joiner *)context)->whole;
  const part *own = &((joiner *)context)->parts[index];
  pq_pack_append(own->chunk->columns, own->first, own->count, whole, own->place, own->bytes);
  return PQ_OK;
}

pq_status pq_cpu_concatenate(const pq_chunk *chunks, pq_collection *memory, pq_chunk **out,
                             pq_error *error) {
  pq_chunk *whole = *out = pq_chunk_create(chunks->columns, chunks->column_count, 0);
  size_t count = 0;
  for (const pq_chunk *chunk = chunks; chunk; chunk = chunk->next)
    count += pq_slice_count(chunk->row_count);
  joiner all = {pq_calloc(count, sizeof(part)), whole};
  if (!whole || !all.parts) {
    pq_free(all.parts);
    return pq_no_memory(error);
  }
  bool has_strings = false;
  part *next = all.parts;
  for (const pq_chunk *chunk = chunks; chunk; chunk = chunk->next) {
    for (uint32_t k = 0; k < whole->column_count; k++) {
      whole->columns[k] = pq_column_for_both(&whole->columns[k], &chunk->columns[k]);
      has_strings |= chunk->columns[k].sizes != NULL;
    }
    for (uint32_t first = 0; first < chunk->row_count; first += PQ_SLICE_ROWS) {
      *next++ = (part){chunk, first, PQ_MIN(PQ_SLICE_ROWS, chunk->row_count - first),
                       whole->row_count + first, 0};
    }
    whole->row_count += chunk->row_count;
  }
  pq_crew crew = memory->context->crew;
  crew.threads = (unsigned)PQ_MIN(crew.threads, pq_slice_count(4ULL * whole->row_count));
  pq_status status = has_strings ? pq_parallel_for(&crew, count, measure_part, &all, error) : PQ_OK;
  for (part *one = all.parts; one < next; one++) {
    uint64_t size = one->bytes;
    one->bytes = whole->byte_count;
    whole->byte_count += size;
  }
  void *block = NULL;
  if (status == PQ_OK) status = pq_collection_take(memory, pq_chunk_measure(whole), &block, error);
  if (status == PQ_OK) pq_chunk_place(whole, block);
  if (status == PQ_OK) status = pq_parallel_for(&crew, count, copy_part, &all, error);
  pq_free(all.parts);
  return status;
}
