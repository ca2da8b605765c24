/* Checking a zstd block's Huffman-coded literals (RFC 8878, 3.1.1.3.1 and 4.2): that the tree is
 * whole, and that each stream ends with its last code. Only the codes' lengths matter for that. */
#ifndef PQ_DECODE_ZSTD_LITERALS_H
#define PQ_DECODE_ZSTD_LITERALS_H

#include "decode/zstd_bits.h"
#include "decode/zstd_frame.h"

enum { PQ_ZSTD_LONGEST_CODE = 11, PQ_ZSTD_WEIGHTS_LOG = 6, PQ_ZSTD_MOST_WEIGHTS = 255 };

typedef struct pq_zstd_tree {
  union {
    uint8_t lengths[1 << PQ_ZSTD_LONGEST_CODE]; /* of the code that starts each `longest` bits */
    struct {
      uint32_t cells[1 << PQ_ZSTD_WEIGHTS_LOG];
      pq_fse_shares shares;
    } weights; /* while they are read */
  };
  uint16_t with_weight[16]; /* how many symbols have each */
  uint32_t longest;
} pq_zstd_tree;

/* Two states take turns. When one lacks the bits to move on, the other gives the last weight. */
PQ_SHARED bool pq_zstd_count_coded_weights(pq_span in, pq_zstd_tree *tree) {
  pq_fse_shares *shares = &tree->weights.shares;
  uint32_t *cells = tree->weights.cells;
  pq_zstd_bits bits;
  uint32_t state = 0;
  uint32_t other = 0;
  if (!pq_fse_take_shares(&in, PQ_ZSTD_LONGEST_CODE + 1, PQ_ZSTD_WEIGHTS_LOG, shares) ||
      !pq_zstd_bits_open(in, &bits) || !pq_zstd_read(&bits, shares->log, &state) ||
      !pq_zstd_read(&bits, shares->log, &other)) {
    return false;
  }
  pq_fse_build(shares, cells);
  for (uint32_t count = 2; count <= PQ_ZSTD_MOST_WEIGHTS; count++) {
    uint32_t cell = cells[state];
    tree->with_weight[pq_fse_symbol(cell)]++;
    state = other;
    other = pq_fse_next_state(cell, pq_zstd_peek(&bits, bits.next));
    bits.next -= (int32_t)pq_fse_width(cell);
    if (bits.next < bits.end) {
      tree->with_weight[pq_fse_symbol(cells[state])]++;
      return true;
    }
  }
  return false;
}

/* Take a tree's description, without its first byte, which is below 128 if it is FSE-coded. */
PQ_SHARED bool pq_zstd_take_tree(pq_span *in, uint32_t *first, pq_span *out) {
  if (!pq_span_take(in, 1, out)) return false;
  *first = out->at[0];
  return pq_span_take(in, *first < 128 ? *first : (*first - 126) / 2, out);
}

/* For a block whose literals are Huffman-coded, in its place among its frame's blocks. */
PQ_SHARED bool pq_zstd_build_tree(const pq_zstd_block *block, pq_zstd_tree *tree) {
  pq_span in = (block - block->tree_back)->literals;
  pq_span weights;
  uint32_t first = 0;
  if (!pq_zstd_take_tree(&in, &first, &weights)) return false;
  for (uint32_t weight = 0; weight < 16; weight++) tree->with_weight[weight] = 0;
  if (first < 128 && !pq_zstd_count_coded_weights(weights, tree)) return false;
  for (uint32_t i = 0; i + 127 < first; i++) {
    tree->with_weight[weights.at[i / 2] >> (i % 2 ? 0 : 4) & 15]++;
  }

  /* The last symbol's weight is what brings the total to a power of 2. */
  uint32_t total = 0;
  for (uint32_t weight = 1; weight < 16; weight++) {
    total += (uint32_t)tree->with_weight[weight] << (weight - 1);
  }
  if (total == 0 || total >= 1U << PQ_ZSTD_LONGEST_CODE) return false;
  uint32_t longest = pq_zstd_log2(total) + 1;
  uint32_t rest = (1U << longest) - total;
  if (rest & (rest - 1)) return false;
  tree->with_weight[pq_zstd_log2(rest) + 1]++;
  if (tree->with_weight[1] == 0) return false; /* no code would have the longest length */

  tree->longest = longest;
  for (uint32_t weight = 1, code = 0; weight <= longest; weight++) {
    uint32_t end = code + ((uint32_t)tree->with_weight[weight] << (weight - 1));
    for (; code < end; code++) tree->lengths[code] = (uint8_t)(longest + 1 - weight);
  }
  return true;
}

/* Find stream `index` of the block, and how many literals it should hold. */
PQ_SHARED bool pq_zstd_find_stream(const pq_zstd_block *block, uint32_t index, pq_zstd_bits *bits,
                                   uint32_t *count) {
  pq_span in = block->literals;
  pq_span part;
  uint32_t first = 0;
  if (block->tree_back == 0 && !pq_zstd_take_tree(&in, &first, &part)) return false;
  *count = block->literal_count;
  if (block->stream_count == 1) return pq_zstd_bits_open(in, bits);
  pq_span sizes;
  if (!pq_span_take(&in, 6, &sizes)) return false;
  for (size_t i = 0; i <= index; i++) {
    if (!pq_span_take(&in, i < 3 ? pq_load16(sizes.at + 2 * i) : in.size, &part)) return false;
  }
  uint32_t each = (*count + 3) / 4;
  *count = index < 3 ? each : *count - 3 * each;
  return pq_zstd_bits_open(part, bits);
}

/* Whether the stream is exactly `count` codes. */
PQ_SHARED bool pq_zstd_check_stream(const pq_zstd_tree *tree, pq_zstd_bits bits, uint32_t count) {
  enum { AT_ONCE = 64 / PQ_ZSTD_LONGEST_CODE };
  uint32_t shift = 32 - tree->longest;
  for (; count >= AT_ONCE && bits.next >= bits.end; count -= AT_ONCE) {
    uint32_t high = pq_zstd_peek(&bits, bits.next);
    uint32_t low = pq_zstd_peek(&bits, bits.next - 32);
    pq_zstd_prefetch(&bits);
    for (uint32_t k = 0; k < AT_ONCE; k++) {
      uint32_t length = tree->lengths[high >> shift];
      high = pq_zstd_shift_in(high, low, length);
      low <<= length;
      bits.next -= (int32_t)length;
    }
  }
  for (; count > 0 && bits.next >= bits.end; count--) {
    bits.next -= tree->lengths[pq_zstd_peek(&bits, bits.next) >> shift];
  }
  return bits.next == bits.end;
}

#endif
