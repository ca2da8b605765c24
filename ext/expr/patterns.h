/* LIKE and GLOB, as SQLite matches them on any bytes. Text and pattern both end at a NUL. Each part
 * of a pattern but `%` matches one character, so only the last `%` is ever tried again, and the
 * time is at most the product of the two lengths. */
#ifndef PQ_EXPR_PATTERNS_H
#define PQ_EXPR_PATTERNS_H

#include "expr/words.h"

enum {
  PQ_LONGEST_PATTERN = 50000, /* SQLite's default limit */
  PQ_BROKEN_CHARACTER = 0xFFFD
};

/* The character at *at, which moves past it. 0 at the end, where *at stays. */
PQ_SHARED uint32_t pq_next_character(pq_cell text, uint32_t *at) {
  uint32_t code = pq_byte_at(text, *at);
  *at += code != 0;
  if (code < 0xC0) return code;
  uint32_t bit = 0x80;
  for (; code & bit; bit >>= 1) code ^= bit;
  for (; (pq_byte_at(text, *at) & 0xC0) == 0x80; ++*at) code = code << 6 | (text.bytes[*at] & 0x3F);
  bool is_broken = code < 0x80 || code >> 11 == 0xD800 >> 11 || code >> 1 == 0xFFFE >> 1;
  return is_broken ? (uint32_t)PQ_BROKEN_CHARACTER : code;
}

typedef struct pq_wildcards {
  uint32_t any, one;
  uint32_t special; /* GLOB's `[`, or LIKE's escape, which is neither of those above; or 0 */
  bool is_like;
} pq_wildcards;

/* *at is after the `[`, and moves past the `]`. A class that is not closed has nothing. */
PQ_SHARED bool pq_class_has(pq_cell pattern, uint32_t *at, uint32_t code) {
  bool is_inverted = pq_byte_at(pattern, *at) == '^';
  *at += is_inverted;
  bool has = pq_byte_at(pattern, *at) == ']' && code == ']';
  *at += pq_byte_at(pattern, *at) == ']';
  for (uint32_t low = 0;;) {
    uint32_t member = pq_next_character(pattern, at), next = pq_byte_at(pattern, *at);
    if (member == 0 || member == ']') return member != 0 && has != is_inverted;
    if (member == '-' && low != 0 && next != 0 && next != ']') {
      uint32_t high = pq_next_character(pattern, at);
      has = has || (code >= low && code <= high);
      low = 0;
    } else {
      has = has || code == member;
      low = member;
    }
  }
}

/* Bytes that a text must have wherever the pattern from `at` matches it; `first` is 0 if none are
 * known. They are the ends of a run of ASCII, or the last byte of one longer character: that is the
 * same in all the spellings of it that SQLite accepts. */
PQ_SHARED pq_byte_pair pq_pattern_clue(pq_cell pattern, uint32_t at, pq_wildcards wild) {
  pq_byte_pair clue = {0, 0, 0, wild.is_like, true};
  uint32_t code = pq_next_character(pattern, &at);
  if (code == wild.special) code = wild.is_like ? pq_next_character(pattern, &at) : 0;
  if (code == PQ_BROKEN_CHARACTER) return clue;
  clue.first = clue.last = code < 0x80 ? code : 0x80 | (code & 0x3F);
  for (; code < 0x80; clue.gap++) {
    uint32_t byte = pq_byte_at(pattern, at++);
    if (byte - 1 >= 0x7F || byte == wild.any || byte == wild.one || byte == wild.special) break;
    clue.last = byte;
  }
  return clue;
}

/* The start of the next character from `from` that fits the clue, or PQ_NOWHERE. */
PQ_SHARED uint32_t pq_follow_clue(pq_cell text, uint32_t from, pq_byte_pair clue) {
  if (clue.first == 0) return pq_byte_at(text, from) ? from : PQ_NOWHERE;
  uint32_t found = pq_find_pair(text, from, clue), lead = found;
  if (found == PQ_NOWHERE || clue.first < 0x80) return found;
  while (lead > from && (text.bytes[lead] & 0xC0) == 0x80) lead--;
  return text.bytes[lead] >= 0xC0 ? lead : found;
}

/* Whether a character fits the part of the pattern that starts with `part`, and goes on at *at. */
PQ_SHARED bool pq_part_matches(pq_cell pattern, uint32_t *at, uint32_t part, uint32_t code,
                               pq_wildcards wild) {
  if (part == 0 || code == 0) return false;
  if (part == wild.one) return true;
  if (part == wild.special) {
    if (!wild.is_like) return pq_class_has(pattern, at, code);
    part = pq_next_character(pattern, at);
  }
  return part == code || (wild.is_like && (part ^ code) == 0x20 && (code | 0x20) - 'a' < 26);
}

PQ_SHARED bool pq_pattern_matches(pq_cell text, pq_cell pattern, pq_wildcards wild) {
  uint32_t in_text = 0, in_pattern = 0;
  uint32_t tried = 0, after_any = 0; /* where each was when the last `%` ended */
  pq_byte_pair clue = {0, 0, 0, false, false};
  for (;;) {
    uint32_t part = pq_next_character(pattern, &in_pattern);
    if (part == wild.any) {
      for (; (part = pq_byte_at(pattern, in_pattern)) == wild.any || part == wild.one;
           in_pattern++) {
        if (part == wild.one && pq_next_character(text, &in_text) == 0) return false;
      }
      if (part == 0) return true;
      after_any = in_pattern;
      tried = in_text;
      clue = pq_pattern_clue(pattern, after_any, wild);
    } else {
      uint32_t code = pq_next_character(text, &in_text);
      if (code == 0) return part == 0;
      if (pq_part_matches(pattern, &in_pattern, part, code, wild)) continue;
      if (after_any == 0) return false;
      pq_next_character(text, &tried);
    }
    tried = pq_follow_clue(text, tried, clue);
    if (tried == PQ_NOWHERE) return false;
    in_text = tried;
    in_pattern = after_any;
  }
}

/* `escape` is NULL for none. Whether a blob can match depends on how SQLite was built. */
PQ_SHARED pq_cell pq_match(pq_cell text, pq_cell pattern, pq_cell escape, bool is_like) {
  if (text.type == PQ_CELL_BLOB || pattern.type == PQ_CELL_BLOB ||
      pattern.size > PQ_LONGEST_PATTERN)
    return pq_cell_fallback();
  pq_wildcards wild = {'*', '?', '[', is_like};
  if (is_like) {
    uint32_t end = 0;
    wild.any = '%';
    wild.one = '_';
    wild.special = escape.type == PQ_CELL_NULL ? 0 : pq_next_character(escape, &end);
    if (escape.type != PQ_CELL_NULL &&
        (end == 0 || end != escape.size || wild.special == wild.any || wild.special == wild.one)) {
      return pq_cell_fallback();
    }
  }
  if (text.type == PQ_CELL_NULL || pattern.type == PQ_CELL_NULL) return pq_cell_null();
  return pq_cell_integer(pq_pattern_matches(text, pattern, wild));
}

#endif
