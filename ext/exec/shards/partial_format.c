#include "exec/shards/partial_format.h"

#include "base/memory.h"
#include "cpu/exec/builder.h"

/* With these sizes, each block is aligned to 16. */
typedef struct header {
  uint32_t target, column_count, row_count, unused;
  uint64_t byte_count, block_size;
} header;

typedef struct shape {
  uint32_t type_mask, first_digit, width, unused;
} shape;

pq_status pq_partial_write(pq_partial *self, uint32_t target, const pq_column *columns,
                           uint32_t column_count, uint32_t row_count, pq_error *error) {
  if (row_count == 0) return PQ_OK;
  pq_chunk *chunk = pq_pack_describe(columns, column_count, NULL, row_count);
  size_t start = sizeof(header) + column_count * sizeof(shape);
  size_t size = chunk ? start + pq_chunk_measure(chunk) : 0;
  bool has_room = chunk && pq_grow((void *)&self->bytes, &self->capacity, self->size + size, 1);
  if (has_room) {
    uint8_t *to = memset(self->bytes + self->size, 0, size);
    header head = {target, column_count, row_count, 0, chunk->byte_count, chunk->size};
    memcpy(to, &head, sizeof head);
    for (uint32_t i = 0; i < column_count; i++) {
      shape own = {columns[i].type_mask, columns[i].first_digit, columns[i].width, 0};
      memcpy(to + sizeof head + i * sizeof own, &own, sizeof own);
    }
    pq_chunk_place(chunk, to + start);
    pq_pack_fill(columns, NULL, chunk);
    self->size += size;
  }
  pq_chunks_free(chunk);
  return has_room ? PQ_OK : pq_no_memory(error);
}

static pq_status fail_cut_short(pq_error *error) {
  return pq_fail(error, PQ_IO, "the result of a shard is damaged or cut short");
}

/* As yet with no block. NULL if memory is short. */
static pq_chunk *describe(const header *head, const uint8_t *shapes) {
  pq_column *columns = pq_calloc(head->column_count, sizeof *columns);
  for (uint32_t i = 0; columns && i < head->column_count; i++) {
    shape own;
    memcpy(&own, shapes + i * sizeof own, sizeof own);
    columns[i] =
        (pq_column){.type_mask = own.type_mask, .first_digit = own.first_digit, .width = own.width};
  }
  pq_chunk *chunk = columns ? pq_chunk_create(columns, head->column_count, head->row_count) : NULL;
  pq_free(columns);
  if (chunk) chunk->byte_count = head->byte_count;
  return chunk;
}

pq_status pq_partial_read(const pq_partial *self, size_t *offset, pq_query_device *device,
                          uint32_t *target, pq_chunk **out, pq_error *error) {
  *out = NULL;
  const uint8_t *from = self->bytes + *offset;
  size_t room = self->size - *offset;
  header head;
  if (room < sizeof head) return fail_cut_short(error);
  memcpy(&head, from, sizeof head);
  size_t start = sizeof head + head.column_count * sizeof(shape);
  if (start > room || head.block_size > room - start) return fail_cut_short(error);
  pq_chunk *chunk = *out = describe(&head, from + sizeof head);
  if (!chunk) return pq_no_memory(error);
  if (pq_chunk_measure(chunk) != head.block_size) return fail_cut_short(error);
  pq_status status = pq_device_place(device, chunk, error);
  if (status == PQ_OK) memcpy(chunk->data, from + start, chunk->size);
  *target = head.target;
  *offset += start + chunk->size;
  return status;
}
