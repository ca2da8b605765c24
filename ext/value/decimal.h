/* Decimals: a whole number of any length, divided by ten to the power of a scale.
 * Scales are at most PQ_MAX_DECIMAL_SCALE. */
#ifndef PQ_VALUE_DECIMAL_H
#define PQ_VALUE_DECIMAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
  PQ_DECIMAL_WORDS = 52,       /* hold any 1,000 digits, PostgreSQL's longest declared NUMERIC */
  PQ_DECIMAL_TEXT_SIZE = 1008, /* the 1,002 digits of that many words, and the signs around them */
};

/* The unscaled number. */
typedef struct pq_decimal {
  bool negative;
  uint32_t count;                   /* at least 1; the last word is 0 only if it is the first */
  uint64_t words[PQ_DECIMAL_WORDS]; /* the magnitude, low word first */
} pq_decimal;

static inline void pq_decimal_from_integer(int64_t number, pq_decimal *out) {
  out->negative = number < 0;
  out->count = 1;
  out->words[0] = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
}

/* From big-endian two's complement; no bytes are 0. False if it needs more words than there are. */
bool pq_decimal_from_bytes(const uint8_t *bytes, size_t size, pq_decimal *out);

/* False if it does not fit. */
static inline bool pq_decimal_to_integer(const pq_decimal *decimal, int64_t *out) {
  if (decimal->count > 1 || decimal->words[0] > (uint64_t)INT64_MAX + decimal->negative)
    return false;
  *out = (int64_t)(decimal->negative ? 0 - decimal->words[0] : decimal->words[0]);
  return true;
}

/* The nearest double, ties to even; an infinity beyond the largest. */
double pq_decimal_to_real(const pq_decimal *decimal, uint32_t scale);

/* Write the exact value, with `scale` digits after the point, and give the end. No NUL is added. */
char *pq_put_decimal(char *out, const pq_decimal *decimal, uint32_t scale);

#endif
