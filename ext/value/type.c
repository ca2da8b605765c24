#include "value/type.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

enum { INT32_DIGITS = 10, INT64_DIGITS = 19, UINT64_DIGITS = 20, ANY_DIGITS = 1000 };

static int32_t digits_of_unit(pq_time_unit unit) { return 3 * (int32_t)unit; }

static pq_type type_of_count(pq_time_unit unit, bool is_since_1970) {
  return (pq_type){.kind = PQ_TYPE_INTEGER,
                   .scale = digits_of_unit(unit),
                   .whole_digits = INT64_DIGITS,
                   .has_unit = true,
                   .is_since_1970 = is_since_1970};
}

static bool is_moment(const pq_rule *rule) {
  pq_logical_kind kind = rule->logical.kind;
  return kind == PQ_LOGICAL_DATE || kind == PQ_LOGICAL_TIME || kind == PQ_LOGICAL_TIMESTAMP ||
         rule->kind == PQ_RULE_INT96;
}

static pq_type type_of_leaf(const pq_rule *rule) {
  static const pq_type by_kind[] = {
      [PQ_RULE_BOOLEAN] = {.kind = PQ_TYPE_BOOLEAN, .whole_digits = 1},
      [PQ_RULE_INT32] = {.kind = PQ_TYPE_INTEGER, .whole_digits = INT32_DIGITS},
      [PQ_RULE_UINT32] = {.kind = PQ_TYPE_INTEGER, .whole_digits = INT32_DIGITS},
      [PQ_RULE_INT64] = {.kind = PQ_TYPE_INTEGER, .whole_digits = INT64_DIGITS},
      [PQ_RULE_UINT64] = {.kind = PQ_TYPE_INTEGER, .whole_digits = UINT64_DIGITS},
      [PQ_RULE_FLOAT16] = {.kind = PQ_TYPE_REAL},
      [PQ_RULE_FLOAT] = {.kind = PQ_TYPE_REAL},
      [PQ_RULE_DOUBLE] = {.kind = PQ_TYPE_REAL},
      [PQ_RULE_TEXT] = {.kind = PQ_TYPE_TEXT},
      [PQ_RULE_FIXED_TEXT] = {.kind = PQ_TYPE_TEXT},
      [PQ_RULE_UUID] = {.kind = PQ_TYPE_TEXT},
      [PQ_RULE_INTERVAL] = {.kind = PQ_TYPE_TEXT},
      [PQ_RULE_BLOB] = {.kind = PQ_TYPE_BLOB},
      [PQ_RULE_FIXED_BLOB] = {.kind = PQ_TYPE_BLOB},
      [PQ_RULE_DATE] = {.kind = PQ_TYPE_DATE},
      [PQ_RULE_TIME] = {.kind = PQ_TYPE_TIME},
      [PQ_RULE_TIMESTAMP] = {.kind = PQ_TYPE_TIMESTAMP},
      [PQ_RULE_INT96] = {.kind = PQ_TYPE_TIMESTAMP, .scale = 9},
      [PQ_RULE_NULL] = {.kind = PQ_TYPE_NULL}};
  const pq_logical *logical = &rule->logical;
  if (logical->kind == PQ_LOGICAL_DECIMAL) {
    int32_t precision = logical->precision >= 1 ? logical->precision : ANY_DIGITS;
    return (pq_type){.kind = PQ_TYPE_DECIMAL,
                     .scale = logical->scale,
                     .whole_digits = precision - logical->scale};
  }
  if (is_moment(rule) && rule->mapping.times_as_integers)
    return type_of_count(rule->mapping.time_unit, false);
  if (rule->stated.is_stated) return type_of_count(rule->stated.unit, rule->stated.is_since_1970);
  pq_type type = by_kind[rule->kind];
  if (rule->kind == PQ_RULE_TIMESTAMP) type.scale = digits_of_unit(logical->unit);
  type.is_utc = rule->kind == PQ_RULE_TIMESTAMP && logical->is_utc;
  return type;
}

pq_type pq_type_of(const pq_rule *rule) {
  pq_type type =
      rule->kind == PQ_RULE_NESTED ? (pq_type){.kind = PQ_TYPE_TEXT} : type_of_leaf(rule);
  type.decimals = rule->mapping.decimals;
  return type;
}

/* The result is kept finite, so that a bound that was divided by it can be multiplied back. */
static double power_of_ten(int32_t scale) { return scale ? pow(10, PQ_MIN(scale, 250)) : 1; }

void pq_type_observe(pq_type *type, pq_value *value) {
  if (value->type == PQ_VALUE_NULL) return;
  if (type->kind == PQ_TYPE_TIMESTAMP) {
    type->has_fraction |= memchr(value->bytes, '.', value->size) != NULL;
    return;
  }
  double number = (double)value->integer;
  if (value->type == PQ_VALUE_TEXT) { /* it needs over 64 bits, which rounding must not hide */
    value->text[value->size] = '\0';
    number = strtod(value->text, NULL) * (1 + DBL_EPSILON);
  }
  number /= power_of_ten(type->scale);
  if (number < type->least) type->least = number;
  if (number > type->most) type->most = number;
}

