/* Gathering rows and their strings into a chunk. */
#include "cpu/exec/builder.h"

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

/* Copy the strings of a column, whose words count from `base`, to `bytes` from `used` on. Its words
 * then count from `bytes`. Gives the new `used`. Strings that lie side by side are copied together.
 */
static uint64_t pack_strings(const pq_column *column, uintptr_t base, size_t count, uint8_t *bytes,
                             uint64_t used) {
  pq_column strings = *column;
  strings.base = base;
  const uint8_t *start = bytes;
  size_t size = 0;
  EACH_ROW {
    pq_cell cell = pq_column_at(&strings, i);
    if (!pq_cell_has_bytes(cell)) continue;
    if (cell.bytes != start + size) {
      if (size > 0) memcpy(bytes + used - size, start, size);
      start = cell.bytes;
      size = 0;
    }
    strings.words[i] = used;
    used += cell.size;
    size += cell.size;
  }
  if (size > 0) memcpy(bytes + used - size, start, size);
  return used;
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
    used = pack_strings(&to, from->base, count, chunk->bytes, used);
  }
}

uint64_t pq_pack_append(const pq_column *columns, uint32_t first, size_t count,
                        const pq_chunk *chunk, uint32_t place, uint64_t used) {
  for (uint32_t k = 0; k < chunk->column_count; k++) {
    const pq_column from = pq_column_from(columns[k], first);
    const pq_column to = pq_column_from(chunk->columns[k], place);
    memcpy(to.words, from.words, count * sizeof(uint64_t));
    if (from.types) {
      memcpy(to.types, from.types, count);
    } else if (to.types) {
      memset(to.types, (int)from.type, count);
    }
    if (from.sizes) {
      memcpy(to.sizes, from.sizes, count * sizeof(uint32_t));
      used = pack_strings(&to, from.base, count, chunk->bytes, used);
    } else if (to.sizes) {
      memset(to.sizes, 0, count * sizeof(uint32_t));
    }
  }
  return used;
}

uint64_t pq_pack_measure(const pq_chunk *chunk, uint32_t first, size_t count) {
  uint64_t total = 0;
  for (uint32_t k = 0; k < chunk->column_count; k++) {
    const uint32_t *sizes = chunk->columns[k].sizes;
    if (sizes) EACH_ROW total += sizes[first + i];
  }
  return total;
}

pq_status pq_pack_chunk(pq_context *context, const pq_column *columns, uint32_t column_count,
                        const uint32_t *order, uint32_t count, pq_chunk **out, pq_error *error) {
  pq_chunk *chunk = pq_pack_describe(columns, column_count, order, count);
  pq_buffer block;
  pq_status status = chunk ? pq_context_take(context, pq_chunk_measure(chunk), &block, error)
                           : pq_no_memory(error);
  *out = status == PQ_OK ? chunk : NULL;
  if (status != PQ_OK) {
    pq_chunks_free(chunk);
    return status;
  }
  pq_chunk_own(chunk, &context->on_host, &block);
  pq_pack_fill(columns, order, chunk);
  return PQ_OK;
}

void pq_order_by_partition(const uint64_t *hashes, uint32_t count, uint32_t level, uint32_t *starts,
                           uint32_t *order) {
  uint32_t shift = 64 - (level + 1) * PQ_PARTITION_BITS;
  uint32_t places[PQ_PARTITIONS] = {0};
  for (uint32_t i = 0; i < count; i++) places[(hashes[i] >> shift) % PQ_PARTITIONS]++;
  starts[0] = 0;
  for (uint32_t i = 0; i < PQ_PARTITIONS; i++) {
    starts[i + 1] = starts[i] + places[i];
    places[i] = starts[i];
  }
  for (uint32_t i = 0; i < count; i++) order[places[(hashes[i] >> shift) % PQ_PARTITIONS]++] = i;
}
