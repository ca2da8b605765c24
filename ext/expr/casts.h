/* CAST, typeof() and the bit operators. */
#ifndef PQ_EXPR_CASTS_H
#define PQ_EXPR_CASTS_H

#include <math.h>

#include "expr/numbers.h"

typedef enum pq_cast_type {
  PQ_CAST_TO_INTEGER,
  PQ_CAST_TO_REAL,
  PQ_CAST_TO_NUMERIC,
  PQ_CAST_TO_TEXT,
  PQ_CAST_TO_BLOB,
  PQ_CAST_TYPE_COUNT,
} pq_cast_type;

enum { PQ_MOST_DECIMALS = 9 };

PQ_SHARED double pq_power_of_ten(uint32_t exponent) {
  uint32_t power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

/* The REAL that SQLite reads from a decimal of up to 15 digits and PQ_MOST_DECIMALS decimals. Older
 * versions round twice, and so miss the nearest REAL if the decimal lies almost halfway between
 * two. One with up to three decimals never lies so close. */
PQ_SHARED pq_cell pq_decimal_as_real(double digits, uint32_t decimals, bool is_negative) {
  double scale = pq_power_of_ten(decimals), real = digits / scale;
  if (decimals > 3 && real + fma(-real, scale, digits) / scale * 1.03 != real)
    return pq_cell_fallback();
  return pq_cell_real(is_negative ? -real : real);
}

PQ_SHARED pq_cell pq_text_as_real(pq_cell text) {
  enum { MOST_DIGITS = 15 };
  uint32_t sign = pq_skip_spaces(text, 0), at = pq_skip_sign(text, sign);
  uint32_t count = 0, decimals = 0;
  uint64_t digits = 0;
  for (bool has_point = false; count <= MOST_DIGITS; at++) {
    uint32_t byte = pq_byte_at(text, at);
    if (byte == '.' && !has_point) {
      has_point = true;
      continue;
    }
    if (byte - '0' > 9) break;
    digits = digits * 10 + (byte - '0');
    decimals += has_point;
    count++;
  }
  if (count == 0 && at == sign) return pq_cell_real(0);
  if (count - 1 >= MOST_DIGITS || decimals > PQ_MOST_DECIMALS ||
      (pq_byte_at(text, at) | 0x20) == 'e')
    return pq_cell_fallback();
  return pq_decimal_as_real((double)digits, decimals, pq_byte_at(text, sign) == '-');
}

/* For any value but NULL. */
PQ_SHARED pq_cell pq_cast_to_number(pq_cell a, uint32_t type) {
  if (!pq_cell_has_bytes(a)) {
    if (type == PQ_CAST_TO_INTEGER) return pq_cell_integer(pq_number_as_integer(a));
    return type == PQ_CAST_TO_REAL ? pq_cell_real(pq_number_as_real(a)) : a;
  }
  if (type == PQ_CAST_TO_REAL) return pq_text_as_real(a);
  pq_numeral numeral = pq_read_numeral(a);
  bool is_certain = type == PQ_CAST_TO_INTEGER ? numeral.fits : pq_numeral_is_integer(a, numeral);
  return is_certain ? pq_cell_integer(numeral.integer) : pq_cell_fallback();
}

PQ_SHARED pq_cell pq_type_name(pq_cell a, pq_room *room) {
  const uint64_t name = a.type == PQ_CELL_NULL      ? 0x6C6C756EU       /* null */
                        : a.type == PQ_CELL_INTEGER ? 0x72656765746E69U /* integer */
                        : a.type == PQ_CELL_REAL    ? 0x6C616572U       /* real */
                        : a.type == PQ_CELL_TEXT    ? 0x74786574U       /* text */
                                                    : 0x626F6C62U;         /* blob */
  pq_cell text;
  uint8_t *out = pq_room_take(room, a.type == PQ_CELL_INTEGER ? 7 : 4, &text);
  if (out) pq_store_word(out, name);
  return text;
}

/* PQ_OP_BIT_AND up to PQ_OP_SHIFT_RIGHT. A negative count shifts the other way. */
PQ_SHARED int64_t pq_combine_bits(uint32_t op, int64_t a, int64_t b) {
  if (op == PQ_OP_BIT_AND) return a & b;
  if (op == PQ_OP_BIT_OR) return a | b;
  uint64_t count = b < 0 ? 0 - (uint64_t)b : (uint64_t)b;
  if ((op == PQ_OP_SHIFT_RIGHT) != (b < 0)) return a >> (count < 64 ? count : 63);
  return count < 64 ? (int64_t)((uint64_t)a << count) : 0;
}

#endif
