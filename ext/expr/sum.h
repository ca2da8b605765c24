/* Exact sums. A sum is a row of signed 64-bit digits in base 2^26, and adding a number adds at most
 * 26 bits to each of three digits. Nothing is carried or rounded until the end, so the result does
 * not depend on the order of the numbers, nor on how partial sums were split and merged.
 *
 * Digit d stands for 2^(26 * (d - PQ_UNIT_DIGIT)). A column of sums stores only the digits that its
 * numbers reach: one for small integers, and four or five for typical reals.
 *
 * The two digits that count infinities come just after those of integers, so that an infinity does
 * not make a column much wider. Reals from 2^78 up are therefore added PQ_HUGE_SHIFT digits higher
 * than they stand for. */
#ifndef PQ_EXPR_SUM_H
#define PQ_EXPR_SUM_H

#include "expr/cell.h"

enum {
  PQ_DIGIT_BITS = 26,
  PQ_DIGIT_MASK = (1 << PQ_DIGIT_BITS) - 1,
  PQ_UNIT_DIGIT = 84,                    /* leaves room for the square of 2^-1074 */
  PQ_INFINITY_DIGIT = PQ_UNIT_DIGIT + 3, /* counts +Inf, and the next one counts -Inf */
  PQ_HUGE_SHIFT = 4,
};

/* With more numbers than this a digit could overflow. */
#define PQ_MOST_SUMMANDS ((int64_t)1 << (63 - PQ_DIGIT_BITS))

/* What one number adds to the digits from `first` up to `end`. The other values are 0. */
typedef struct pq_digits {
  uint32_t first, end;
  int64_t values[3];
} pq_digits;

/* `high` and `low` are one number of up to 78 bits, of which `low` has 26. */
PQ_SHARED pq_digits pq_split_digits(uint32_t first, uint64_t high, uint64_t low, bool is_negative) {
  int64_t sign = is_negative ? -1 : 1;
  pq_digits digits;
  digits.first = first;
  digits.end = first + 1 + (high != 0) + (high >> PQ_DIGIT_BITS != 0);
  digits.values[0] = sign * (int64_t)low;
  digits.values[1] = sign * (int64_t)(high & PQ_DIGIT_MASK);
  digits.values[2] = sign * (int64_t)(high >> PQ_DIGIT_BITS);
  return digits;
}

PQ_SHARED pq_digits pq_integer_digits(int64_t integer) {
  uint64_t magnitude = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
  return pq_split_digits(PQ_UNIT_DIGIT, magnitude >> PQ_DIGIT_BITS, magnitude & PQ_DIGIT_MASK,
                         integer < 0);
}

/* Of a double that is not NaN, given by its bits. */
PQ_SHARED pq_digits pq_real_digits(uint64_t bits) {
  enum { FRACTION_BITS = 52, BIAS = 1075, INFINITE = 0x7FF };
  uint32_t exponent = (uint32_t)(bits >> FRACTION_BITS) & INFINITE;
  uint64_t mantissa = bits & (((uint64_t)1 << FRACTION_BITS) - 1);
  if (bits << 1 == 0) return pq_integer_digits(0);
  if (exponent == INFINITE)
    return pq_split_digits(PQ_INFINITY_DIGIT + (uint32_t)(bits >> 63), 0, 1, false);
  mantissa |= (uint64_t)(exponent > 0) << FRACTION_BITS;
  uint32_t place = exponent + (exponent == 0) + PQ_UNIT_DIGIT * PQ_DIGIT_BITS - BIAS;
  uint32_t shift = place % PQ_DIGIT_BITS;
  uint32_t first = place / PQ_DIGIT_BITS;
  if (first > PQ_UNIT_DIGIT) first += PQ_HUGE_SHIFT;
  return pq_split_digits(first, mantissa >> (PQ_DIGIT_BITS - shift),
                         mantissa << shift & PQ_DIGIT_MASK, bits >> 63);
}

/* Of a number, or of NULL, which adds nothing. */
PQ_SHARED pq_digits pq_cell_digits(pq_cell cell) {
  if (cell.type == PQ_CELL_REAL) return pq_real_digits((uint64_t)cell.integer);
  return pq_integer_digits(cell.type == PQ_CELL_INTEGER ? cell.integer : 0);
}

