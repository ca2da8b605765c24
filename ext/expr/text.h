/* SQLite's functions of a text or a blob, and split_part. The text may be any bytes. A result may
 * be a part of its operand. */
#ifndef PQ_EXPR_TEXT_H
#define PQ_EXPR_TEXT_H

#include "expr/numbers.h"
#include "expr/text_edits.h"

/* Move *at past `most` characters, or to a NUL or the end, and give how many that was. A byte from
 * 0xC0 up takes all the tails after it, and any other byte is a character by itself. */
PQ_SHARED uint32_t pq_pass_characters(pq_cell text, uint32_t *at, uint32_t most) {
  uint32_t left = most;
  for (uint64_t is_open = 0;; *at += 8) {
    uint64_t word = pq_word_at(text, *at);
    uint64_t leads = (word & word << 1 & PQ_ALL_MARKS) >> 7;
    uint64_t tails = (pq_mark_tails(word) >> 7) * 0xFF;
    uint64_t taken = tails & ~(tails + (leads << 8 | is_open)); /* a carry runs through them */
    uint64_t nuls = pq_mark_equal(word, 0);
    uint64_t starts = ~taken & PQ_ALL_MARKS & ((nuls & (0 - nuls)) - 1);
    uint32_t count = pq_count_marks(starts);
    if (count > left) {
      for (; left > 0; left--) starts &= starts - 1;
      *at += pq_first_mark(starts);
      return most;
    }
    left -= count;
    if (nuls) {
      *at += pq_first_mark(nuls);
      return most - left;
    }
    is_open = (leads | taken) >> 56 & 1;
  }
}

PQ_SHARED uint32_t pq_length(pq_cell a) {
  uint32_t at = 0;
  return a.type == PQ_CELL_BLOB ? a.size : pq_pass_characters(a, &at, UINT32_MAX);
}

/* False past 32 bits, which older versions of SQLite cut off. */
PQ_SHARED bool pq_substr_argument(pq_cell value, int64_t *out) {
  if (pq_cell_has_bytes(value)) {
    pq_numeral numeral = pq_read_numeral(value);
    *out = numeral.fits ? numeral.integer : INT64_MAX;
  } else {
    *out = pq_number_as_integer(value);
  }
  return *out >= INT32_MIN && *out <= INT32_MAX;
}

/* `c` is NULL for all the rest. */
PQ_SHARED pq_cell pq_substr(pq_cell a, pq_cell b, pq_cell c) {
  enum { FAR = 1 << 24 }; /* from there SQLite's limit on lengths may show */
  int64_t start = 0, count = UINT32_MAX;
  if (!pq_substr_argument(b, &start)) return pq_cell_fallback();
  if (c.type == PQ_CELL_NULL ? start < -FAR : !pq_substr_argument(c, &count))
    return pq_cell_fallback();
  if (a.type == PQ_CELL_BLOB && a.size == 0) return pq_cell_null();

  start += start < 0 ? (int64_t)pq_length(a) : -1;
  int64_t first = count < 0 ? start + count : start, end = count < 0 ? start : start + count;
  if (first < 0) first = 0;
  if (end > a.size) end = a.size;
  if (end <= first) return pq_cell_bytes(a.type, a.bytes, 0);
  uint32_t from = (uint32_t)first, to = (uint32_t)end;
  if (a.type == PQ_CELL_TEXT) {
    from = 0;
    if (first > 0) pq_pass_characters(a, &from, (uint32_t)first);
    to = from;
    pq_pass_characters(a, &to, (uint32_t)(end - first));
  }
  return pq_cell_bytes(a.type, a.bytes + from, to - from);
}

/* It reads past a NUL, and to it no tail starts a character but the first byte of all. */
PQ_SHARED uint32_t pq_instr(pq_cell a, pq_cell needle) {
  if (needle.size == 0) return 1;
  bool is_text = a.type == PQ_CELL_TEXT || needle.type == PQ_CELL_TEXT;
  uint32_t at = pq_find_bytes(a, 0, needle);
  if (at == PQ_NOWHERE) return 0;
  if (!is_text || at == 0) return at + 1;
  if ((needle.bytes[0] & 0xC0) == 0x80) return 0;
  uint32_t tails = 0;
  for (uint32_t i = 1; i < at; i += 8)
    tails += pq_count_marks(pq_mark_tails(pq_load_at_most(a.bytes + i, at - i)));
  return at + 1 - tails;
}

/* `first` is 'A' for lower() and 'a' for upper(). */
PQ_SHARED pq_cell pq_change_case(pq_cell a, uint32_t first, pq_room *room) {
  uint32_t same = 0;
  while (same < a.size && !pq_mark_between(pq_word_at(a, same), first, first + 25)) same += 8;
  if (same >= a.size) return pq_cell_bytes(PQ_CELL_TEXT, a.bytes, a.size);
  pq_cell text;
  uint8_t *out = pq_room_take(room, a.size, &text);
  for (uint32_t at = 0; out && at < a.size; at += 8) {
    uint64_t word = pq_word_at(a, at);
    pq_store_word(out + at, word ^ pq_mark_between(word, first, first + 25) >> 2);
  }
  return text;
}

/* Of the parts between separators, the one with this number: from 1, or from -1 for the last. With
 * an empty separator each character is a part. A part that does not exist is empty. */
PQ_SHARED pq_cell pq_split_part(pq_cell a, pq_cell separator, int64_t number) {
  pq_cell none = pq_cell_bytes(PQ_CELL_TEXT, a.bytes, 0);
  a.type = PQ_CELL_TEXT;
  if (number == 0 || number < -INT32_MAX || number > INT32_MAX) return none;
  if (separator.size == 0) return pq_substr(a, pq_cell_integer(number), pq_cell_integer(1));
  if (number < 0) {
    number += 2;
    for (uint32_t at = 0; (at = pq_find_bytes(a, at, separator)) != PQ_NOWHERE; number++)
      at += separator.size;
  }
  for (uint32_t from = 0; number > 0; number--) {
    uint32_t to = pq_find_bytes(a, from, separator);
    if (number == 1)
      return pq_cell_bytes(PQ_CELL_TEXT, a.bytes + from, (to == PQ_NOWHERE ? a.size : to) - from);
    if (to == PQ_NOWHERE) break;
    from = to + separator.size;
  }
  return none;
}

#endif
