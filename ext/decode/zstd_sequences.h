/* A zstd block's sequences (RFC 8878, 3.1.1.3.2 to 3.1.1.5), apart from all other blocks.
 * A sequence is a count of literals, and the offset and length of a match. Each of the three is a
 * symbol from its own FSE table, with some extra bits. */
#ifndef PQ_DECODE_ZSTD_SEQUENCES_H
#define PQ_DECODE_ZSTD_SEQUENCES_H

#include "decode/zstd_bits.h"
#include "decode/zstd_frame.h"

/* In these cells the low byte counts the extra bits, and the symbol has become the value's bits
 * above them. A match length is that value plus 3. */
typedef struct pq_zstd_tables {
  uint32_t literal_lengths[512], offsets[256], match_lengths[512];
  pq_fse_shares shares;
  uint8_t logs[PQ_ZSTD_TABLES];
} pq_zstd_tables;

PQ_SHARED uint32_t pq_zstd_symbol_count(uint32_t table) {
  if (table == PQ_ZSTD_OFFSETS) return PQ_ZSTD_LARGEST_WINDOW_LOG + 1;
  return table == PQ_ZSTD_LITERAL_LENGTHS ? 36 : 53;
}

/* Give a cell its symbol's meaning. */
PQ_SHARED uint32_t pq_zstd_interpret(uint32_t table, uint32_t cell) {
  /* Low symbols are their own values, and high ones are powers of 2. These lie between. */
  static const uint8_t literal_bases[] = {16, 18, 20, 22, 24, 28, 32, 40, 48, 64};
  static const uint8_t match_bases[] = {32, 34, 36, 38, 40, 44, 48, 56, 64, 80, 96, 128};
  uint32_t symbol = pq_fse_symbol(cell);
  if (table == PQ_ZSTD_OFFSETS) return pq_fse_with_symbol(cell, 1) | symbol;
  bool is_match = table == PQ_ZSTD_MATCH_LENGTHS;
  if (symbol < (is_match ? 32U : 16U)) return cell;
  if (symbol >= (is_match ? 43U : 25U)) {
    return pq_fse_with_symbol(cell, 1) | (symbol - (is_match ? 36 : 19));
  }
  const uint8_t *base = is_match ? &match_bases[symbol - 32] : &literal_bases[symbol - 16];
  uint32_t extra = pq_zstd_log2((uint32_t)(base[1] - base[0]));
  return pq_fse_with_symbol(cell, (uint32_t)base[0] >> extra) | extra;
}

PQ_SHARED void pq_zstd_predefine(uint32_t table, pq_fse_shares *out) {
  /* A digit for each symbol's share, or '-' for -1. */
  const char *shares = table == PQ_ZSTD_LITERAL_LENGTHS ? "43222222222221112222222223211111----"
                       : table == PQ_ZSTD_OFFSETS
                           ? "111111222111111111111111-----"
                           : "1432222221111111111111111111111111111111111111-------";
  uint8_t count = 0;
  for (; shares[count]; count++) {
    out->of[count] = (int16_t)(shares[count] == '-' ? -1 : shares[count] - '0');
  }
  out->symbol_count = count;
  out->log = table == PQ_ZSTD_OFFSETS ? 5 : 6;
}

/* Go through a block's descriptions of its first `count` tables, leaving the last in *shares and
 * what follows it in *rest. A table of one symbol has log 0, and that symbol last. */
PQ_SHARED bool pq_zstd_read_shares(const pq_zstd_block *block, uint32_t count,
                                   pq_fse_shares *shares, pq_span *rest) {
  pq_span modes;
  *rest = block->sequences;
  if (!pq_span_take(rest, 1, &modes)) return false;
  for (uint32_t table = 0; table < count; table++) {
    uint32_t mode = pq_zstd_mode(modes.at[0], table);
    uint32_t most = pq_zstd_symbol_count(table);
    if (mode == PQ_ZSTD_PREDEFINED) {
      pq_zstd_predefine(table, shares);
    } else if (mode == PQ_ZSTD_ONE_SYMBOL) {
      pq_span symbol;
      if (!pq_span_take(rest, 1, &symbol) || symbol.at[0] >= most) return false;
      shares->symbol_count = (uint8_t)(symbol.at[0] + 1);
      shares->log = 0;
    } else if (mode == PQ_ZSTD_DESCRIBED) {
      if (!pq_fse_take_shares(rest, most, table == PQ_ZSTD_OFFSETS ? 8 : 9, shares)) return false;
    }
  }
  return true;
}

/* Build the tables of a block that has sequences, and find their stream. The block must be in its
 * place among its frame's blocks. */
PQ_SHARED bool pq_zstd_build_tables(const pq_zstd_block *block, pq_zstd_tables *tables,
                                    pq_zstd_bits *bits) {
  pq_fse_shares *shares = &tables->shares;
  pq_span rest;
  for (uint32_t table = 0; table < PQ_ZSTD_TABLES; table++) {
    uint32_t *cells = table == PQ_ZSTD_LITERAL_LENGTHS ? tables->literal_lengths
                      : table == PQ_ZSTD_OFFSETS       ? tables->offsets
                                                       : tables->match_lengths;
    const pq_zstd_block *source = block - block->table_back[table];
    if (!pq_zstd_read_shares(source, table + 1, shares, &rest)) return false;
    uint32_t log = tables->logs[table] = shares->log;
    if (log == 0) {
      cells[0] = pq_fse_with_symbol(0, shares->symbol_count - 1U);
    } else {
      pq_fse_build(shares, cells);
    }
    for (uint32_t i = 0; i < 1U << log; i++) cells[i] = pq_zstd_interpret(table, cells[i]);
  }
  if (block->table_back[PQ_ZSTD_MATCH_LENGTHS] > 0 &&
      !pq_zstd_read_shares(block, PQ_ZSTD_TABLES, shares, &rest)) {
    return false;
  }
  return pq_zstd_bits_open(rest, bits);
}

