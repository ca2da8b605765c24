/* Threads that share the work on one long string, by its bytes. Every member makes the same calls
 * with the same arguments, and gets the same results. A NULL team is one thread by itself. */
#ifndef PQ_EXPR_TEAM_H
#define PQ_EXPR_TEAM_H

#include "expr/words.h"

#if defined(__SSE2__) && !defined(__cplusplus)
#define PQ_HAS_SSE2
#include <emmintrin.h>
#endif

/* For a function that takes a team. Inlining removes the team's code where there is none. */
#define PQ_TEAMED PQ_SHARED __attribute__((always_inline))

/* Each function takes a value from every member, and is a barrier. */
typedef struct pq_team {
  uint32_t rank, size;
  uint32_t (*least)(uint32_t value);
  uint64_t (*sum_before)(uint64_t value, uint64_t *total); /* over the lower ranks */
} pq_team;

/* The bytes of a string from `from` up to `to`. */
typedef struct pq_range {
  uint32_t from, to;
} pq_range;

PQ_SHARED pq_range pq_range_of(uint32_t from, uint32_t to) {
  pq_range range = {from, to};
  return range;
}

PQ_SHARED pq_cell pq_text_in(pq_cell text, uint32_t from, uint32_t to) {
  return pq_cell_bytes(PQ_CELL_TEXT, text.bytes + from, to - from);
}

/* This member's share of a range. */
PQ_TEAMED pq_range pq_team_share(const pq_team *team, uint32_t from, uint32_t to) {
  if (!team) return pq_range_of(from, to);
  uint64_t size = to - from;
  return pq_range_of(from + (uint32_t)(size * team->rank / team->size),
                     from + (uint32_t)(size * (team->rank + 1) / team->size));
}

PQ_TEAMED uint32_t pq_team_least(const pq_team *team, uint32_t value) {
  return team ? team->least(value) : value;
}

/* The first place that any member has found, or `to`. A place past its share is no find. */
PQ_TEAMED uint32_t pq_team_first(const pq_team *team, uint32_t place, pq_range share, uint32_t to) {
  return pq_team_least(team, place < share.to ? place : to);
}

/* The first place in a range that has one of four bytes, or `to`. A constant that is
 * given twice costs nothing. */
PQ_TEAMED uint32_t pq_find_any(const pq_team *team, pq_cell text, uint32_t from, uint32_t to,
                               uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  pq_range share = pq_team_share(team, from, to);
  uint32_t at = share.from;
#ifdef PQ_HAS_SSE2
  for (; at < share.to; at += 16) {
    __m128i next = _mm_loadu_si128((const void *)(text.bytes + at));
    __m128i hits = _mm_cmpeq_epi8(next, _mm_set1_epi8((char)a));
    hits = _mm_or_si128(hits, _mm_cmpeq_epi8(next, _mm_set1_epi8((char)b)));
    hits = _mm_or_si128(hits, _mm_cmpeq_epi8(next, _mm_set1_epi8((char)c)));
    hits = _mm_or_si128(hits, _mm_cmpeq_epi8(next, _mm_set1_epi8((char)d)));
    uint32_t marks = (uint32_t)_mm_movemask_epi8(hits);
    if (!marks) continue;
    at += (uint32_t)__builtin_ctz(marks);
    break;
  }
#else
  for (; at < share.to; at += 8) {
    uint64_t word = pq_load64(text.bytes + at);
    uint64_t marks = pq_mark_equal(word, a) | pq_mark_equal(word, b) | pq_mark_equal(word, c) |
                     pq_mark_equal(word, d);
    if (!marks) continue;
    at += pq_first_mark(marks);
    break;
  }
#endif
  return pq_team_first(team, at, share, to);
}

PQ_TEAMED uint32_t pq_find_byte(const pq_team *team, pq_cell text, uint32_t from, uint32_t to,
                                uint32_t byte) {
  return pq_find_any(team, text, from, to, byte, byte, byte, byte);
}

/* The place after the last such byte in a range, or `from`. */
PQ_TEAMED uint32_t pq_pass_last(const pq_team *team, pq_cell text, uint32_t from, uint32_t to,
                                uint32_t byte) {
  pq_range share = pq_team_share(team, from, to);
  uint32_t after = from;
  for (uint32_t at = share.from; (at = pq_find_byte(NULL, text, at, share.to, byte)) < share.to;)
    after = ++at;
  return to - pq_team_least(team, to - after);
}

typedef enum pq_byte_class {
  PQ_ABOVE_SPACE,
  PQ_OUTSIDE_SCHEME, /* not a letter, a digit, `+`, `-` or `.` */
  PQ_UPPER_CASE,
  PQ_OUTSIDE_ASCII,
} pq_byte_class;

PQ_SHARED uint64_t pq_mark_class(uint64_t word, pq_byte_class kind) {
  if (kind == PQ_OUTSIDE_ASCII) return word & PQ_ALL_MARKS;
  if (kind == PQ_UPPER_CASE) return pq_mark_between(word, 'A', 'Z');
  if (kind == PQ_ABOVE_SPACE) return pq_mark_between(word, 0, ' ') ^ PQ_ALL_MARKS;
  return (pq_mark_between(word | 0x20 * PQ_EACH_BYTE, 'a', 'z') | pq_mark_between(word, '0', '9') |
          pq_mark_between(word, '-', '.') | pq_mark_equal(word, '+')) ^
         PQ_ALL_MARKS;
}

/* The first place in a range that has a byte of this class, or `to`. */
PQ_TEAMED uint32_t pq_find_class(const pq_team *team, pq_cell text, uint32_t from, uint32_t to,
                                 pq_byte_class kind) {
  pq_range share = pq_team_share(team, from, to);
  uint32_t at = share.from;
  for (; at < share.to; at += 8) {
    uint64_t marks = pq_mark_class(pq_load64(text.bytes + at), kind);
    if (!marks) continue;
    at += pq_first_mark(marks);
    break;
  }
  return pq_team_first(team, at, share, to);
}

#endif
