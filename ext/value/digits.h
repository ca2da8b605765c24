/* Whole numbers as text, without printf. Each function writes at `out`, adds no NUL, and gives
 * the end of what it wrote. */
#ifndef PQ_VALUE_DIGITS_H
#define PQ_VALUE_DIGITS_H

#include <stdint.h>
#include <string.h>

/* Exactly two digits; `number` is below 100. */
static inline char *pq_put_pair(char *out, uint32_t number) {
  static const char pairs[] =
      "00010203040506070809101112131415161718192021222324252627282930313233343536373839"
      "40414243444546474849505152535455565758596061626364656667686970717273747576777879"
      "8081828384858687888990919293949596979899";
  memcpy(out, pairs + (size_t)number * 2, 2);
  return out + 2;
}

/* The last `count` digits, with leading zeros. */
static inline char *pq_put_padded(char *out, uint64_t number, unsigned count) {
  unsigned left = count;
  for (; left >= 2; left -= 2, number /= 100) pq_put_pair(out + left - 2, (uint32_t)(number % 100));
  if (left) out[0] = (char)('0' + number % 10);
  return out + count;
}

/* At most 20 bytes. */
static inline char *pq_put_unsigned(char *out, uint64_t number) {
  unsigned count = 1;
  for (uint64_t bound = 10; count < 20 && number >= bound; bound *= 10) count++;
  return pq_put_padded(out, number, count);
}

static inline uint64_t pq_magnitude(int64_t number) {
  return number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
}

#endif
