/* One character of bytes that may not be UTF-8. */
#ifndef PQ_EXPR_UTF8_H
#define PQ_EXPR_UTF8_H

#include "decode/bytes.h"

/* The bytes of the character that starts at `at`, or of as much as could be the start of one. The
 * second byte's range rules out overlong forms, surrogates and all past U+10FFFF. */
PQ_SHARED size_t pq_utf8_measure(const uint8_t *at, size_t left, bool *is_whole) {
  uint8_t lead = at[0];
  *is_whole = lead < 0x80;
  if (lead < 0xC2 || lead > 0xF4) return 1;
  size_t wanted = 2U + (lead >= 0xE0) + (lead >= 0xF0);
  uint8_t low = 0x80, high = 0xBF;
  if (lead == 0xE0) low = 0xA0;
  if (lead == 0xF0) low = 0x90;
  if (lead == 0xED) high = 0x9F;
  if (lead == 0xF4) high = 0x8F;
  size_t size = 1;
  for (; size < wanted && size < left && at[size] >= low && at[size] <= high; size++) {
    low = 0x80;
    high = 0xBF;
  }
  *is_whole = size == wanted;
  return size;
}

#endif