/* One sum: its digits from `first` up to `end`. */
typedef struct pq_sum {
  const uint64_t *digits;
  uint32_t first, end;
} pq_sum;

PQ_SHARED int64_t pq_sum_digit(pq_sum sum, uint32_t digit) {
  return digit >= sum.first && digit < sum.end ? (int64_t)sum.digits[digit - sum.first] : 0;
}

/* All that a sum has at the place of this digit, from huge numbers and from the others. */
PQ_SHARED int64_t pq_sum_place(pq_sum sum, uint32_t digit) {
  return (digit < PQ_INFINITY_DIGIT ? pq_sum_digit(sum, digit) : 0) +
         (digit > PQ_UNIT_DIGIT ? pq_sum_digit(sum, digit + PQ_HUGE_SHIFT) : 0);
}

/* A sum of integers: an INTEGER, or an overflow. */
PQ_SHARED pq_cell pq_sum_integer(pq_sum sum) {
  __extension__ __int128 total = 0;
  for (uint32_t digit = PQ_UNIT_DIGIT + 3; digit-- > PQ_UNIT_DIGIT;)
    total = total * (1 << PQ_DIGIT_BITS) + pq_sum_digit(sum, digit);
  return pq_cell_of(total == (int64_t)total ? PQ_CELL_INTEGER : PQ_CELL_OVERFLOW, (int64_t)total);
}

/* For an exponent from -1022 to 1023; or infinity, for 1024. */
PQ_SHARED double pq_power_of_two(int32_t exponent) {
  return pq_cell_of(PQ_CELL_REAL, (int64_t)(exponent + 1023) << 52).real;
}

/* The magnitude of a finite sum whose sign is given, rounded to the nearest double. The digits are
 * carried from the lowest up. The top four make the result, and the rest only break a tie. */
PQ_SHARED double pq_sum_magnitude(pq_sum sum, int64_t sign) {
  uint64_t high = 0, low = 0, rest = 0, top_high = 0, top_low = 0;
  uint32_t top = PQ_UNIT_DIGIT;
  int64_t carry = 0;
  for (uint32_t digit = sum.first; digit < sum.end || carry != 0; digit++) {
    carry += sign * pq_sum_place(sum, digit);
    uint64_t value = (uint64_t)carry & PQ_DIGIT_MASK;
    carry >>= PQ_DIGIT_BITS;
    rest |= low & PQ_DIGIT_MASK;
    low = low >> PQ_DIGIT_BITS | (high & PQ_DIGIT_MASK) << PQ_DIGIT_BITS;
    high = high >> PQ_DIGIT_BITS | value << PQ_DIGIT_BITS;
    if (value == 0) continue;
    top = digit;
    top_high = high;
    top_low = 2 * low + (rest != 0);
  }
  /* Only the addition rounds. */
  double scaled = (double)top_high * pq_power_of_two(2 * PQ_DIGIT_BITS + 1) + (double)top_low;
  int32_t exponent = ((int32_t)top - 3 - PQ_UNIT_DIGIT) * PQ_DIGIT_BITS - 1;
  return scaled * pq_power_of_two(exponent / 2) * pq_power_of_two(exponent - exponent / 2);
}

/* Any sum as a REAL; or NULL, if it has infinities of both signs. */
PQ_SHARED pq_cell pq_sum_real(pq_sum sum) {
  if (sum.first == PQ_UNIT_DIGIT && sum.end == PQ_UNIT_DIGIT + 1)
    return pq_cell_real((double)(int64_t)sum.digits[0]);
  bool rises = pq_sum_digit(sum, PQ_INFINITY_DIGIT) > 0;
  bool falls = pq_sum_digit(sum, PQ_INFINITY_DIGIT + 1) > 0;
  if (rises && falls) return pq_cell_null();
  if (rises || falls) return pq_cell_real(rises ? pq_power_of_two(1024) : -pq_power_of_two(1024));
  int64_t carry = 0;
  for (uint32_t digit = sum.first; digit < sum.end; digit++)
    carry = (carry + pq_sum_place(sum, digit)) >> PQ_DIGIT_BITS;
  return pq_cell_real(carry < 0 ? -pq_sum_magnitude(sum, -1) : pq_sum_magnitude(sum, 1));
}

#endif
