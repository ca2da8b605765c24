/* A SQL value as a value of one Arrow type. No conversion changes a value: one that the type cannot
 * hold exactly does not fit. */
#ifndef PQ_EXPR_ARROW_VALUES_H
#define PQ_EXPR_ARROW_VALUES_H

#include "expr/column.h"
#include "expr/dates.h"
#include "expr/number_text.h"

typedef enum pq_arrow_kind {
  PQ_ARROW_NULL,
  PQ_ARROW_BOOLEAN,
  PQ_ARROW_INT64,
  PQ_ARROW_UINT64,
  PQ_ARROW_FLOAT64,
  PQ_ARROW_DECIMAL128,
  PQ_ARROW_DECIMAL256,
  PQ_ARROW_DATE,
  PQ_ARROW_TIMESTAMP,
  PQ_ARROW_TIME,
  PQ_ARROW_STRING,
  PQ_ARROW_BINARY,
} pq_arrow_kind;

enum { PQ_DECIMAL128_DIGITS = 38, PQ_DECIMAL256_DIGITS = 76 };

/* A REAL tells decimals of up to so many digits apart. */
enum { PQ_DECIMAL_REAL_DIGITS = 15 };

typedef struct pq_arrow_type {
  uint8_t kind;
  uint8_t takes; /* a PQ_TYPE_BIT for each type that may fit. An INTEGER time counts its ticks */
  uint8_t scale; /* of a decimal */
  uint8_t tick;  /* of a date, a timestamp or a time */
} pq_arrow_type;

/* A value of fixed width, from its lowest word up. A narrower one is the first bytes. */
typedef struct pq_arrow_value {
  uint64_t words[4];
} pq_arrow_value;

PQ_SHARED bool pq_arrow_has_bytes(pq_arrow_type type) { return type.kind >= PQ_ARROW_STRING; }

/* The bytes of a value or of an offset; 0 for a bit, or for nothing. */
PQ_SHARED uint32_t pq_arrow_width(pq_arrow_type type) {
  if (type.kind <= PQ_ARROW_BOOLEAN) return 0;
  if (type.kind == PQ_ARROW_DATE || pq_arrow_has_bytes(type)) return 4;
  return type.kind == PQ_ARROW_DECIMAL256 ? 32 : type.kind == PQ_ARROW_DECIMAL128 ? 16 : 8;
}

/* ---- Numbers */

PQ_SHARED void pq_arrow_append_digit(pq_arrow_value *value, uint64_t digit) {
  for (uint32_t i = 0; i < 4; i++) {
    uint64_t low = (value->words[i] & UINT32_MAX) * 10 + digit;
    uint64_t high = (value->words[i] >> 32) * 10 + (low >> 32);
    value->words[i] = high << 32 | (low & UINT32_MAX);
    digit = high >> 32;
  }
}

PQ_SHARED void pq_arrow_negate(pq_arrow_value *value) {
  uint64_t carry = 1;
  for (uint32_t i = 0; i < 4; i++) {
    value->words[i] = ~value->words[i] + carry;
    carry &= value->words[i] == 0;
  }
}

/* The number that a text spells, times ten to the scale. */
PQ_SHARED bool pq_arrow_of_digits(pq_cell text, uint32_t scale, uint32_t most_digits,
                                  pq_arrow_value *out) {
  pq_parsed_number number;
  if (!pq_parse_number(text.bytes, text.size, &number)) return false;
  int64_t count = number.count > 0 ? number.exponent + scale : 0;
  if (count < number.count || count > most_digits) return false;
  for (uint32_t i = 0; i < count; i++)
    pq_arrow_append_digit(out, i < number.count ? pq_number_digit(&number, i) - (uint32_t)'0' : 0);
  if (number.is_negative) pq_arrow_negate(out);
  return true;
}

/* A number fits if it is the nearest REAL to a decimal that is short enough to be the only one. */
PQ_SHARED bool pq_arrow_unscale(double real, uint32_t scale, int64_t *out) {
  double unit = 1;
  for (uint32_t i = 0; i < scale; i++) unit *= 10;
  double scaled = real * unit;
  if (scale > PQ_DECIMAL_REAL_DIGITS || scaled <= -1e15 || scaled >= 1e15) return false;
  *out = (int64_t)(scaled < 0 ? scaled - 0.5 : scaled + 0.5);
  return (double)*out / unit == real;
}

PQ_SHARED bool pq_arrow_of_decimal(pq_arrow_type type, pq_cell cell, pq_arrow_value *out) {
  uint32_t most = type.kind == PQ_ARROW_DECIMAL128 ? PQ_DECIMAL128_DIGITS : PQ_DECIMAL256_DIGITS;
  if (cell.type == PQ_CELL_TEXT) return pq_arrow_of_digits(cell, type.scale, most, out);
  int64_t unscaled = cell.integer;
  if ((cell.type == PQ_CELL_REAL || type.scale > 0) &&
      !pq_arrow_unscale(pq_number_as_real(cell), type.scale, &unscaled)) {
    return false;
  }
  out->words[0] = (uint64_t)unscaled;
  out->words[1] = out->words[2] = out->words[3] = unscaled < 0 ? UINT64_MAX : 0;
  return true;
}

