/* DELTA_BINARY_PACKED. A header gives the values in a block, the miniblocks in a block, the number
 * of values and the first of them. Each block then has its least delta, a byte for each
 * miniblock's bit width, and the miniblocks: deltas less that least one, packed. Miniblocks past
 * the last value have a width, which may be anything, but no data. Sums wrap. */
#ifndef PQ_DECODE_DELTA_H
#define PQ_DECODE_DELTA_H

#include "decode/page.h"

typedef struct pq_delta {
  pq_span data;
  uint64_t first_value;
  uint32_t count;
  uint32_t miniblock_size, miniblocks_per_block;
  uint32_t deltas_left;
  pq_span widths; /* those of this block that are not yet used */
  uint64_t least;
} pq_delta;

typedef struct pq_miniblock {
  const uint8_t *packed;
  uint64_t least;
  uint32_t width, count;
} pq_miniblock;

/* Read the header of a stream that must hold at least `wanted` values. */
PQ_SHARED pq_fault pq_delta_open(pq_span data, uint32_t wanted, pq_delta *out) {
  uint64_t block_size;
  uint64_t miniblocks;
  uint64_t count;
  if (!pq_span_varint(&data, &block_size) || !pq_span_varint(&data, &miniblocks) ||
      !pq_span_varint(&data, &count) || !pq_span_zigzag(&data, &out->first_value) ||
      block_size > INT32_MAX || count > INT32_MAX || miniblocks == 0 || miniblocks > block_size ||
      (uint32_t)block_size % (uint32_t)miniblocks != 0) {
    return PQ_FAULT_DELTA;
  }
  out->data = data;
  out->count = (uint32_t)count;
  out->miniblocks_per_block = (uint32_t)miniblocks;
  out->miniblock_size = (uint32_t)block_size / (uint32_t)miniblocks;
  out->deltas_left = count ? out->count - 1 : 0;
  out->widths.at = NULL;
  out->widths.size = 0;
  out->least = 0;
  if (out->miniblock_size % 8 != 0) return PQ_FAULT_DELTA;
  return count < wanted ? PQ_FAULT_VALUES_SHORT : PQ_FAULT_NONE;
}

/* The next miniblock, while deltas_left is not 0. The last may lack its padding. */
PQ_SHARED bool pq_delta_next(pq_delta *stream, pq_miniblock *out) {
  pq_span part;
  if (stream->widths.size == 0 &&
      !(pq_span_zigzag(&stream->data, &stream->least) &&
        pq_span_take(&stream->data, stream->miniblocks_per_block, &stream->widths))) {
    return false;
  }
  out->width = *stream->widths.at++;
  stream->widths.size--;
  out->least = stream->least;
  out->packed = stream->data.at;
  out->count =
      stream->deltas_left < stream->miniblock_size ? stream->deltas_left : stream->miniblock_size;
  stream->deltas_left -= out->count;
  if (out->width > 64 || ((uint64_t)out->count * out->width + 7) / 8 > stream->data.size) {
    return false;
  }
  uint64_t size = (uint64_t)(stream->miniblock_size / 8) * out->width;
  return pq_span_take(&stream->data, size < stream->data.size ? size : stream->data.size, &part);
}

/* Pass the miniblocks that are left, so that stream->data is what follows the stream. */
PQ_SHARED bool pq_delta_finish(pq_delta *stream) {
  pq_miniblock miniblock;
  while (stream->deltas_left > 0) {
    if (!pq_delta_next(stream, &miniblock)) return false;
  }
  return true;
}

/* Check string i of a delta string page, once its prefix and suffix lengths are known, and give
 * its length. */
PQ_SHARED pq_fault pq_delta_string_length(const pq_page *page, const pq_leaf *leaf, uint32_t i,
                                          uint32_t *out) {
  const uint32_t *suffix = page->suffix_starts + i;
  *out = suffix[1] - suffix[0];
  if (!page->prefixes) return PQ_FAULT_NONE;
  uint64_t before = i ? (uint64_t)page->prefixes[i - 1] + (suffix[0] - suffix[-1]) : 0;
  if (page->prefixes[i] > before) return PQ_FAULT_PREFIX_LENGTH;
  *out += page->prefixes[i];
  return leaf->width && *out != leaf->width ? PQ_FAULT_FIXED_LENGTH : PQ_FAULT_NONE;
}

#endif
