/* A zstd block's Huffman-coded literals (RFC 8878, 3.1.1.3.1 and 4.2). The tree must be whole, and
 * each stream must end with its last code. */
#ifndef PQ_DECODE_ZSTD_LITERALS_H
#define PQ_DECODE_ZSTD_LITERALS_H

#include "decode/zstd_bits.h"
#include "decode/zstd_frame.h"

enum { PQ_ZSTD_LONGEST_CODE = 11, PQ_ZSTD_WEIGHTS_LOG = 6, PQ_ZSTD_MOST_WEIGHTS = 255 };

typedef struct pq_zstd_tree {
  union {
    /* The code that starts each `longest` bits: its length, and in the high byte its symbol. */
    uint16_t codes[1 << PQ_ZSTD_LONGEST_CODE];
    struct {
      uint32_t cells[1 << PQ_ZSTD_WEIGHTS_LOG];
      pq_fse_shares shares;
    } coded; /* while the weights are read */
  };
  uint8_t weights[PQ_ZSTD_MOST_WEIGHTS + 1];
  uint16_t with_weight[16]; /* how many symbols have each; then where the next one's codes go */
  uint32_t symbol_count, longest;
} pq_zstd_tree;

PQ_SHARED void pq_zstd_add_weight(pq_zstd_tree *tree, uint32_t weight) {
  tree->weights[tree->symbol_count++] = (uint8_t)weight;
  tree->with_weight[weight]++;
}

/* Two states take turns. When one lacks the bits to move on, the other gives the last weight. */
PQ_SHARED bool pq_zstd_read_coded_weights(pq_span in, pq_zstd_tree *tree) {
  pq_fse_shares *shares = &tree->coded.shares;
  uint32_t *cells = tree->coded.cells;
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
    pq_zstd_add_weight(tree, pq_fse_symbol(cell));
    state = other;
    other = pq_fse_next_state(cell, pq_zstd_peek(&bits, bits.next));
    bits.next -= (int32_t)pq_fse_width(cell);
    if (bits.next < bits.end) {
      pq_zstd_add_weight(tree, pq_fse_symbol(cells[state]));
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
  tree->symbol_count = 0;
  if (first < 128 && !pq_zstd_read_coded_weights(weights, tree)) return false;
  for (uint32_t i = 0; i + 127 < first; i++) {
    pq_zstd_add_weight(tree, weights.at[i / 2] >> (i % 2 ? 0 : 4) & 15);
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
  pq_zstd_add_weight(tree, pq_zstd_log2(rest) + 1);
  if (tree->with_weight[1] == 0) return false; /* no code would have the longest length */

  tree->longest = longest;
  for (uint32_t weight = 1, code = 0; weight <= longest; weight++) {
    uint32_t count = (uint32_t)tree->with_weight[weight] << (weight - 1);
    tree->with_weight[weight] = (uint16_t)code;
    code += count;
  }
  for (uint32_t symbol = 0; symbol < tree->symbol_count; symbol++) {
    uint32_t weight = tree->weights[symbol];
    uint32_t code = tree->with_weight[weight];
    for (uint32_t end = code + (1U << weight) / 2; code < end; code++)
      tree->codes[code] = (uint16_t)(symbol << 8 | (longest + 1 - weight));
    tree->with_weight[weight] = (uint16_t)code;
  }
  return true;
}

typedef struct pq_zstd_stream {
  pq_zstd_bits bits;
  uint32_t count; /* of the literals that it should still hold */
  uint8_t *out;
} pq_zstd_stream;

PQ_SHARED bool pq_zstd_find_stream(const pq_zstd_block *block, uint32_t index,
                                   pq_zstd_stream *out) {
  pq_span in = block->literals;
  pq_span part;
  uint32_t first = 0;
  if (block->tree_back == 0 && !pq_zstd_take_tree(&in, &first, &part)) return false;
  uint32_t each = (block->literal_count + 3) / 4;
  out->count = block->literal_count;
  out->out = block->literal_room + (size_t)index * each;
  if (block->stream_count == 1) return pq_zstd_bits_open(in, &out->bits);
  pq_span sizes;
  if (!pq_span_take(&in, 6, &sizes)) return false;
  for (size_t i = 0; i <= index; i++) {
    if (!pq_span_take(&in, i < 3 ? pq_load16(sizes.at + 2 * i) : in.size, &part)) return false;
  }
  out->count = index < 3 ? each : out->count - 3 * each;
  return pq_zstd_bits_open(part, &out->bits);
}

PQ_SHARED bool pq_zstd_has_more(const pq_zstd_stream *stream, uint32_t count) {
  return stream->count >= count && stream->bits.next >= stream->bits.end;
}

PQ_SHARED void pq_zstd_decode_one(const pq_zstd_tree *tree, pq_zstd_stream *stream) {
  uint32_t code =
      tree->codes[pq_zstd_peek(&stream->bits, stream->bits.next) >> (32 - tree->longest)];
  stream->bits.next -= (int32_t)(code & 0xFF);
  *stream->out++ = (uint8_t)(code >> 8);
  stream->count--;
}

/* Decode literals until the next goes to a multiple of 8. */
PQ_SHARED void pq_zstd_align_stream(const pq_zstd_tree *tree, pq_zstd_stream *stream) {
  while (pq_zstd_has_more(stream, 1) && (uintptr_t)stream->out % 8 != 0)
    pq_zstd_decode_one(tree, stream);
}

PQ_SHARED uint32_t pq_zstd_decode_four(const uint16_t *codes, uint32_t shift, pq_zstd_bits *bits) {
  uint32_t high = pq_zstd_peek(bits, bits->next);
  uint32_t low = pq_zstd_peek(bits, bits->next - 32);
  uint32_t symbols = 0;
  for (uint32_t k = 0; k < 4; k++) {
    uint32_t code = codes[high >> shift];
    high = pq_zstd_shift_in(high, low, code);
    low = pq_zstd_shift_in(low, 0, code);
    bits->next -= (int32_t)(code & 0xFF);
    symbols |= code >> 8 << 8 * k;
  }
  return symbols;
}

/* The rest of an aligned stream. False unless it is exactly its count of codes. */
PQ_SHARED bool pq_zstd_decode_stream(const pq_zstd_tree *tree, pq_zstd_stream stream) {
  uint32_t shift = 32 - tree->longest;
  for (; pq_zstd_has_more(&stream, 8); stream.count -= 8, stream.out += 8) {
    pq_zstd_prefetch(&stream.bits);
    uint64_t first = pq_zstd_decode_four(tree->codes, shift, &stream.bits);
    if (stream.bits.next < stream.bits.end) return false;
    uint64_t second = pq_zstd_decode_four(tree->codes, shift, &stream.bits);
    *(uint64_t *)(void *)stream.out = first | second << 32;
  }
  while (pq_zstd_has_more(&stream, 1)) pq_zstd_decode_one(tree, &stream);
  return stream.bits.next == stream.bits.end;
}

#endif
