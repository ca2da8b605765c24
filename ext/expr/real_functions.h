/* round(), sign() and SQLite's math functions. */
#ifndef PQ_EXPR_REAL_FUNCTIONS_H
#define PQ_EXPR_REAL_FUNCTIONS_H

#include "expr/casts.h"

#define PQ_PI 3.14159265358979323846

typedef enum pq_math {
  /* IEEE 754 fixes the results of these, so every device gives the same bits. */
  PQ_MATH_SIGN,
  PQ_MATH_CEIL,
  PQ_MATH_FLOOR,
  PQ_MATH_TRUNC,
  PQ_MATH_SQRT,
  PQ_MATH_DEGREES,
  PQ_MATH_RADIANS,
  PQ_MATH_MOD,

  /* The last bit of these depends on the math library, so only the host evaluates them. */
  PQ_MATH_POW,
  PQ_MATH_ATAN2,
  PQ_MATH_LOG_TO_BASE,
  PQ_MATH_LN,
  PQ_MATH_LOG10,
  PQ_MATH_LOG2,
  PQ_MATH_EXP,
  PQ_MATH_SIN,
  PQ_MATH_COS,
  PQ_MATH_TAN,
  PQ_MATH_ASIN,
  PQ_MATH_ACOS,
  PQ_MATH_ATAN,
  PQ_MATH_SINH,
  PQ_MATH_COSH,
  PQ_MATH_TANH,
  PQ_MATH_ASINH,
  PQ_MATH_ACOSH,
  PQ_MATH_ATANH,

  /* Older versions of SQLite derive these two from ln(), each in its own way, and are asked. */
  PQ_MATH_DERIVED_LOG10,
  PQ_MATH_DERIVED_LOG2,
  PQ_MATH_COUNT,
} pq_math;

PQ_SHARED bool pq_math_is_binary(uint32_t function) {
  return function >= PQ_MATH_MOD && function <= PQ_MATH_LOG_TO_BASE;
}

#ifndef __CUDA_ARCH__
static inline pq_cell pq_call_math_library(uint32_t function, double x, double y) {
  static double (*const unary[])(double) = {log,  log10, log2, exp,  sin,  cos,   tan,   asin,
                                            acos, atan,  sinh, cosh, tanh, asinh, acosh, atanh};
  if (function >= PQ_MATH_DERIVED_LOG10) return pq_cell_fallback();
  if (function == PQ_MATH_POW) return pq_cell_real(pow(x, y));
  if (function == PQ_MATH_ATAN2) return pq_cell_real(atan2(x, y));
  if (function == PQ_MATH_LOG_TO_BASE)
    return x > 1 && y > 0 ? pq_cell_real(log(y) / log(x)) : pq_cell_null();
  if (function <= PQ_MATH_LOG2 && x <= 0) return pq_cell_null();
  return pq_cell_real(unary[function - PQ_MATH_LN](x));
}
#endif

/* `a` is a number, and `y` the second argument if there is one. */
PQ_SHARED pq_cell pq_math_of_number(uint32_t function, pq_cell a, double y) {
  double x = pq_number_as_real(a);
  if (function == PQ_MATH_SIGN) return pq_cell_integer((x > 0) - (x < 0));
  if (function <= PQ_MATH_TRUNC && a.type == PQ_CELL_INTEGER) return a;
  switch (function) {
    case PQ_MATH_CEIL:
      return pq_cell_real(ceil(x));
    case PQ_MATH_FLOOR:
      return pq_cell_real(floor(x));
    case PQ_MATH_TRUNC:
      return pq_cell_real(trunc(x));
    case PQ_MATH_SQRT:
      return pq_cell_real(sqrt(x));
    case PQ_MATH_DEGREES:
      return pq_cell_real(x * (180.0 / PQ_PI));
    case PQ_MATH_RADIANS:
      return pq_cell_real(x * (PQ_PI / 180.0));
    case PQ_MATH_MOD:
      return pq_cell_real(fmod(x, y));
    default:
#ifdef __CUDA_ARCH__
      return pq_cell_fallback();
#else
      return pq_call_math_library(function, x, y);
#endif
  }
}

/* A first argument that does not spell a number gives NULL. */
PQ_SHARED pq_cell pq_apply_math(uint32_t function, pq_cell a, pq_cell b) {
  if (a.type == PQ_CELL_TEXT) a = pq_numeral_affinity(a, pq_read_numeral(a));
  if (a.type == PQ_CELL_FALLBACK) return a;
  if (a.type == PQ_CELL_NULL || pq_cell_has_bytes(a)) return pq_cell_null();
  if (pq_math_is_binary(function) && b.type == PQ_CELL_NULL) return b;
  if (pq_cell_has_bytes(b)) return pq_cell_fallback();
  return pq_math_of_number(function, a, pq_number_as_real(b));
}

/* SQLite writes the number with so many decimals, and reads it back. Its versions write different
 * digits for a number that is about halfway, such as 2.675 to two decimals. */
PQ_SHARED pq_cell pq_round_real(double x, int64_t decimals) {
  double size = fabs(x);
  if (decimals < INT32_MIN || decimals > PQ_MOST_DECIMALS) return pq_cell_fallback();
  if (size > 4503599627370496.0) return pq_cell_real(x);
  if (decimals <= 0) return pq_cell_real((double)(int64_t)(x + (x < 0 ? -0.5 : 0.5)));
  double scaled = size * pq_power_of_ten((uint32_t)decimals);
  if (scaled >= 1e13) return pq_cell_fallback();
  double digits = (double)(int64_t)(scaled + 0.5);
  if (0.5 - fabs(scaled - digits) <= scaled * 1e-14) return pq_cell_fallback();
  return pq_decimal_as_real(digits, (uint32_t)decimals, x < 0);
}

PQ_SHARED pq_cell pq_round(pq_cell a, pq_cell decimals) {
  if (a.type == PQ_CELL_NULL || decimals.type == PQ_CELL_NULL) return pq_cell_null();
  a = pq_cast_to_number(a, PQ_CAST_TO_REAL);
  if (a.type != PQ_CELL_REAL || pq_cell_has_bytes(decimals)) return pq_cell_fallback();
  return pq_round_real(a.real, pq_number_as_integer(decimals));
}

#endif
