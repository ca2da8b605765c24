/* One cell of an array as a SQL value. This runs on the cursor's thread, and never allocates. */
#include "value/value.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "value/calendar.h"
#include "value/convert.h"
#include "value/decimal.h"
#include "value/digits.h"
#include "value/fixed.h"

static_assert((int)PQ_VALUE_TEXT_SIZE >= PQ_DECIMAL_TEXT_SIZE, "a decimal is the longest text");
static_assert(PQ_DECIMAL_TEXT_SIZE >= PQ_MAX_DECIMAL_SCALE + 3, "room for -0. and the fraction");

static pq_status give_integer(pq_value *out, int64_t integer) {
  out->type = PQ_VALUE_INTEGER;
  out->integer = integer;
  return PQ_OK;
}

static pq_status give_real(pq_value *out, double real) {
  out->type = isnan(real) ? PQ_VALUE_NULL : PQ_VALUE_REAL;
  out->real = real;
  return PQ_OK;
}

static pq_status give_bytes(pq_value *out, pq_value_type type, const uint8_t *bytes, size_t size) {
  out->type = type;
  out->bytes = bytes;
  out->size = size;
  return PQ_OK;
}

/* What has been written to out->text, up to `end`. */
static pq_status give_text(pq_value *out, const char *end) {
  return give_bytes(out, PQ_VALUE_TEXT, (const uint8_t *)out->text, (size_t)(end - out->text));
}

static int32_t load_int32(const uint8_t *cell) {
  int32_t number = 0;
  memcpy(&number, cell, sizeof number);
  return number;
}

static int64_t load_int64(const uint8_t *cell) {
  int64_t number = 0;
  memcpy(&number, cell, sizeof number);
  return number;
}

static int64_t load_integer(const pq_rule *rule, const uint8_t *cell) {
  return rule->physical == PQ_INT32 ? load_int32(cell) : load_int64(cell);
}

static double load_real(const pq_rule *rule, const uint8_t *cell) {
  float narrow = 0;
  double wide = 0;
  if (rule->physical == PQ_FLOAT) {
    memcpy(&narrow, cell, sizeof narrow);
    return narrow;
  }
  memcpy(&wide, cell, sizeof wide);
  return wide;
}

static pq_status decimal_as_real(const pq_rule *rule, const pq_decimal *decimal, uint32_t scale,
                                 pq_value *out, pq_error *error) {
  double real = pq_decimal_to_real(decimal, scale);
  if (fabs(real) >= PQ_LARGE_AMOUNT && rule->mapping.decimals == PQ_DECIMALS_AUTO) {
    give_text(out, pq_put_decimal(out->text, decimal, scale));
    if (!rule->type) return PQ_OK;
    pq_status status = pq_check_real_amount(out->text, out->size, error);
    if (status != PQ_OK) return status;
  }
  if (!isinf(real)) return give_real(out, real);
  return pq_fail(error, PQ_TOO_BIG, "a decimal is too large for a REAL: use decimals=text");
}

/* A whole decimal that does not fit an INTEGER can be given as text only if it is positive, since
 * text sorts after all numbers. */
static pq_status decimal_as_integer(const pq_rule *rule, const pq_decimal *decimal, pq_value *out,
                                    pq_error *error) {
  int64_t integer = 0;
  if (pq_decimal_to_integer(decimal, &integer)) return give_integer(out, integer);
  give_text(out, pq_put_decimal(out->text, decimal, 0));
  if (!rule->type || (!decimal->negative && pq_type_is_mixed(rule->type))) return PQ_OK;
  return pq_refuse_wide_integer(out->text, out->size, error);
}

static pq_status read_decimal(const pq_rule *rule, const uint8_t *cell, size_t size, pq_value *out,
                              pq_error *error) {
  pq_decimal decimal;
  if (rule->physical == PQ_INT32 || rule->physical == PQ_INT64) {
    pq_decimal_from_integer(load_integer(rule, cell), &decimal);
  } else if (!pq_decimal_from_bytes(cell, size, &decimal)) {
    return pq_fail(error, PQ_TOO_BIG, "a decimal is too long: the limit is 1000 digits");
  }
  uint32_t scale =
      rule->mapping.decimals == PQ_DECIMALS_UNSCALED ? 0 : (uint32_t)rule->logical.scale;
  if (rule->is_digits) return give_text(out, pq_put_decimal(out->text, &decimal, scale));
  return scale > 0 ? decimal_as_real(rule, &decimal, scale, out, error)
                   : decimal_as_integer(rule, &decimal, out, error);
}