/* Store the sequences, and set what pq_zstd_join() needs of the block. If it has none, no table or
 * bit is read. */
PQ_SHARED bool pq_zstd_decode_sequences(pq_zstd_block *block, const pq_zstd_tables *tables,
                                        pq_zstd_bits bits) {
  uint32_t literal_state = 0;
  uint32_t offset_state = 0;
  uint32_t match_state = 0;
  uint32_t left = block->sequence_count;
  if (left > 0 && !(pq_zstd_read(&bits, tables->logs[PQ_ZSTD_LITERAL_LENGTHS], &literal_state) &&
                    pq_zstd_read(&bits, tables->logs[PQ_ZSTD_OFFSETS], &offset_state) &&
                    pq_zstd_read(&bits, tables->logs[PQ_ZSTD_MATCH_LENGTHS], &match_state))) {
    return false;
  }
  int32_t first = block->is_first ? 1 : ~0;
  int32_t second = block->is_first ? 4 : ~(1 << PQ_ZSTD_INHERITED_SHIFT);
  int32_t third = block->is_first ? 8 : ~(2 << PQ_ZSTD_INHERITED_SHIFT);
  for (uint32_t k = 0; k < 3; k++) block->most_less[k] = 0;
  uint32_t literals = 0;
  int32_t written = 0;
  int32_t reach = 0;
  int32_t largest = 0;
  bool has_zero = false;
  uint64_t *out = block->sequence_room;
  out[-1] = 0;

  for (; left > 0; left--) {
    uint32_t literal_cell = tables->literal_lengths[literal_state];
    uint32_t offset_cell = tables->offsets[offset_state];
    uint32_t match_cell = tables->match_lengths[match_state];
    uint32_t widths = literal_cell + offset_cell + match_cell;
    int32_t lengths_place = bits.next - (int32_t)(offset_cell & 0xFF);
    int32_t states_place = bits.next - (int32_t)(widths & 0xFF);
    if (states_place < bits.end || written > PQ_ZSTD_LARGEST_BLOCK) return false;
    uint32_t state_bits = pq_zstd_peek(&bits, states_place);
    uint32_t length_bits = pq_zstd_peek(&bits, lengths_place);
    uint32_t offset_bits = pq_zstd_peek(&bits, bits.next);
    pq_zstd_prefetch(&bits);

    /* After the last sequence the states do not move, and these values are not used. */
    bits.next = states_place - (left > 1 ? (int32_t)pq_fse_width(widths) : 0);
    literal_state = pq_fse_next_state(literal_cell, state_bits);
    state_bits = pq_zstd_shift_in(state_bits, 0, literal_cell >> 8);
    match_state = pq_fse_next_state(match_cell, state_bits);
    state_bits = pq_zstd_shift_in(state_bits, 0, match_cell >> 8);
    offset_state = pq_fse_next_state(offset_cell, state_bits);

    uint32_t code = pq_zstd_shift_in(1, offset_bits, offset_cell);
    uint32_t match_length =
        3 + pq_zstd_shift_in(pq_fse_symbol(match_cell), length_bits, match_cell);
    length_bits = pq_zstd_shift_in(length_bits, 0, match_cell);
    uint32_t literal_length =
        pq_zstd_shift_in(pq_fse_symbol(literal_cell), length_bits, literal_cell);

    /* Codes 1 to 3 choose a recent offset; with no literals, the next one, or the first less 1. */
    uint32_t choice = code + (literal_length == 0);
    int32_t offset = choice == 1 ? first : second;
    offset = choice == 3 ? third : offset;
    offset = choice == 4 ? first - 1 : offset;
    offset = code > 3 ? (int32_t)code - 3 : offset;
    third = choice > 2 ? second : third;
    second = choice > 1 ? first : second;
    first = offset;
    has_zero |= offset == 0;
    if (offset < 0 && choice == 4) {
      uint32_t *most = &block->most_less[~offset >> PQ_ZSTD_INHERITED_SHIFT];
      uint32_t less = (uint32_t)~offset & ((1U << PQ_ZSTD_INHERITED_SHIFT) - 1);
      if (less > *most) *most = less;
    }

    literals += literal_length;
    written += (int32_t)literal_length;
    reach = offset - written > reach ? offset - written : reach;
    largest = offset > largest ? offset : largest;
    pq_zstd_sequence sequence = {(uint32_t)written, literals, offset};
    *out++ = pq_zstd_pack(sequence);
    written += (int32_t)match_length;
  }

  block->size = (uint32_t)written + block->literal_count - literals;
  pq_zstd_sequence last = {block->size, block->literal_count, 1};
  *out = pq_zstd_pack(last);
  block->reach = reach;
  block->largest_offset = largest;
  block->recent[0] = first;
  block->recent[1] = second;
  block->recent[2] = third;
  return !has_zero && (block->sequence_count == 0 || bits.next == bits.end) &&
         literals <= block->literal_count;
}

#endif
