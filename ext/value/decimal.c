#include "value/decimal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "value/digits.h"

typedef unsigned __int128 uint128;

static uint64_t load_big_endian(const uint8_t *bytes) {
  uint64_t word = 0;
  memcpy(&word, bytes, sizeof word);
  return __builtin_bswap64(word);
}

bool pq_decimal_from_bytes(const uint8_t *bytes, size_t size, pq_decimal *out) {
  out->negative = size > 0 && bytes[0] >= 0x80;
  uint64_t sign = out->negative ? UINT64_MAX : 0;
  for (; size > sizeof out->words; bytes++, size--) {
    if (bytes[0] != (uint8_t)sign) return false;
  }

  /* The magnitude of a negative number is its complement plus one. */
  uint32_t count = 0;
  bool carry = out->negative;
  for (; size >= 8; size -= 8) {
    uint64_t word = load_big_endian(bytes + size - 8) ^ sign;
    carry = __builtin_add_overflow(word, (uint64_t)carry, &out->words[count++]);
  }
  uint64_t top = sign;
  for (size_t i = 0; i < size; i++) top = top << 8 | bytes[i];
  top = (top ^ sign) + carry;
  if (top != 0 || count == 0) {
    if (count == PQ_DECIMAL_WORDS) return false;
    out->words[count++] = top;
  }
  while (count > 1 && out->words[count - 1] == 0) count--;
  out->count = count;
  return true;
}

/* The magnitude's digits, by taking off 19 at a time. */
static char *put_magnitude(char *out, const pq_decimal *decimal) {
  enum { GROUP_DIGITS = 19 };
  const uint64_t group_bound = 10000000000000000000U;
  if (decimal->count == 1) return pq_put_unsigned(out, decimal->words[0]);

  uint64_t words[PQ_DECIMAL_WORDS], groups[PQ_DECIMAL_TEXT_SIZE / GROUP_DIGITS];
  uint32_t count = decimal->count, group_count = 0;
  memcpy(words, decimal->words, count * sizeof *words);
  while (count > 1) {
    uint64_t rest = 0;
    for (uint32_t i = count; i-- > 0;) {
      uint128 part = (uint128)rest << 64 | words[i];
      words[i] = (uint64_t)(part / group_bound);
      rest = (uint64_t)part - words[i] * group_bound;
    }
    groups[group_count++] = rest;
    if (words[count - 1] == 0) count--;
  }
  out = pq_put_unsigned(out, words[0]);
  while (group_count > 0) out = pq_put_padded(out, groups[--group_count], GROUP_DIGITS);
  return out;
}

char *pq_put_decimal(char *out, const pq_decimal *decimal, uint32_t scale) {
  if (decimal->negative) *out++ = '-';
  char *end = put_magnitude(out, decimal);
  if (scale == 0) return end;
  size_t count = (size_t)(end - out);
  if (count > scale) {
    memmove(end - scale + 1, end - scale, scale);
    end[-(ptrdiff_t)scale] = '.';
    return end + 1;
  }
  memmove(out + 2 + scale - count, out, count);
  memset(out, '0', 2 + scale - count);
  out[1] = '.';
  return out + 2 + scale;
}

enum { LAST_POWER_OF_FIVE = 27 }; /* the last below 2^63 */

/* 10^scale is 5^scale × 2^scale. With the dividend shifted to the top the quotient has at least 65
 * bits, so its last one can stand for the remainder, and the conversion rounds just once. */
static double divide_wide(uint64_t high, uint64_t low, uint32_t scale) {
  uint64_t divisor = 1;
  for (uint64_t square = 5, bits = scale; bits; bits >>= 1, square *= square) {
    if (bits & 1) divisor *= square;
  }
  int shift = high ? __builtin_clzll(high) : 64 + __builtin_clzll(low);
  uint128 dividend = ((uint128)high << 64 | low) << shift;
  uint128 quotient = dividend / divisor;
  return ldexp((double)(quotient | (quotient * divisor != dividend)), -shift - (int)scale);
}

/* "123e-2" has no decimal point, so the locale does not matter. */
static double parse_digits(const pq_decimal *decimal, uint32_t scale) {
  char text[PQ_DECIMAL_TEXT_SIZE + 8];
  char *end = put_magnitude(text, decimal);
  *end++ = 'e';
  *end++ = '-';
  *pq_put_unsigned(end, scale) = '\0';
  return strtod(text, NULL);
}

double pq_decimal_to_real(const pq_decimal *decimal, uint32_t scale) {
  static const double exact_powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                        1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                        1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  uint64_t low = decimal->words[0];
  double magnitude = 0;
  if (decimal->count == 1 && low <= UINT64_C(1) << 53 && scale < PQ_COUNT(exact_powers)) {
    magnitude = (double)(int64_t)low / exact_powers[scale]; /* both exact, so one rounding */
  } else if (decimal->count > 2 || scale > LAST_POWER_OF_FIVE) {
    magnitude = parse_digits(decimal, scale);
  } else if (decimal->count == 2 || low != 0) {
    magnitude = divide_wide(decimal->count == 2 ? decimal->words[1] : 0, low, scale);
  }
  return decimal->negative ? -magnitude : magnitude;
}
