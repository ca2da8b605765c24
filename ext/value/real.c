/* Raffaello Giulietti's Schubfach method. A double stands for an interval of the real line. Scaled
 * by the right power of ten, that interval holds at least one whole number and at most one multiple
 * of ten: the multiple is the answer if it is there, and otherwise the nearest whole number. */
#include "value/real.h"

#include <pthread.h>
#include <stdbool.h>

#include "value/digits.h"

typedef unsigned __int128 uint128;

enum { LEAST_POWER = -292, MOST_POWER = 324, WORDS = 20 /* hold 10^324 with 128 bits to spare */ };

/* The leading 128 bits of each power of ten, rounded up. */
static uint128 powers[MOST_POWER - LEAST_POWER + 1];
static pthread_once_t powers_once = PTHREAD_ONCE_INIT;

static uint128 leading_bits(const uint64_t words[WORDS]) {
  int top = WORDS - 1;
  while (words[top] == 0) top--;
  int shift = __builtin_clzll(words[top]);
  uint128 rest = (uint128)words[top - 2] << shift;
  bool inexact = (uint64_t)rest != 0;
  for (int i = 0; i < top - 2; i++) inexact |= words[i] != 0;
  return (((uint128)words[top] << 64 | words[top - 1]) << shift | rest >> 64) + inexact;
}

static void make_powers(void) {
  uint64_t rising[WORDS] = {[2] = 1}, falling[WORDS] = {[WORDS - 1] = 1};
  for (int power = 0; power <= MOST_POWER; power++) {
    powers[power - LEAST_POWER] = leading_bits(rising);
    uint128 carry = 0;
    for (int i = 0; i < WORDS; i++, carry >>= 64) {
      carry += (uint128)rising[i] * 10;
      rising[i] = (uint64_t)carry;
    }
  }
  for (int power = -1; power >= LEAST_POWER; power--) {
    uint128 rest = 0;
    for (int i = WORDS - 1; i >= 0; i--, rest %= 10) {
      rest = rest << 64 | falling[i];
      falling[i] = (uint64_t)(rest / 10);
    }
    powers[power - LEAST_POWER] = leading_bits(falling);
  }
}

/* The whole part of power * number / 2^128, made odd if there is a fraction. */
static uint64_t scale(uint128 power, uint64_t number) {
  uint128 product = (power >> 64) * number + ((uint128)(uint64_t)power * number >> 64);
  return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* Find the shortest digits: the double is the result times 10^*exponent. The interval is measured
 * in quarters of the double's last bit. */
static uint64_t shortest(uint64_t fraction, int biased, int *exponent) {
  uint64_t whole = biased ? fraction | 1ULL << 52 : fraction;
  int binary = biased ? biased - 1075 : -1074;
  bool is_lopsided = fraction == 0 && biased > 1; /* the double below is nearer */
  *exponent = (binary * 1262611 - (is_lopsided ? 524031 : 0)) >> 22; /* log10 of the width */
  int shift = binary + (-*exponent * 1741647 >> 19) + 1;

  pthread_once(&powers_once, make_powers);
  uint128 power = powers[-*exponent - LEAST_POWER];
  uint64_t middle = scale(power, 4 * whole << shift);
  uint64_t low = scale(power, (4 * whole - 2 + is_lopsided) << shift) + (whole & 1);
  uint64_t high = scale(power, (4 * whole + 2) << shift) - (whole & 1);

  uint64_t below = middle / 4, tens = below / 10 * 10;
  if (tens > 0 && (low <= 4 * tens) != (4 * tens + 40 <= high)) {
    return low <= 4 * tens ? tens : tens + 10;
  }
  if ((low <= 4 * below) != (4 * below + 4 <= high)) return below + (low > 4 * below);
  return below + (middle > 4 * below + 2 || (middle == 4 * below + 2 && below % 2));
}

static inline void drop_zeros(uint64_t *digits, int *exponent, uint64_t unit, int count) {
  for (; *digits % unit == 0; *digits /= unit) *exponent += count;
}

/* The digits with a point after the first `point` of them, which is fewer than all. */
static char *put_with_point(char *out, uint64_t digits, int count, int point) {
  char *end = pq_put_padded(out + 1, digits, (unsigned)count);
  for (int i = 0; i < point; i++) out[i] = out[i + 1];
  out[point] = '.';
  return end;
}

char *pq_put_real(char *out, double real) {
  uint64_t bits = 0, digits = 0;
  int exponent = 0;
  memcpy(&bits, &real, sizeof bits);
  if (bits >> 63) *out++ = '-';
  if (bits << 1) {
    digits = shortest(bits & ((1ULL << 52) - 1), (int)(bits >> 52 & 0x7FF), &exponent);
    drop_zeros(&digits, &exponent, 100000000, 8);
    drop_zeros(&digits, &exponent, 10000, 4);
    drop_zeros(&digits, &exponent, 10, 1);
  }
  int count = 1;
  for (uint64_t bound = 10; digits >= bound; bound *= 10) count++;
  int point = count + exponent;

  if (point > 16 || point < -3) {
    out = count > 1 ? put_with_point(out, digits, count, 1) : pq_put_padded(out, digits, 1);
    *out++ = 'e';
    *out++ = point > 0 ? '+' : '-';
    uint64_t size = pq_magnitude(point - 1);
    return pq_put_padded(out, size, size < 100 ? 2 : 3);
  }
  if (point <= 0) return put_with_point(out, digits, 1 - exponent, 1);
  if (exponent < 0) return put_with_point(out, digits, count, point);
  for (int i = 0; i <= exponent; i++) digits *= 10;
  return put_with_point(out, digits, point + 1, point);
}
