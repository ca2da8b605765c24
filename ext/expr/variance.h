/* Variance and standard deviation, from the exact sum S of n numbers and the exact sum Q of their
 * squares. The variance is (nQ - S^2) / (nd), where d is n for a population and n - 1 for a sample.
 * That is worked out in integers and rounded once, so a large mean costs no accuracy. */
#ifndef PQ_EXPR_VARIANCE_H
#define PQ_EXPR_VARIANCE_H

#include <math.h>

#include "expr/sum.h"

/* A bit for each way in which a function differs from the variance of a sample. */
enum { PQ_OF_POPULATION = 1, PQ_AS_DEVIATION = 2 };

/* With more numbers than this, the products of two digits could overflow. */
#define PQ_MOST_SQUARES ((int64_t)1 << 34)

__extension__ typedef __int128 pq_int128;
__extension__ typedef unsigned __int128 pq_uint128;

/* ---- Squares */

/* A square has up to six digits. These are its lower or its upper three, as a sum takes them. The
 * number is finite. */
PQ_SHARED pq_digits pq_square_digits(pq_digits number, bool is_upper) {
  int64_t a = number.values[0], b = number.values[1], c = number.values[2];
  uint64_t first = (uint64_t)(a * a);
  uint64_t second = (first >> PQ_DIGIT_BITS) + (uint64_t)(2 * a * b);
  uint64_t third = (second >> PQ_DIGIT_BITS) + (uint64_t)(2 * a * c + b * b);
  uint64_t fourth = (third >> PQ_DIGIT_BITS) + (uint64_t)(2 * b * c);
  uint64_t high = is_upper ? (fourth >> PQ_DIGIT_BITS) + (uint64_t)(c * c)
                           : (third & PQ_DIGIT_MASK) << PQ_DIGIT_BITS | (second & PQ_DIGIT_MASK);
  uint64_t low = (is_upper ? fourth : first) & PQ_DIGIT_MASK;
  if ((high | low) == 0) return pq_integer_digits(0);
  uint32_t place = number.first > PQ_UNIT_DIGIT ? number.first - PQ_HUGE_SHIFT : number.first;
  place = 2 * place + (is_upper ? 3 : 0) - PQ_UNIT_DIGIT;
  return pq_split_digits(place > PQ_UNIT_DIGIT ? place + PQ_HUGE_SHIFT : place, high, low, false);
}

/* The squares of numbers whose digits are from `first` up to `end` have theirs between these. Both
 * ranges include PQ_UNIT_DIGIT. */
PQ_SHARED uint32_t pq_first_square_digit(uint32_t first) { return 2 * first - PQ_UNIT_DIGIT; }

PQ_SHARED uint32_t pq_end_square_digit(uint32_t end) {
  return 2 * end - PQ_UNIT_DIGIT + (end > PQ_UNIT_DIGIT + 1 ? (uint32_t)PQ_HUGE_SHIFT : 0);
}

/* ---- The result */

/* The leading digits of a positive number: four in `high`, of which the first is not 0, and the
 * next four in `low`. */
typedef struct pq_leading_digits {
  pq_uint128 high, low;
  uint32_t top;  /* the place of the first */
  bool has_more; /* some digit after them is not 0 */
} pq_leading_digits;

enum { PQ_TOP_DIGIT_SHIFT = 3 * PQ_DIGIT_BITS };

/* Those of nQ - S^2, which is made from its lowest digit up. `high` is 0 if that is. */
PQ_SHARED pq_leading_digits pq_scaled_deviations(pq_sum sum, pq_sum squares, int64_t count) {
  uint32_t first = pq_first_square_digit(sum.first), end = 2 * sum.end - PQ_UNIT_DIGIT;
  if (squares.first < first) first = squares.first;
  if (squares.end > end) end = squares.end;
  pq_leading_digits all = {0, 0, first, false};
  pq_int128 carry = 0;
  for (uint32_t digit = first; digit < end || carry > 0; digit++) {
    carry += (pq_int128)count * pq_sum_place(squares, digit);
    for (uint32_t i = sum.first; i < sum.end && 2 * i <= digit + PQ_UNIT_DIGIT; i++) {
      uint32_t other = digit + PQ_UNIT_DIGIT - i;
      if (other >= sum.end) continue;
      carry -= (pq_int128)(pq_sum_place(sum, i) * (i < other ? 2 : 1)) * pq_sum_place(sum, other);
    }
    uint64_t value = (uint64_t)carry & PQ_DIGIT_MASK;
    carry >>= PQ_DIGIT_BITS;
    if (value == 0) continue;
    for (; all.top < digit; all.top++) {
      all.has_more |= ((uint64_t)all.low & PQ_DIGIT_MASK) != 0;
      all.low = all.low >> PQ_DIGIT_BITS | (all.high & PQ_DIGIT_MASK) << PQ_TOP_DIGIT_SHIFT;
      all.high >>= PQ_DIGIT_BITS;
    }
    all.high |= (pq_uint128)value << PQ_TOP_DIGIT_SHIFT;
  }
  return all;
}

