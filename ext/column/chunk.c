#include "column/chunk.h"

#include "base/carver.h"
#include "base/memory.h"

pq_chunk *pq_chunk_create(const pq_column *like, uint32_t column_count, uint32_t row_count) {
  pq_chunk *self = pq_malloc(sizeof *self + column_count * sizeof(pq_column));
  if (!self) return NULL;
  *self = (pq_chunk){
      .columns = (pq_column *)(self + 1), .column_count = column_count, .row_count = row_count};
  for (uint32_t i = 0; i < column_count; i++)
    self->columns[i] = pq_column_for_both(&like[i], &like[i]);
  return self;
}

uint64_t pq_chunk_measure(pq_chunk *self) {
  pq_chunk_place(self, NULL);
  return self->size;
}

/* The strings come last, so that the bytes which may be read before them are the chunk's own. */
void pq_chunk_place(pq_chunk *self, uint8_t *data) {
  pq_carver block = {data, 0};
  uint64_t rows = self->row_count;
  if (self->is_partitioned) self->starts = pq_carve(&block, (PQ_PARTITIONS + 1) * sizeof(uint32_t));
  for (pq_column *column = self->columns; column < self->columns + self->column_count; column++) {
    column->words = pq_carve(&block, rows * column->width * sizeof(uint64_t));
    if (column->type_mask & PQ_BYTES_BITS)
      column->sizes = pq_carve(&block, rows * sizeof(uint32_t));
    if (pq_types_vary(column->type_mask)) column->types = pq_carve(&block, rows);
  }
  self->bytes = pq_carve(&block, self->byte_count + PQ_CELL_PADDING);
  for (uint32_t i = 0; i < self->column_count; i++) self->columns[i].base = (uintptr_t)self->bytes;
  self->data = data;
  self->size = block.used;
}

void pq_chunk_own(pq_chunk *self, pq_account *account, const pq_buffer *buffer) {
  self->account = account;
  self->buffer = *buffer;
  pq_chunk_place(self, buffer->data);
}

static void *moved(const pq_chunk *self, const void *place, uint8_t *data) {
  return place ? data + ((const uint8_t *)place - self->data) : NULL;
}

void pq_chunk_move(pq_chunk *self, uint8_t *data) {
  self->starts = moved(self, self->starts, data);
  self->bytes = moved(self, self->bytes, data);
  for (pq_column *column = self->columns; column < self->columns + self->column_count; column++) {
    column->words = moved(self, column->words, data);
    column->sizes = moved(self, column->sizes, data);
    column->types = moved(self, column->types, data);
    column->base = (uintptr_t)self->bytes;
  }
  self->data = data;
}

pq_chunk *pq_chunk_borrow(const pq_chunk *chunk) {
  size_t size = chunk->column_count * sizeof(pq_column);
  pq_chunk *self = pq_malloc(sizeof *self + size);
  if (!self) return NULL;
  *self = *chunk;
  self->columns = memcpy(self + 1, chunk->columns, size);
  self->next = NULL;
  self->account = NULL;
  return self;
}

void pq_chunk_trim(pq_chunk *self, uint32_t first, uint32_t count) {
  for (uint32_t i = 0; i < self->column_count; i++)
    self->columns[i] = pq_column_from(self->columns[i], first);
  self->byte_count = (uint64_t)((double)self->byte_count / self->row_count * count);
  self->row_count = count;
}

pq_chunk *pq_chunk_borrow_part(const pq_chunk *chunk, uint64_t index, uint64_t part_count) {
  uint32_t first = (uint32_t)(index * chunk->row_count / part_count);
  uint32_t end = (uint32_t)((index + 1) * chunk->row_count / part_count);
  pq_chunk *self = pq_chunk_borrow(chunk);
  if (self) pq_chunk_trim(self, first, end - first);
  return self;
}

uint64_t pq_chunk_row_size(const pq_chunk *self) {
  uint64_t size = self->byte_count / self->row_count + 1;
  for (uint32_t i = 0; i < self->column_count; i++) size += pq_column_row_size(&self->columns[i]);
  return size;
}

void pq_chunks_transfer(pq_chunk *first, pq_account *account) {
  for (; first; first = first->next) {
    if (!first->account || first->account == account || first->is_on_gpu) continue;
    pq_buffer_transfer(first->account, account, &first->buffer);
    first->account = account;
  }
}

pq_chunk **pq_chunks_end(pq_chunk **list) {
  while (*list) list = &(*list)->next;
  return list;
}

void pq_chunks_free(pq_chunk *first) {
  while (first) {
    pq_chunk *next = first->next;
    if (first->account) pq_buffer_give(first->account, &first->buffer);
    pq_free(first);
    first = next;
  }
}
