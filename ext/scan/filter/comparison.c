#include "scan/filter/comparison.h"

#include <math.h>

#include "value/collate.h"
#include "value/convert.h"
#include "value/real.h"

bool pq_number_is_short(const pq_literal *value) {
  if (value->type != PQ_VALUE_REAL || !isfinite(value->real)) return value->type != PQ_VALUE_REAL;
  char text[PQ_REAL_TEXT_SIZE];
  pq_parsed_number number;
  uint32_t size = (uint32_t)(pq_put_real(text, value->real) - text);
  return pq_parse_number((const uint8_t *)text, size, &number) && number.count <= PQ_REAL_DIGITS;
}

bool pq_comparison_needs_check(const pq_type *type) {
  return type->kind == PQ_TYPE_BOOLEAN || pq_type_collation(type) == PQ_COLLATION_NUMBER;
}

static pq_status check_boolean(const pq_type *type, const char *name, const pq_literal *value,
                               pq_error *error) {
  pq_value truth;
  if (value->type != PQ_VALUE_TEXT || pq_spelling_of(value->bytes, value->size) ||
      !pq_value_from_text(type, value->bytes, value->size, &truth)) {
    return PQ_OK;
  }
  return pq_fail(error, PQ_INVALID,
                 "column \"%s\" is a boolean, which never equals the text '%.*s': write %s, "
                 "without quotes",
                 name, (int)value->size, (const char *)value->bytes,
                 truth.integer ? "TRUE" : "FALSE");
}

/* A REAL has lost digits of the number that was written, if that had more than it keeps. */
static pq_status check_real(const pq_type *type, const char *name, const pq_literal *value,
                            bool is_equality, bool is_typed, pq_error *error) {
  double real = value->real;
  char text[PQ_REAL_TEXT_SIZE] = "Inf";
  if (isfinite(real)) *pq_put_real(text, real) = '\0';
  bool is_refused = pq_type_is_mixed(type)
                        ? real >= 0x1p63 || (is_equality && real <= -0x1p63)
                        : isfinite(real) && fabs(real) >= PQ_LARGE_AMOUNT &&
                              (is_equality || (is_typed && !pq_number_is_short(value)));
  if (!is_refused) return PQ_OK;
  return pq_fail(error, PQ_INVALID,
                 "column \"%s\" has exact digits, but is compared with the REAL %s, which keeps "
                 "only 15: put the number in single quotes",
                 name, text);
}

/* A mixed column has no affinity, so SQLite takes any text to be above all its INTEGERs. */
static pq_status check_quoted(const char *name, const pq_literal *value, pq_error *error) {
  static const uint8_t least_text[] = "9223372036854775808";
  pq_parsed_number number;
  if (!pq_parse_number(value->bytes, (uint32_t)value->size, &number) ||
      pq_collate(PQ_COLLATION_NUMBER, value->bytes, (uint32_t)value->size, least_text,
                 sizeof least_text - 1) >= 0) {
    return PQ_OK;
  }
  char brief[PQ_BRIEF_SIZE];
  return pq_fail(error, PQ_INVALID,
                 "column \"%s\" has numbers below 2^63 as INTEGERs, but is compared with the text "
                 "%s: give it as a number, and quote only those from 2^63 on",
                 name, pq_quote_briefly(value->bytes, value->size, brief));
}

pq_status pq_comparison_check(const pq_type *type, const char *name, const pq_literal *value,
                              bool is_equality, bool is_typed, pq_error *error) {
  if (!pq_comparison_needs_check(type)) return PQ_OK;
  if (type->kind == PQ_TYPE_BOOLEAN) return check_boolean(type, name, value, error);
  if (value->type == PQ_VALUE_REAL)
    return check_real(type, name, value, is_equality, is_typed, error);
  return value->type == PQ_VALUE_TEXT && pq_type_is_mixed(type) ? check_quoted(name, value, error)
                                                                : PQ_OK;
}