/* ---- Widening: the type that holds the values of two others */

static bool is_dated(const pq_type *type) {
  return type->kind == PQ_TYPE_DATE || type->kind == PQ_TYPE_TIMESTAMP || type->is_since_1970;
}

static pq_type_kind common_kind(const pq_type *a, const pq_type *b) {
  if (a->kind == b->kind || b->kind == PQ_TYPE_NULL) return a->kind;
  if (a->kind == PQ_TYPE_NULL) return b->kind;
  if (pq_type_is_number(a) && pq_type_is_number(b)) return PQ_MAX(a->kind, b->kind);
  return is_dated(a) && is_dated(b) ? PQ_TYPE_TIMESTAMP : PQ_TYPE_TEXT;
}

static double magnitude(const pq_type *type) { return fmax(-type->least, type->most); }

/* Whether a REAL would round some of the exact numbers that have been seen. */
static bool passes_real(const pq_type *type) {
  bool has_cents = type->scale > 0 && !type->has_unit;
  return has_cents ? magnitude(type) >= PQ_LARGE_AMOUNT : magnitude(type) >= 0x1p53;
}

void pq_type_widen(pq_type *type, const pq_type *other) {
  pq_type_kind kind = common_kind(type, other);
  bool may_count = kind == PQ_TYPE_INTEGER || kind == PQ_TYPE_TIMESTAMP;
  type->scale = PQ_MAX(type->has_unit && !may_count ? 0 : type->scale,
                       other->has_unit && !may_count ? 0 : other->scale);
  type->has_unit = kind == PQ_TYPE_INTEGER && (type->has_unit || other->has_unit);
  type->is_since_1970 = type->has_unit && (type->is_since_1970 || other->is_since_1970);
  type->is_utc = (type->is_utc || type->kind == PQ_TYPE_NULL) &&
                 (other->is_utc || other->kind == PQ_TYPE_NULL) && kind == PQ_TYPE_TIMESTAMP;
  type->whole_digits = PQ_MAX(type->whole_digits, other->whole_digits);
  type->least = fmin(type->least, other->least);
  type->most = fmax(type->most, other->most);
  type->has_fraction |= other->has_fraction;
  type->kind = kind == PQ_TYPE_REAL && passes_real(type) ? PQ_TYPE_NUMERAL : kind;
}

/* ---- How SQLite sees a column */

bool pq_type_is_digits(const pq_type *type) {
  if (type->kind != PQ_TYPE_DECIMAL) return type->kind == PQ_TYPE_NUMERAL;
  if (type->decimals == PQ_DECIMALS_TEXT) return true;
  if (pq_type_is_whole(type)) return type->least * power_of_ten(type->scale) < -0x1p63;
  return type->decimals == PQ_DECIMALS_AUTO && passes_real(type);
}

bool pq_type_is_mixed(const pq_type *type) {
  if (type->kind == PQ_TYPE_INTEGER) return type->whole_digits > INT64_DIGITS;
  return type->kind == PQ_TYPE_DECIMAL && pq_type_is_whole(type) && !pq_type_is_digits(type) &&
         type->whole_digits + type->scale >= INT64_DIGITS;
}

/* A mixed column is declared with no type, since a copy of it with INTEGER affinity would round its
 * digits. */
const char *pq_type_declared(const pq_type *type) {
  static const char *const names[] = {
      [PQ_TYPE_NULL] = "",          [PQ_TYPE_BOOLEAN] = "BOOLEAN", [PQ_TYPE_INTEGER] = "INTEGER",
      [PQ_TYPE_DECIMAL] = "REAL",   [PQ_TYPE_REAL] = "REAL",       [PQ_TYPE_DATE] = "TEXT",
      [PQ_TYPE_TIMESTAMP] = "TEXT", [PQ_TYPE_TIME] = "TEXT",       [PQ_TYPE_BLOB] = "BLOB",
      [PQ_TYPE_TEXT] = "TEXT"};
  if (pq_type_is_mixed(type)) return "";
  if (pq_type_is_digits(type)) return "TEXT";
  return type->kind == PQ_TYPE_DECIMAL && pq_type_is_whole(type) ? "INTEGER" : names[type->kind];
}

pq_collation pq_type_collation(const pq_type *type) {
  if (type->kind == PQ_TYPE_DATE || type->kind == PQ_TYPE_TIMESTAMP) return PQ_COLLATION_TIMESTAMP;
  if (type->kind == PQ_TYPE_TIME) return PQ_COLLATION_TIME;
  return pq_type_is_digits(type) || pq_type_is_mixed(type) ? PQ_COLLATION_NUMBER
                                                           : PQ_COLLATION_BINARY;
}

/* ---- From a file's own type to the column's */

static bool is_real(const pq_type *type) {
  return type->kind == PQ_TYPE_REAL ||
         (type->kind == PQ_TYPE_DECIMAL && !pq_type_is_whole(type) && !pq_type_is_digits(type));
}

static bool is_integer(const pq_type *type) {
  return type->kind == PQ_TYPE_BOOLEAN || type->kind == PQ_TYPE_INTEGER ||
         (type->kind == PQ_TYPE_DECIMAL && pq_type_is_whole(type) && !pq_type_is_digits(type));
}

