/* SQLite's arithmetic, and its conversions between text and numbers as far as they are exact. */
#ifndef PQ_EXPR_NUMBERS_H
#define PQ_EXPR_NUMBERS_H

#include "expr/program.h"
#include "expr/words.h"

PQ_SHARED bool pq_product_fits(int64_t a, int64_t b, int64_t *out) {
#ifdef __CUDA_ARCH__
  *out = (int64_t)((uint64_t)a * (uint64_t)b);
  return __mul64hi(a, b) == *out >> 63;
#else
  return !__builtin_mul_overflow(a, b, out);
#endif
}

/* Whether a REAL holds it and all smaller ones. */
PQ_SHARED bool pq_is_exact_as_real(int64_t integer) {
  return integer >= -(INT64_C(1) << 53) && integer <= INT64_C(1) << 53;
}

PQ_SHARED double pq_number_as_real(pq_cell number) {
  return number.type == PQ_CELL_REAL ? number.real : (double)number.integer;
}

PQ_SHARED int64_t pq_number_as_integer(pq_cell number) {
  if (number.type != PQ_CELL_REAL) return number.integer;
  if (number.real >= 9223372036854775808.0) return INT64_MAX;
  return number.real < -9223372036854775808.0 ? INT64_MIN : (int64_t)number.real + number.size;
}

/* A REAL for PQ_OP_REMAINDER alone. Of the text '9007199254740993.0', % sees more digits than a
 * REAL has, so the lowest bits go in `size`. */
PQ_SHARED pq_cell pq_whole_real(int64_t integer) {
  uint32_t low_bits = pq_is_exact_as_real(integer) ? 0 : (uint32_t)integer & 0x7FF;
  pq_cell cell = pq_cell_real((double)(integer - low_bits));
  cell.size = low_bits;
  return cell;
}

PQ_SHARED pq_cell pq_remainder(pq_cell a, pq_cell b) {
  int64_t divisor = pq_number_as_integer(b);
  if (divisor == 0) return pq_cell_null();
  int64_t rest = divisor == -1 ? 0 : pq_number_as_integer(a) % divisor;
  return a.type == PQ_CELL_INTEGER && b.type == PQ_CELL_INTEGER ? pq_cell_integer(rest)
                                                                : pq_cell_real((double)rest);
}

/* False if the result is no INTEGER. */
PQ_SHARED bool pq_calculate_integers(uint32_t op, int64_t a, int64_t b, int64_t *out) {
  switch (op) {
    case PQ_OP_ADD:
      *out = (int64_t)((uint64_t)a + (uint64_t)b);
      return ((a ^ *out) & (b ^ *out)) >= 0;
    case PQ_OP_SUBTRACT:
      *out = (int64_t)((uint64_t)a - (uint64_t)b);
      return ((a ^ b) & (a ^ *out)) >= 0;
    case PQ_OP_MULTIPLY:
      return pq_product_fits(a, b, out);
    default:
      if (b == 0 || (b == -1 && a == INT64_MIN)) return false;
      *out = a / b;
      return true;
  }
}

/* PQ_OP_ADD up to PQ_OP_REMAINDER, of two numbers. */
PQ_SHARED pq_cell pq_calculate(uint32_t op, pq_cell a, pq_cell b) {
  if (op == PQ_OP_REMAINDER) return pq_remainder(a, b);
  int64_t integer = 0;
  if (a.type == PQ_CELL_INTEGER && b.type == PQ_CELL_INTEGER &&
      pq_calculate_integers(op, a.integer, b.integer, &integer)) {
    return pq_cell_integer(integer);
  }
  double left = pq_number_as_real(a), right = pq_number_as_real(b);
  if (op == PQ_OP_DIVIDE) return right == 0 ? pq_cell_null() : pq_cell_real(left / right);
  if (op == PQ_OP_MULTIPLY) return pq_cell_real(left * right);
  return pq_cell_real(op == PQ_OP_ADD ? left + right : left - right);
}

/* The number that a text starts with. With none it is the integer 0. */
typedef struct pq_numeral {
  int64_t integer; /* of the digits before any point or exponent, if it fits */
  bool fits, is_negative;
  bool is_real; /* it has a point or an exponent */
  bool has_digit;
  uint32_t end; /* past it and any spaces */
} pq_numeral;

PQ_SHARED uint32_t pq_skip_spaces(pq_cell text, uint32_t at) {
  while (pq_byte_at(text, at) == ' ' || pq_byte_at(text, at) - '\t' < 5) at++;
  return at;
}

PQ_SHARED uint32_t pq_skip_digits(pq_cell text, uint32_t at) {
  while (pq_byte_at(text, at) - '0' < 10) at++;
  return at;
}

PQ_SHARED uint32_t pq_skip_sign(pq_cell text, uint32_t at) {
  return at + (pq_byte_at(text, at) == '-' || pq_byte_at(text, at) == '+');
}

