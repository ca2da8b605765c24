/* Searching a text for literals, sixteen bytes at a time, and the patterns of LIKE and GLOB that
 * need nothing else. These read into a cell's padding. */
#ifndef PQ_CPU_EVAL_LITERALS_H
#define PQ_CPU_EVAL_LITERALS_H

#include "base/memory.h"
#include "expr/patterns.h"

typedef int8_t pq_bytes16 __attribute__((vector_size(16)));

static inline pq_bytes16 pq_bytes16_at(const uint8_t *at) {
  pq_bytes16 bytes;
  memcpy(&bytes, at, sizeof bytes);
  return bytes;
}

/* Through words, since gcc stores a lone byte and then waits to load four. */
static inline pq_bytes16 pq_bytes16_of(uint32_t byte) {
  typedef uint64_t words __attribute__((vector_size(16)));
  return (pq_bytes16)(words){byte * PQ_EACH_BYTE, byte * PQ_EACH_BYTE};
}

/* The first byte that is not zero, or 16. */
static inline uint32_t pq_first_of16(pq_bytes16 bytes) {
  uint64_t words[2];
  memcpy(words, &bytes, sizeof words);
  if (!(words[0] | words[1])) return 16;
  return pq_first_mark(words[0] ? words[0] : words[1]) + (words[0] ? 0 : 8);
}

/* Whether each byte is from 1 to 127. */
static inline bool pq_is_ascii(const uint8_t *bytes, uint32_t size) {
  static const pq_bytes16 places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  uint32_t whole = size / 16 * 16;
  pq_bytes16 others = (pq_bytes16_at(bytes + whole) <= 0) & (places < pq_bytes16_of(size % 16));
  for (uint32_t at = 0; at < whole; at += 16) others |= pq_bytes16_at(bytes + at) <= 0;
  return pq_first_of16(others) == 16;
}

static inline uint64_t pq_lower_word(uint64_t word) {
  return word | pq_mark_between(word, 'A', 'Z') >> 2;
}

static inline bool pq_literal_is_at(const uint8_t *at, pq_cell literal, bool folds_case) {
  for (uint32_t i = 0; i < literal.size; i += 8) {
    uint64_t found = pq_load_at_most(at + i, literal.size - i), wanted = pq_word_at(literal, i);
    if (folds_case ? pq_lower_word(found) != pq_lower_word(wanted) : found != wanted) return false;
  }
  return true;
}

/* Where a literal that is not empty next starts, or PQ_NOWHERE. */
static inline uint32_t pq_find_literal(pq_cell text, uint32_t at, pq_cell literal,
                                       bool folds_case) {
  uint32_t last = literal.size - 1;
  pq_bytes16 fold = pq_bytes16_of(folds_case ? 0x20 : 0);
  pq_bytes16 first_byte = pq_bytes16_of(literal.bytes[0]) | fold;
  pq_bytes16 last_byte = pq_bytes16_of(literal.bytes[last]) | fold;
  while (at + last < text.size) {
    uint32_t skipped = pq_first_of16(((pq_bytes16_at(text.bytes + at) | fold) == first_byte) &
                                     ((pq_bytes16_at(text.bytes + at + last) | fold) == last_byte));
    at += skipped;
    if (skipped == 16) continue;
    if (at + last < text.size && pq_literal_is_at(text.bytes + at, literal, folds_case)) return at;
    at++;
  }
  return PQ_NOWHERE;
}

enum { PQ_MOST_LITERALS = 8 };

/* A pattern as the literals between its `%` or `*`. The first and the last may be empty. */
typedef struct pq_literals {
  pq_cell items[PQ_MOST_LITERALS];
  uint32_t count; /* at least 2 */
  bool folds_case;
} pq_literals;

/* False for a pattern that is not ASCII, has no such wildcard, or has one of another kind. */
static inline bool pq_literals_of(pq_cell pattern, bool is_like, pq_literals *out) {
  if (pattern.type != PQ_CELL_TEXT || pattern.size > PQ_LONGEST_PATTERN ||
      !pq_is_ascii(pattern.bytes, pattern.size)) {
    return false;
  }
  out->count = 0;
  out->folds_case = is_like;
  for (uint32_t at = 0, from = 0; at <= pattern.size; at++) {
    uint32_t byte = pq_byte_at(pattern, at);
    if (is_like ? byte == '_' : byte == '?' || byte == '[') return false;
    if (byte != 0 && byte != (is_like ? '%' : '*')) continue;
    if (out->count == PQ_MOST_LITERALS) return false;
    if (at > from || at == 0 || byte == 0)
      out->items[out->count++] = pq_cell_bytes(PQ_CELL_TEXT, pattern.bytes + from, at - from);
    from = at + 1;
  }
  return out->count > 1;
}

/* 1 or 0; or PQ_CELL_FALLBACK where a NUL, at which SQLite ends the text, may matter. An ASCII byte
 * is a character by itself in any text, so the other bytes need no decoding. */
static inline pq_cell pq_literals_match(const pq_literals *self, pq_cell text) {
  pq_cell first = self->items[0], last = self->items[self->count - 1];
  if (first.size + last.size > text.size || !pq_literal_is_at(text.bytes, first, self->folds_case))
    return pq_cell_integer(0);
  uint32_t at = first.size;
  for (uint32_t i = 1; i < self->count - 1; i++) {
    at = pq_find_literal(text, at, self->items[i], self->folds_case);
    if (at == PQ_NOWHERE) return pq_cell_integer(0);
    at += self->items[i].size;
  }
  uint32_t used = last.size > 0 ? text.size : at;
  if (used > first.size && memchr(text.bytes, 0, used)) return pq_cell_fallback();
  return pq_cell_integer(
      at + last.size <= text.size &&
      pq_literal_is_at(text.bytes + text.size - last.size, last, self->folds_case));
}

#endif
