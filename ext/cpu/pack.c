/* Gathering rows and their strings into a chunk. */
#include "cpu/builder.h"

#define EACH_ROW for (size_t i = 0; i < count; i++)

pq_chunk *pq_pack_describe(const pq_column *columns, uint32_t column_count, const uint32_t *order,
                           uint32_t count) {
  pq_chunk *chunk = pq_chunk_create(columns, column_count, count);
  for (uint32_t k = 0; chunk && k < column_count; k++) {
    const uint32_t *sizes = columns[k].sizes;
    uint64_t total = 0;
    if (sizes) EACH_ROW total += sizes[order ? order[i] : i];
    chunk->byte_count += total;
  }
  return chunk;
}

static void gather(const void *from, const uint32_t *order, size_t count, size_t width, void *out) {
  if (order) {
    pq_cpu_gather(from, order, count, width, out);
  } else {
    memcpy(out, from, count * width);
  }
}

void pq_pack_fill(const pq_column *columns, const uint32_t *order, pq_chunk *chunk) {
  size_t count = chunk->row_count;
  uint64_t used = 0;
  for (uint32_t k = 0; k < chunk->column_count; k++) {
    pq_column to = chunk->columns[k];
    const pq_column *from = &columns[k];
    gather(from->words, order, count, to.width * sizeof(uint64_t), to.words);
    if (to.types) gather(from->types, order, count, 1, to.types);
    if (!to.sizes) continue;
    gather(from->sizes, order, count, sizeof(uint32_t), to.sizes);
    to.base = from->base;
    EACH_ROW {
      pq_cell cell = pq_column_at(&to, i);
      if (!pq_cell_has_bytes(cell)) continue;
      memcpy(chunk->bytes + used, cell.bytes, cell.size);
      to.words[i] = used;
      used += cell.size;
    }
  }
}