/* It reads none of the padding. */
PQ_SHARED pq_numeral pq_read_numeral(pq_cell text) {
  uint32_t sign = pq_skip_spaces(text, 0), first = pq_skip_sign(text, sign), at = first;
  pq_numeral numeral = {0, true, pq_byte_at(text, sign) == '-', false, false, 0};
  uint64_t magnitude = 0;
  for (; pq_byte_at(text, at) - '0' < 10; at++) {
    if (magnitude > INT64_MAX / 10) numeral.fits = false;
    magnitude = magnitude * 10 + (text.bytes[at] - '0');
  }
  if (magnitude > INT64_MAX) numeral.fits = false;
  numeral.integer = (int64_t)(numeral.is_negative ? 0 - magnitude : magnitude);
  numeral.has_digit = at > first;
  if (pq_byte_at(text, at) == '.') {
    uint32_t end = pq_skip_digits(text, at + 1);
    numeral.has_digit = numeral.has_digit || end > at + 1;
    numeral.is_real = numeral.has_digit;
    at = end;
  }
  if (numeral.has_digit && (pq_byte_at(text, at) | 0x20) == 'e') {
    uint32_t exponent = pq_skip_sign(text, at + 1), end = pq_skip_digits(text, exponent);
    if (end > exponent) {
      numeral.is_real = true;
      at = end;
    }
  }
  numeral.end = pq_skip_spaces(text, at);
  return numeral;
}

/* Some versions of SQLite take a NUL for the end of the text, and then the number for a REAL. */
PQ_SHARED bool pq_numeral_is_integer(pq_cell text, pq_numeral numeral) {
  bool meets_nul = numeral.has_digit && numeral.end < text.size && text.bytes[numeral.end] == 0;
  return numeral.fits && !numeral.is_real && !meets_nul;
}

/* Numeric affinity, for a text. */
PQ_SHARED pq_cell pq_numeral_affinity(pq_cell text, pq_numeral numeral) {
  if (!numeral.has_digit || pq_byte_at(text, numeral.end) != 0) return text;
  return pq_numeral_is_integer(text, numeral) ? pq_cell_integer(numeral.integer)
                                              : pq_cell_fallback();
}

/* PQ_OP_TRUTH up to PQ_OP_AS_NUMERIC, and PQ_OP_ABS, of a text or a blob. */
PQ_SHARED pq_cell pq_convert_bytes(uint32_t op, pq_cell a) {
  pq_numeral numeral = pq_read_numeral(a);
  if (op == PQ_OP_AS_NUMERIC || op == PQ_OP_SUMMAND) {
    pq_cell converted = a.type == PQ_CELL_TEXT ? pq_numeral_affinity(a, numeral) : a;
    if (op == PQ_OP_AS_NUMERIC || !pq_cell_has_bytes(converted)) return converted;
  }
  if (!pq_numeral_is_integer(a, numeral)) return pq_cell_fallback();
  if (op == PQ_OP_TRUTH) return pq_cell_integer(numeral.integer != 0);
  if (op == PQ_OP_NUMBER || op == PQ_OP_WHOLE) return pq_cell_integer(numeral.integer);
  if (!pq_is_exact_as_real(numeral.integer)) return pq_cell_fallback();
  if (op == PQ_OP_ABS && numeral.is_negative) {
    return pq_cell_real(-(double)numeral.integer); /* abs('-0') is -0.0 */
  }
  return pq_cell_real((double)numeral.integer);
}

/* The same steps, of any value but NULL. */
PQ_SHARED pq_cell pq_convert_number(uint32_t op, pq_cell a) {
  if (pq_cell_has_bytes(a)) return pq_convert_bytes(op, a);
  if (op == PQ_OP_TRUTH) return pq_cell_integer(pq_number_as_real(a) != 0);
  if (op == PQ_OP_WHOLE && a.type == PQ_CELL_REAL) return pq_whole_real(pq_number_as_integer(a));
  if (op != PQ_OP_ABS) return a;
  if (a.type == PQ_CELL_REAL) return pq_cell_real(a.real < 0 ? -a.real : a.real);
  if (a.integer == INT64_MIN) return pq_cell_of(PQ_CELL_OVERFLOW, 0);
  return pq_cell_integer(a.integer < 0 ? -a.integer : a.integer);
}

PQ_SHARED void pq_write_digits(pq_text_writer *writer, uint64_t magnitude, bool is_negative) {
  const uint64_t group = 100000000, zeros = '0' * PQ_EACH_BYTE;
  uint32_t later_groups = magnitude >= group * group ? 2 : magnitude >= group;
  uint64_t upper = magnitude / group;
  uint64_t head = later_groups == 2 ? upper / group : later_groups == 1 ? upper : magnitude;
  uint64_t digits = pq_eight_digits((uint32_t)head);
  uint32_t skipped = head == 0 ? 7 : pq_first_mark(digits ^ zeros);
  if (is_negative) pq_write_bytes(writer, '-', 1);
  pq_write_bytes(writer, digits >> 8 * skipped, 8 - skipped);
  for (; later_groups > 0; later_groups--) {
    uint64_t part = (later_groups == 2 ? upper : magnitude) % group;
    pq_write_bytes(writer, pq_eight_digits((uint32_t)part), 8);
  }
}

PQ_SHARED pq_cell pq_digits_text(uint64_t magnitude, bool is_negative, pq_room *room) {
  uint32_t most_size = magnitude < 1000000 ? 7 : magnitude < UINT64_C(100000000000000) ? 15 : 21;
  pq_cell text;
  uint8_t *at = pq_room_take(room, most_size, &text);
  if (!at) return text;
  pq_text_writer writer = pq_write_at(at);
  pq_write_digits(&writer, magnitude, is_negative);
  pq_write_end(&writer);
  text.size = pq_written_size(&writer, at);
  return text;
}

/* Text affinity. */
PQ_SHARED pq_cell pq_as_text(pq_cell a, pq_room *room) {
  if (a.type != PQ_CELL_INTEGER) return a.type == PQ_CELL_REAL ? pq_cell_fallback() : a;
  return pq_digits_text(a.integer < 0 ? 0 - (uint64_t)a.integer : (uint64_t)a.integer,
                        a.integer < 0, room);
}

#endif
