/* SQLite matches characters, not bytes, and decodes malformed UTF-8 leniently: a lead byte takes
 * all the continuation bytes after it. So an ASCII character has one spelling, but any other has
 * several, which agree only in their last one or two bytes. */
#include "scan/filter/needles.h"

#include <string.h>

enum { SHORTEST_SECOND = 3 /* a shorter second needle costs more than it saves */ };

static void offer(const uint8_t *start, const uint8_t *end, pq_needle best[2]) {
  pq_needle needle = {start, (uint32_t)(end - start)};
  if (needle.size > best[0].size) {
    best[1] = best[0];
    best[0] = needle;
  } else if (needle.size > best[1].size) {
    best[1] = needle;
  }
}

/* How many of this character's last bytes are the same in every spelling of it. */
static size_t shared_tail(const uint8_t *bytes, size_t size) {
  size_t expected = bytes[0] < 0xC0 ? 0 : bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
  if (size != expected || bytes[0] >= 0xF8) return 0;
  uint32_t code = bytes[0] & 0x7FU >> size;
  for (size_t i = 1; i < size; i++) code = code << 6 | (bytes[i] & 0x3FU);
  bool is_replaced =
      code < 0x80 || code >> 11 == 0xD800 >> 11 || (code >= 0xFFFD && code <= 0xFFFF);
  if (is_replaced) return 0;
  return code < 0x800 ? 1 : 2;
}

/* Skip a GLOB class. `at` is just after the opening bracket. The first member may itself be a
 * closing bracket. */
static uint8_t *skip_class(uint8_t *at) {
  if (*at == '^') at++;
  if (*at == ']') at++;
  at += strcspn((const char *)at, "]");
  return *at ? at + 1 : at;
}

void pq_pattern_needles(uint8_t *pattern, bool is_glob, pq_needle out[2]) {
  out[0] = out[1] = (pq_needle){0};
  uint8_t *start = pattern;
  uint8_t *at = pattern;
  while (*at) {
    uint8_t *first = at++;
    if (*first >= 0x80) {
      while (*first >= 0xC0 && (*at & 0xC0) == 0x80) at++;
      offer(start, first, out);
      start = at - shared_tail(first, (size_t)(at - first));
    } else if (strchr(is_glob ? "*?[" : "%_", *first)) {
      offer(start, first, out);
      start = at = *first == '[' ? skip_class(at) : at;
    } else if (!is_glob && *first >= 'A' && *first <= 'Z') {
      *first += 'a' - 'A';
    }
  }
  offer(start, at, out);
  if (out[1].size < SHORTEST_SECOND) out[1].size = 0;
}