/* ---- Times */

PQ_SHARED bool pq_arrow_count_ticks(const pq_parsed_time *time, uint32_t tick, int64_t *out) {
  *out = time->days;
  if (tick == PQ_TICK_DAYS) return !time->has_clock;
  int64_t per_second = pq_ticks_in_second(tick), seconds = 0;
  uint32_t tick_nanos = PQ_SECOND_NANOS / (uint32_t)per_second;
  /* Before 1970 it counts back from the next second, so that the least count can be reached. */
  int64_t early = time->days < 0;
  return time->nanos % tick_nanos == 0 && pq_product_fits(time->days, PQ_DAY_SECONDS, &seconds) &&
         pq_calculate_integers(PQ_OP_ADD, seconds, time->second + early, &seconds) &&
         pq_product_fits(seconds, per_second, out) &&
         pq_calculate_integers(PQ_OP_ADD, *out, time->nanos / tick_nanos - early * per_second, out);
}

/* A text with an offset from UTC names another time than its digits do, so it does not fit. */
PQ_SHARED bool pq_arrow_has_offset(pq_cell text) {
  enum { LONGEST = 6 };
  for (uint32_t i = text.size > LONGEST ? text.size - LONGEST : 1; i < text.size; i++) {
    if (text.bytes[i] == '+' || text.bytes[i] == '-') return true;
  }
  return text.bytes[text.size - 1] - (uint32_t)'0' > 9;
}

PQ_SHARED bool pq_arrow_of_time(pq_arrow_type type, pq_cell cell, pq_arrow_value *out) {
  int64_t ticks = cell.integer;
  pq_parsed_time time;
  if (cell.type == PQ_CELL_TEXT && (!pq_parse_time(cell.bytes, cell.size, &time) ||
                                    time.has_date == (type.kind == PQ_ARROW_TIME) ||
                                    (time.has_clock && pq_arrow_has_offset(cell)) ||
                                    !pq_arrow_count_ticks(&time, type.tick, &ticks))) {
    return false;
  }
  out->words[0] = (uint64_t)ticks;
  return type.kind != PQ_ARROW_DATE || ticks == (int32_t)ticks;
}

/* ---- Any value */

/* Whether the cell fits. *out is zeros for NULL and for a string, whose bytes stay as they are. */
PQ_SHARED bool pq_arrow_convert(pq_arrow_type type, pq_cell cell, pq_arrow_value *out) {
  enum { UINT64_DIGITS = 20 };
  out->words[0] = out->words[1] = out->words[2] = out->words[3] = 0;
  if (cell.type == PQ_CELL_NULL) return true;
  if (!(type.takes & PQ_TYPE_BIT(cell.type))) return false;
  switch (type.kind) {
    case PQ_ARROW_BOOLEAN:
      out->words[0] = (uint64_t)cell.integer;
      return out->words[0] <= 1;
    case PQ_ARROW_INT64:
      cell = pq_cell_whole(cell);
      out->words[0] = (uint64_t)cell.integer;
      return cell.type == PQ_CELL_INTEGER;
    case PQ_ARROW_UINT64:
      if (cell.type == PQ_CELL_TEXT)
        return pq_arrow_of_digits(cell, 0, UINT64_DIGITS, out) && out->words[1] == 0;
      out->words[0] = (uint64_t)cell.integer;
      return cell.integer >= 0;
    case PQ_ARROW_FLOAT64: {
      pq_cell real = pq_cell_real(pq_number_as_real(cell));
      out->words[0] = (uint64_t)real.integer;
      return cell.type == PQ_CELL_REAL || pq_compare_mixed(cell.integer, real.real) == 0;
    }
    case PQ_ARROW_DECIMAL128:
    case PQ_ARROW_DECIMAL256:
      return pq_arrow_of_decimal(type, cell, out);
    case PQ_ARROW_DATE:
    case PQ_ARROW_TIMESTAMP:
    case PQ_ARROW_TIME:
      return pq_arrow_of_time(type, cell, out);
    default:
      return true;
  }
}

/* Put a value that has a width in its row of a buffer. */
PQ_SHARED void pq_arrow_store(uint8_t *values, size_t row, uint32_t width,
                              const pq_arrow_value *value) {
  if (width == 4) ((uint32_t *)(void *)values)[row] = (uint32_t)value->words[0];
  for (uint32_t i = 0; i < 4; i++) {
    if (i < width / 8) ((uint64_t *)(void *)values)[row * (width / 8) + i] = value->words[i];
  }
}

#endif