/* Whether the file's numbers are the column's as they are. */
static bool has_same_numbers(const pq_type *own, const pq_type *type) {
  if (type->kind == PQ_TYPE_BOOLEAN || type->kind == PQ_TYPE_NUMERAL)
    return own->kind == type->kind;
  if (own->kind == PQ_TYPE_DECIMAL && type->kind == own->kind && type->scale == own->scale)
    return true;
  if (is_real(type)) return is_real(own);
  bool has_same_scale = own->scale == type->scale && own->has_unit == type->has_unit;
  bool lacks_unit = own->has_unit != type->has_unit && own->kind != PQ_TYPE_DECIMAL &&
                    type->kind != PQ_TYPE_DECIMAL;
  return is_integer(own) && is_integer(type) && (has_same_scale || lacks_unit) &&
         (pq_type_is_mixed(type) || !pq_type_is_mixed(own));
}

static bool is_bytes(const pq_type *type) {
  return type->kind == PQ_TYPE_TEXT || type->kind == PQ_TYPE_BLOB;
}

static bool needs_conversion(const pq_type *own, const pq_type *type) {
  if (own->kind == PQ_TYPE_NULL) return false;
  if (pq_type_is_number(own) && pq_type_is_number(type)) return !has_same_numbers(own, type);
  return own->kind != type->kind ||
         (own->kind == PQ_TYPE_TIMESTAMP && type->has_fraction && own->scale > type->scale);
}

static bool converts_all(const pq_type *own, const pq_type *type) {
  if (own->kind == PQ_TYPE_DATE) return type->kind == PQ_TYPE_TIMESTAMP;
  if (!pq_type_is_number(own) || !pq_type_is_number(type) || type->kind == PQ_TYPE_BOOLEAN)
    return false;
  return is_real(type) || (own->kind != PQ_TYPE_REAL && own->scale <= type->scale);
}

void pq_rule_fit(pq_rule *rule, const pq_type *type) {
  if (rule->stated.is_since_1970 && !pq_type_is_number(type)) {
    rule->kind = PQ_RULE_TIMESTAMP;
    rule->logical = (pq_logical){.kind = PQ_LOGICAL_TIMESTAMP, .unit = rule->stated.unit};
    rule->stated = (pq_unit){0};
    rule->mapping.times_as_integers = false;
  }
  pq_type own = pq_type_of(rule);
  bool is_decimal = own.kind == PQ_TYPE_DECIMAL;
  rule->type = type;
  rule->is_digits = pq_type_is_digits(type);
  if (type->kind == PQ_TYPE_TIMESTAMP && type->has_fraction)
    rule->fraction_digits = (uint8_t)type->scale;

  if (is_bytes(&own) && is_bytes(type) && rule->physical == PQ_BYTE_ARRAY) {
    rule->kind = type->kind == PQ_TYPE_TEXT ? PQ_RULE_TEXT : PQ_RULE_BLOB;
  } else if (needs_conversion(&own, type)) {
    rule->source =
        (pq_rule_source){.kind = is_decimal ? PQ_RULE_DECIMAL : rule->kind,
                         .scale = !type->has_unit ? 0
                                  : own.has_unit  ? own.scale
                                                  : type->scale,
                         .is_text = is_bytes(&own),
                         .keeps_order = pq_type_is_number(&own) ? pq_type_is_number(type)
                                                                : is_dated(&own) && is_dated(type),
                         .is_total = converts_all(&own, type)};
    rule->kind = PQ_RULE_CONVERTED;
  } else if (is_decimal && rule->is_digits) {
    rule->kind = PQ_RULE_DECIMAL;
  }
}

/* Compared as bytes, the digits of numbers are not in order, and nor is a date or time whose first
 * field has a sign or an extra digit. Large numbers may fail to become a REAL while still larger
 * ones do not. */
bool pq_rule_keeps_order(const pq_rule *rule, pq_collation collation, const pq_value *value) {
  bool is_converted = rule->kind == PQ_RULE_CONVERTED;
  if (value->type == PQ_VALUE_NULL || (is_converted && !rule->source.keeps_order)) return false;
  if (value->type == PQ_VALUE_REAL && (is_converted || rule->kind == PQ_RULE_DECIMAL) &&
      rule->mapping.decimals != PQ_DECIMALS_REAL) {
    double most = pq_rule_stored_kind(rule) == PQ_RULE_DECIMAL ? PQ_LARGE_AMOUNT : 0x1p53;
    return fabs(value->real) < most;
  }
  if (value->type != PQ_VALUE_TEXT) return value->type != PQ_VALUE_BLOB;
  pq_collation own = pq_type_collation(rule->type);
  if (own == PQ_COLLATION_BINARY || collation == own) return own != PQ_COLLATION_BINARY;
  if (collation != PQ_COLLATION_BINARY || own == PQ_COLLATION_NUMBER) return false;
  return value->bytes[0] != '-' &&
         (own == PQ_COLLATION_TIME ? value->bytes[2] == ':' : value->bytes[4] == '-');
}
