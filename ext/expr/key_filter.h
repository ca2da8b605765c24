/* A key filter says of a value whether a join's build side may have it as a key. It is a bitmap
 * over a range of integers, which is exact; or a Bloom filter that has all of a value's bits in one
 * word; or a limit, which passes the numbers on one side of it and all texts and blobs. */
#ifndef PQ_EXPR_KEY_FILTER_H
#define PQ_EXPR_KEY_FILTER_H

#include "expr/cell.h"

typedef struct pq_key_filter {
  uint64_t *words; /* NULL if it is a limit, or if every value passes */
  uint64_t seed;
  int64_t least; /* the value of a bitmap's first bit, or the bits of a limit */
  uint32_t word_count;
  uint8_t limit_type; /* PQ_CELL_NULL unless it is a limit */
  bool is_upper, is_bitmap, passes_null;
} pq_key_filter;

/* A value passes if its word has all of its bits. One that has no bits does not. */
typedef struct pq_filter_bits {
  uint64_t bits;
  uint32_t word;
} pq_filter_bits;

PQ_SHARED pq_filter_bits pq_bitmap_bits(const pq_key_filter *filter, int64_t integer) {
  uint64_t place = (uint64_t)integer - (uint64_t)filter->least;
  uint64_t is_inside = place / 64 < filter->word_count;
  pq_filter_bits found = {is_inside << place % 64, (uint32_t)(place / 64 & (0 - is_inside))};
  return found;
}

PQ_SHARED pq_filter_bits pq_bloom_bits(const pq_key_filter *filter, uint64_t hash) {
  const uint64_t one = 1;
  pq_filter_bits found = {one << (hash & 63) | one << (hash >> 6 & 63) | one << (hash >> 12 & 63) |
                              one << (hash >> 18 & 63),
                          (uint32_t)((hash >> 32) * filter->word_count >> 32)};
  return found;
}

/* NULL has none. */
PQ_SHARED pq_filter_bits pq_key_filter_bits(const pq_key_filter *filter, pq_cell cell) {
  pq_filter_bits none = {0, 0};
  if (cell.type == PQ_CELL_NULL) return none;
  if (!filter->is_bitmap) return pq_bloom_bits(filter, pq_cell_hash(filter->seed, cell));
  cell = pq_cell_whole(cell);
  return cell.type == PQ_CELL_INTEGER ? pq_bitmap_bits(filter, cell.integer) : none;
}

PQ_SHARED bool pq_key_filter_has(const pq_key_filter *filter, pq_filter_bits place) {
  return (place.bits != 0) & ((filter->words[place.word] & place.bits) == place.bits);
}

/* PQ_OP_MAY_JOIN. */
PQ_SHARED pq_cell pq_may_join(const pq_key_filter *filter, pq_cell cell) {
  if (!pq_cell_is_value(cell)) return cell;
  if (filter->limit_type != PQ_CELL_NULL) {
    if (cell.type == PQ_CELL_NULL || pq_cell_has_bytes(cell))
      return pq_cell_integer(cell.type != PQ_CELL_NULL);
    int order = pq_cell_compare(cell, pq_cell_of(filter->limit_type, filter->least));
    return pq_cell_integer(filter->is_upper ? order <= 0 : order >= 0);
  }
  if (!filter->words) return pq_cell_integer(1);
  if (cell.type == PQ_CELL_NULL) return pq_cell_integer(filter->passes_null);
  return pq_cell_integer(pq_key_filter_has(filter, pq_key_filter_bits(filter, cell)));
}

#endif