/* A positive number, which is `bits` * 2^`exponent`; or with `has_more`, less than one unit above.
 */
typedef struct pq_truncated {
  pq_uint128 bits;
  int32_t exponent;
  bool has_more;
} pq_truncated;

enum { PQ_QUOTIENT_BITS = 112 }; /* enough that their root has two more than a double */

/* The number over a * b, by two long divisions in step. The result has PQ_QUOTIENT_BITS bits or one
 * fewer, and an even exponent. */
PQ_SHARED pq_truncated pq_divide_twice(pq_leading_digits number, uint64_t a, uint64_t b) {
  pq_truncated quotient = {0, ((int32_t)number.top + 1 - PQ_UNIT_DIGIT) * PQ_DIGIT_BITS, false};
  const pq_uint128 lower_digits = ((pq_uint128)1 << PQ_TOP_DIGIT_SHIFT) - 1;
  uint64_t a_rest = 0, b_rest = 0;
  while (quotient.bits >> (PQ_QUOTIENT_BITS - 2) == 0) {
    a_rest = a_rest << PQ_DIGIT_BITS | (uint64_t)(number.high >> PQ_TOP_DIGIT_SHIFT);
    number.high = (number.high & lower_digits) << PQ_DIGIT_BITS | number.low >> PQ_TOP_DIGIT_SHIFT;
    number.low = (number.low & lower_digits) << PQ_DIGIT_BITS;
    b_rest = b_rest << PQ_DIGIT_BITS | a_rest / a;
    a_rest %= a;
    uint64_t digit = b_rest / b;
    b_rest %= b;

    uint32_t unused = 0; /* bits of the digit */
    for (uint64_t excess = (uint64_t)(quotient.bits >> (PQ_QUOTIENT_BITS - PQ_DIGIT_BITS)); excess;
         excess >>= 2) {
      unused += 2;
    }
    quotient.bits = quotient.bits << (PQ_DIGIT_BITS - unused) | digit >> unused;
    quotient.exponent -= (int32_t)(PQ_DIGIT_BITS - unused);
    quotient.has_more = (digit & ((1U << unused) - 1)) != 0;
  }
  quotient.has_more |= number.has_more || (number.high | number.low | a_rest | b_rest) != 0;
  return quotient;
}

/* The first half of the bits of such a quotient; or its square root, which has as many. */
PQ_SHARED pq_truncated pq_halve_quotient(pq_truncated quotient, bool takes_root) {
  enum { HALF = PQ_QUOTIENT_BITS / 2 };
  uint64_t half = (uint64_t)(quotient.bits >> HALF);
  if (takes_root) {
    half = (uint64_t)(sqrt((double)half) * (1 << HALF / 2));
    while ((pq_uint128)half * half > quotient.bits) half--;
    while ((pq_uint128)(half + 1) * (half + 1) <= quotient.bits) half++;
  }
  quotient.has_more |= quotient.bits != (pq_uint128)half * (takes_root ? half : 1ULL << HALF);
  quotient.exponent = takes_root ? quotient.exponent / 2 : quotient.exponent + HALF;
  quotient.bits = half;
  return quotient;
}

/* The nearest double to a number of 55 or 56 bits. It may be subnormal, or infinity. */
PQ_SHARED double pq_round_truncated(pq_truncated number) {
  enum { LEAST_EXPONENT = -1074 };
  uint64_t bits = (uint64_t)number.bits | number.has_more;
  int32_t dropped = 2 + (int32_t)(bits >> 55);
  if (number.exponent + dropped < LEAST_EXPONENT) dropped = LEAST_EXPONENT - number.exponent;
  if (dropped >= 64) return 0;
  uint64_t half = (uint64_t)1 << (dropped - 1);
  bits = (bits + half - 1 + (bits >> dropped & 1)) >> dropped;
  return ldexp((double)bits, number.exponent + dropped);
}

/* The form of variance that these bits name; or NULL, if there are too few numbers. It is kept
 * apart, so that kernels which seldom call it do not pay for its registers. */
PQ_SHARED_APART pq_cell pq_variance(pq_sum sum, pq_sum squares, int64_t count, uint32_t form) {
  int64_t freedom = form & PQ_OF_POPULATION ? count : count - 1;
  if (freedom <= 0) return pq_cell_null();
  if (count > PQ_MOST_SQUARES) return pq_cell_of(PQ_CELL_OVERFLOW, 0);
  pq_leading_digits deviations = pq_scaled_deviations(sum, squares, count);
  if (deviations.high == 0) return pq_cell_real(0);
  pq_truncated quotient = pq_divide_twice(deviations, (uint64_t)count, (uint64_t)freedom);
  return pq_cell_real(
      pq_round_truncated(pq_halve_quotient(quotient, (form & PQ_AS_DEVIATION) != 0)));
}

#endif
