/* The operator ||, trim() and replace(). Their operands are texts or blobs, which hold any bytes.
 */
#ifndef PQ_EXPR_TEXT_EDITS_H
#define PQ_EXPR_TEXT_EDITS_H

#include "expr/words.h"

enum { PQ_TRIM_LEFT = 1, PQ_TRIM_RIGHT = 2 };

/* A longer result is left to SQLite, which has a limit on lengths. */
enum { PQ_LONG_RESULT = 1 << 24 };

PQ_SHARED void pq_write_part(pq_text_writer *writer, pq_cell text, uint32_t from, uint32_t to) {
  for (; from < to; from += 8) {
    uint32_t count = to - from < 8 ? to - from : 8;
    pq_write_bytes(writer, pq_load_at_most(text.bytes + from, count), count);
  }
}

PQ_SHARED pq_cell pq_concatenate(pq_cell a, pq_cell b, pq_room *room) {
  if ((uint64_t)a.size + b.size > PQ_LONG_RESULT) return pq_cell_fallback();
  pq_cell text;
  uint8_t *out = pq_room_take(room, a.size + b.size, &text);
  if (!out) return text;
  pq_text_writer writer = pq_write_at(out);
  pq_write_part(&writer, a, 0, a.size);
  pq_write_part(&writer, b, 0, b.size);
  pq_write_end(&writer);
  return text;
}

PQ_SHARED bool pq_is_same_bytes(const uint8_t *a, const uint8_t *b, uint32_t size) {
  return pq_compare_bytes(pq_cell_bytes(PQ_CELL_BLOB, a, size),
                          pq_cell_bytes(PQ_CELL_BLOB, b, size)) == 0;
}

/* The size of the first character of `set` that the text starts or ends with, or 0. A NUL ends the
 * set. */
PQ_SHARED uint32_t pq_trimmed_size(pq_cell text, pq_cell set, bool is_at_end) {
  for (uint32_t at = 0, size = 0; pq_byte_at(set, at) != 0; at += size) {
    size = 1;
    while (set.bytes[at] >= 0xC0 && (pq_byte_at(set, at + size) & 0xC0) == 0x80) size++;
    if (size > text.size) continue;
    const uint8_t *edge = text.bytes + (is_at_end ? text.size - size : 0);
    if (*edge == set.bytes[at] && pq_is_same_bytes(edge, set.bytes + at, size)) return size;
  }
  return 0;
}

PQ_SHARED pq_cell pq_trim(pq_cell a, pq_cell set, uint32_t sides) {
  a.type = PQ_CELL_TEXT;
  while (sides) {
    bool is_at_end = sides == PQ_TRIM_RIGHT;
    uint32_t size = pq_trimmed_size(a, set, is_at_end);
    if (size == 0) sides &= sides - 1;
    if (!is_at_end) a.bytes += size;
    a.size -= size;
  }
  return a;
}

/* Where a needle that is not empty next starts, or PQ_NOWHERE. */
PQ_SHARED uint32_t pq_find_bytes(pq_cell text, uint32_t at, pq_cell needle) {
  pq_byte_pair pair = {needle.bytes[0], needle.bytes[needle.size - 1], needle.size - 1, false,
                       false};
  for (;; at++) {
    at = pq_find_pair(text, at, pair);
    if (at == PQ_NOWHERE || pq_is_same_bytes(text.bytes + at, needle.bytes, needle.size)) return at;
  }
}

/* `replacement` may be NULL. With an empty pattern, the result's type depends on SQLite's version.
 */
PQ_SHARED pq_cell pq_replace(pq_cell a, pq_cell pattern, pq_cell replacement, pq_room *room) {
  if (pq_byte_at(pattern, 0) == 0) return pq_cell_fallback();
  if (replacement.type == PQ_CELL_NULL) return replacement;
  uint32_t first = pq_find_bytes(a, 0, pattern);
  if (first == PQ_NOWHERE) return pq_cell_bytes(PQ_CELL_TEXT, a.bytes, a.size);
  uint64_t size = a.size;
  for (uint32_t at = first; at != PQ_NOWHERE; at = pq_find_bytes(a, at + pattern.size, pattern))
    size = size - pattern.size + replacement.size;
  if (size > PQ_LONG_RESULT) return pq_cell_fallback();

  pq_cell text;
  uint8_t *out = pq_room_take(room, (uint32_t)size, &text);
  if (!out) return text;
  pq_text_writer writer = pq_write_at(out);
  uint32_t done = 0;
  for (uint32_t at = first; at != PQ_NOWHERE; at = pq_find_bytes(a, done, pattern)) {
    pq_write_part(&writer, a, done, at);
    pq_write_part(&writer, replacement, 0, replacement.size);
    done = at + pattern.size;
  }
  pq_write_part(&writer, a, done, a.size);
  pq_write_end(&writer);
  return text;
}

#endif