/* False for a 96-bit count whose seconds need more than 64 bits. */
static bool load_moment(const pq_rule *rule, const uint8_t *cell, pq_moment *out) {
  if (rule->physical == PQ_FIXED_LEN_BYTE_ARRAY)
    return pq_moment_from_wide(cell, rule->logical.unit, out);
  *out = rule->kind == PQ_RULE_DATE ? pq_moment_from_days(load_int32(cell))
         : rule->kind == PQ_RULE_INT96
             ? pq_moment_from_int96(cell)
             : pq_moment_from_count(load_integer(rule, cell), rule->logical.unit);
  return true;
}

static char *put_moment(char *out, const pq_rule *rule, const uint8_t *cell, pq_moment moment) {
  if (rule->kind == PQ_RULE_DATE) return pq_put_date(out, load_int32(cell));
  return rule->kind == PQ_RULE_TIME ? pq_put_time(out, moment)
                                    : pq_put_timestamp(out, moment, rule->fraction_digits);
}

static pq_status read_moment(const pq_rule *rule, const uint8_t *cell, pq_value *out,
                             pq_error *error) {
  static const char *const units[] = {"seconds", "millis", "micros", "nanos"};
  pq_moment moment;
  if (!load_moment(rule, cell, &moment))
    return pq_fail(error, PQ_TOO_BIG, "a timestamp is more than 2^63 seconds from 1970");
  if (!rule->mapping.times_as_integers)
    return give_text(out, put_moment(out->text, rule, cell, moment));

  int64_t count = 0;
  if (pq_moment_count(moment, rule->mapping.time_unit, &count)) return give_integer(out, count);
  *put_moment(out->text, rule, cell, moment) = '\0';
  return pq_fail(error, PQ_TOO_BIG,
                 "%s overflows a 64-bit integer with times=%s: use a coarser unit", out->text,
                 units[rule->mapping.time_unit]);
}

static pq_status read_converted(const pq_rule *rule, const pq_array *array, size_t slot,
                                pq_value *out, pq_error *error) {
  pq_rule own = {rule->source.kind, rule->physical, rule->width,
                 rule->logical,     rule->mapping,  .is_digits = true};
  own.mapping.decimals = PQ_DECIMALS_TEXT;
  pq_value stored;
  pq_status status = pq_value_read(&own, array, slot, &stored, error);
  return status == PQ_OK ? pq_value_convert(rule, &stored, out, error) : status;
}

pq_status pq_value_read(const pq_rule *rule, const pq_array *array, size_t slot, pq_value *out,
                        pq_error *error) {
  assert(rule->kind != PQ_RULE_NESTED);
  out->type = PQ_VALUE_NULL;
  if (rule->kind == PQ_RULE_NULL || !pq_bit_is_set(array->validity, slot)) return PQ_OK;

  uint32_t size = rule->width;
  const uint8_t *cell = rule->physical == PQ_BYTE_ARRAY ? pq_array_string(array, slot, &size)
                                                        : array->values + slot * size;
  switch (rule->kind) {
    case PQ_RULE_BOOLEAN:
      return give_integer(out, cell[0] != 0);
    case PQ_RULE_INT32:
      return give_integer(out, load_int32(cell));
    case PQ_RULE_INT64:
      return give_integer(out, load_int64(cell));
    case PQ_RULE_UINT32:
      return give_integer(out, (uint32_t)load_int32(cell) & pq_rule_mask(rule));
    case PQ_RULE_UINT64: {
      int64_t bits = load_int64(cell);
      if (bits >= 0) return give_integer(out, bits);
      return give_text(out, pq_put_unsigned(out->text, (uint64_t)bits));
    }
    case PQ_RULE_FLOAT16:
      return give_real(out, pq_float16_to_real(cell));
    case PQ_RULE_FLOAT:
    case PQ_RULE_DOUBLE:
      return give_real(out, load_real(rule, cell));
    case PQ_RULE_TEXT:
    case PQ_RULE_FIXED_TEXT:
      return give_bytes(out, PQ_VALUE_TEXT, cell, size);
    case PQ_RULE_BLOB:
    case PQ_RULE_FIXED_BLOB:
      return give_bytes(out, PQ_VALUE_BLOB, cell, size);
    case PQ_RULE_DECIMAL:
      return read_decimal(rule, cell, size, out, error);
    case PQ_RULE_UUID:
      return give_text(out, pq_put_uuid(out->text, cell));
    case PQ_RULE_INTERVAL:
      return give_text(out, pq_put_interval(out->text, cell));
    case PQ_RULE_DATE:
    case PQ_RULE_TIME:
    case PQ_RULE_TIMESTAMP:
    case PQ_RULE_INT96:
      return read_moment(rule, cell, out, error);
    case PQ_RULE_CONVERTED:
      return read_converted(rule, array, slot, out, error);
    case PQ_RULE_NULL:
    case PQ_RULE_CELLS:
    case PQ_RULE_NESTED:
      break;
  }
  return PQ_OK;
}
