/* zstd's backward bit streams and its FSE tables (RFC 8878, 4.1).
 *
 * A stream is read from its last byte to its first, starting below the highest bit that is set.
 * Its reader is only a position, so it has no refill for the lanes of a warp to disagree on. It
 * loads aligned words, from 11 bytes before the stream, where a frame has headers, to 4 after. */
#ifndef PQ_DECODE_ZSTD_BITS_H
#define PQ_DECODE_ZSTD_BITS_H

#include "decode/bytes.h"

/* Of a value that is not 0. */
PQ_SHARED uint32_t pq_zstd_log2(uint32_t value) {
#ifdef __CUDA_ARCH__
  return 31 - __clz(value);
#else
  return 31 - (uint32_t)__builtin_clz(value);
#endif
}

/* `high`, with the top (count % 32) bits of `low` shifted in. */
PQ_SHARED uint32_t pq_zstd_shift_in(uint32_t high, uint32_t low, uint32_t count) {
#ifdef __CUDA_ARCH__
  return __funnelshift_l(low, high, count);
#else
  return (uint32_t)(((uint64_t)high << 32 | low) << (count & 31) >> 32);
#endif
}

typedef struct pq_zstd_bits {
  const uint8_t *base; /* aligned to 4 */
  int32_t end, next;   /* in bits from there: `next` falls, and meets `end` when all are read */
} pq_zstd_bits;

PQ_SHARED bool pq_zstd_bits_open(pq_span stream, pq_zstd_bits *out) {
  if (stream.size == 0 || stream.at[stream.size - 1] == 0) return false;
  uint32_t offset = (uint32_t)((uintptr_t)stream.at & 3);
  out->base = stream.at - offset;
  out->end = (int32_t)(offset * 8);
  out->next = (int32_t)((offset + stream.size - 1) * 8 + pq_zstd_log2(stream.at[stream.size - 1]));
  return true;
}

/* The 32 bits below `place`, which is at least end - 32. The first to be read is the highest. */
PQ_SHARED uint32_t pq_zstd_peek(const pq_zstd_bits *bits, int32_t place) {
#ifdef __CUDA_ARCH__
  const uint32_t *word = (const uint32_t *)bits->base + (place >> 5);
  return __funnelshift_r(__ldg(word - 1), __ldg(word), place);
#else
  return (uint32_t)(pq_load64(bits->base + (ptrdiff_t)(place >> 5) * 4 - 4) >> (place & 31));
#endif
}

/* Ask for bytes that will be wanted soon. */
PQ_SHARED void pq_zstd_prefetch(const pq_zstd_bits *bits) {
#ifdef __CUDA_ARCH__
  const uint8_t *ahead = bits->base + max((bits->next >> 3) - 64, 0);
  asm volatile("prefetch.global.L1 [%0];" : : "l"(__cvta_generic_to_global(ahead)));
#else
  (void)bits;
#endif
}

/* Read `count` bits, at most 31. False if there are fewer. */
PQ_SHARED bool pq_zstd_read(pq_zstd_bits *bits, uint32_t count, uint32_t *out) {
  *out = pq_zstd_shift_in(0, pq_zstd_peek(bits, bits->next), count);
  bits->next -= (int32_t)count;
  return bits->next >= bits->end;
}

/* ---- FSE */

enum { PQ_FSE_MOST_SYMBOLS = 53 };

/* How many of a table's 2^log states each symbol has; -1 is one state, at the table's end. */
typedef struct pq_fse_shares {
  int16_t of[PQ_FSE_MOST_SYMBOLS];
  uint8_t symbol_count, log;
} pq_fse_shares;

/* Take a table's description from the front of *in. */
PQ_SHARED bool pq_fse_take_shares(pq_span *in, uint32_t most_symbols, uint32_t largest_log,
                                  pq_fse_shares *out) {
  if (in->size == 0) return false;
  uint32_t log = (in->at[0] & 15U) + 5;
  if (log > largest_log) return false;
  uint32_t bit = 4;
  uint32_t count = 0;
  uint32_t present = 0;
  bool counts_zeros = false;
  for (uint32_t left = 1U << log; left > 0;) {
    if (bit >= in->size * 8 || count >= most_symbols) return false;
    uint32_t value = pq_load32(in->at + bit / 8) >> bit % 8;
    if (counts_zeros) {
      uint32_t zeros = value & 3;
      if (count + zeros > most_symbols) return false;
      counts_zeros = zeros == 3;
      for (; zeros > 0; zeros--) out->of[count++] = 0;
      bit += 2;
      continue;
    }
    /* One of 0 to left + 1. The lowest values take one bit less than the others. */
    uint32_t width = pq_zstd_log2(left + 1);
    uint32_t half = 1U << width;
    uint32_t short_values = 2 * half - (left + 2);
    bool is_short = (value & (half - 1)) < short_values;
    value &= is_short ? half - 1 : 2 * half - 1;
    if (value >= half) value -= short_values;
    bit += width + !is_short;
    out->of[count++] = (int16_t)((int32_t)value - 1);
    left -= value == 0 ? 1 : value - 1;
    counts_zeros = value == 1;
    present += !counts_zeros;
  }
  out->symbol_count = (uint8_t)count;
  out->log = (uint8_t)log;
  pq_span description;
  return present >= 2 && pq_span_take(in, (bit + 7) / 8, &description);
}

/* A table has a cell for each state. From the low end a cell holds 8 bits that are the caller's;
 * 8 for the width of the read that gives the next state; 7 for the symbol; and 9 for the high bits
 * of the next state. The two low fields of several cells can be added at once. */
PQ_SHARED uint32_t pq_fse_width(uint32_t cell) { return cell >> 8 & 0xFF; }
PQ_SHARED uint32_t pq_fse_symbol(uint32_t cell) { return cell >> 16 & 0x7F; }
PQ_SHARED uint32_t pq_fse_with_symbol(uint32_t cell, uint32_t symbol) {
  return (cell & ~0x7F0000U) | symbol << 16;
}
PQ_SHARED uint32_t pq_fse_next_state(uint32_t cell, uint32_t peeked) {
  return pq_zstd_shift_in(cell >> 23, peeked, cell >> 8);
}

/* Uses up shares->of. */
PQ_SHARED void pq_fse_build(pq_fse_shares *shares, uint32_t *cells) {
  uint32_t log = shares->log;
  uint32_t size = 1U << log;
  uint32_t symbol_count = shares->symbol_count;
  uint32_t spread = size;
  for (uint32_t symbol = 0; symbol < symbol_count; symbol++) {
    if (shares->of[symbol] < 0) cells[--spread] = symbol;
  }
  uint32_t step = size / 2 + size / 8 + 3; /* odd, so it reaches every state */
  uint32_t state = 0;
  for (uint32_t symbol = 0; symbol < symbol_count; symbol++) {
    int32_t share = shares->of[symbol];
    if (share < 0) shares->of[symbol] = 1;
    for (; share > 0; share--) {
      cells[state] = symbol;
      do {
        state = (state + step) & (size - 1);
      } while (state >= spread);
    }
  }
  for (state = 0; state < size; state++) {
    uint32_t symbol = cells[state];
    uint32_t rank = (uint32_t)shares->of[symbol]++;
    uint32_t rank_log = pq_zstd_log2(rank);
    cells[state] = (log - rank_log) << 8 | symbol << 16 | (rank - (1U << rank_log)) << 23;
  }
}

#endif
