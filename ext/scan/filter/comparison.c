#include "scan/filter/comparison.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "value/collate.h"
#include "value/convert.h"
#include "value/real.h"

#define ADVICE "put the number in single quotes, or compare CAST(\"%s\" AS REAL) with it"

static const uint8_t TWO_TO_63[] = "9223372036854775808";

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

static char *put_real(char *out, double real) {
  return isfinite(real) ? pq_put_real(out, real) : stpcpy(out, real < 0 ? "-Inf" : "Inf");
}

/* Whether SQLite drops digits of a large REAL, in reading it or in writing it as text. */
static bool loses_digits(const pq_comparison *comparison) {
  const pq_parsed_number *written = comparison->written;
  return fabs(comparison->value.real) >= PQ_LARGE_AMOUNT &&
         (!pq_number_is_short(&comparison->value) || (written && written->count > PQ_REAL_DIGITS));
}

static pq_status check_real(const pq_type *type, const char *name, const pq_comparison *comparison,
                            pq_error *error) {
  double real = comparison->value.real;
  if (comparison->relation != PQ_RELATION_EQUAL || !isfinite(real)) return PQ_OK;
  if (fabs(real) < 0x1p63 && (pq_type_is_mixed(type) || !loses_digits(comparison))) return PQ_OK;
  char text[PQ_REAL_TEXT_SIZE];
  *put_real(text, real) = '\0';
  return pq_fail(error, PQ_INVALID,
                 "column \"%s\" has exact digits, but is compared with the REAL %s, which keeps "
                 "only 15: " ADVICE,
                 name, text, name);
}

/* A mixed column has no affinity, so SQLite takes any text to be above all its INTEGERs. */
static pq_status check_quoted(const char *name, const pq_literal *value, pq_error *error) {
  pq_parsed_number number;
  if (!pq_parse_number(value->bytes, (uint32_t)value->size, &number) ||
      pq_collate(PQ_COLLATION_NUMBER, value->bytes, (uint32_t)value->size, TWO_TO_63,
                 sizeof TWO_TO_63 - 1) >= 0) {
    return PQ_OK;
  }
  char brief[PQ_BRIEF_SIZE];
  return pq_fail(error, PQ_INVALID,
                 "column \"%s\" has numbers below 2^63 as INTEGERs, but is compared with the text "
                 "%s: give it as a number, and quote only those from 2^63 on",
                 name, pq_quote_briefly(value->bytes, value->size, brief));
}

pq_status pq_comparison_check(const pq_type *type, const char *name,
                              const pq_comparison *comparison, pq_error *error) {
  const pq_literal *value = &comparison->value;
  if (!pq_comparison_needs_check(type)) return PQ_OK;
  if (type->kind == PQ_TYPE_BOOLEAN) return check_boolean(type, name, value, error);
  if (value->type == PQ_VALUE_REAL) return check_real(type, name, comparison, error);
  return value->type == PQ_VALUE_TEXT && pq_type_is_mixed(type) ? check_quoted(name, value, error)
                                                                : PQ_OK;
}

/* ---- Ranges */

/* Whether it asks just which values of a mixed column are INTEGERs, and which are text. */
static bool parts_at_two_to_63(const pq_comparison *comparison) {
  const pq_parsed_number *written = comparison->written;
  bool is_exact = !written || written->count == sizeof TWO_TO_63 - 1;
  for (uint32_t i = 0; written && is_exact && i < written->count; i++)
    is_exact = pq_number_digit(written, i) == TWO_TO_63[i];
  return is_exact && comparison->value.real == 0x1p63 && comparison->relation == PQ_RELATION_LESS;
}

/* SQLite takes the text in a mixed column to be above every REAL. For a column that is all text,
 * it rounds the REAL to 15 digits, which moves it by at most half of the last. */
bool pq_comparison_misjudges(const pq_type *type, const pq_comparison *comparison,
                             pq_misjudged *out) {
  if (comparison->value.type != PQ_VALUE_REAL || comparison->relation == PQ_RELATION_EQUAL)
    return false;
  double real = comparison->value.real;
  if (pq_type_is_mixed(type)) {
    *out = (pq_misjudged){0x1p63, real, real};
    return real >= 0x1p63 && !parts_at_two_to_63(comparison);
  }
  double margin = fabs(real) * 5e-15;
  *out = (pq_misjudged){real - margin, real + margin, real};
  return pq_type_is_digits(type) && comparison->is_typed && isfinite(real) &&
         loses_digits(comparison);
}

pq_status pq_misjudged_check(const pq_misjudged *self, const char *name, const uint8_t *digits,
                             size_t size, pq_error *error) {
  pq_parsed_number number;
  if (!pq_parse_number(digits, (uint32_t)size, &number)) return PQ_OK;
  double value = pq_number_to_real(&number);
  if (value < self->least || value > self->most) return PQ_OK;
  char text[PQ_REAL_TEXT_SIZE], brief[PQ_BRIEF_SIZE];
  *put_real(text, self->real) = '\0';
  return pq_fail(error, PQ_INVALID,
                 "column \"%s\" has exact digits, but is compared with the REAL %s, and SQLite may "
                 "put %s on the wrong side of that: " ADVICE,
                 name, text, pq_quote_briefly(digits, size, brief), name);
}

/* A REAL that has many digits and no fraction stands for its exact value, as 2^64 does. */
size_t pq_comparison_bound(const pq_comparison *comparison, char out[static PQ_BOUND_TEXT_SIZE]) {
  enum { EXPONENT_SIZE = 24 };
  const pq_parsed_number *written = comparison->written;
  double real = comparison->value.real;
  if (!written &&
      (fabs(real) < 0x1p53 || !isfinite(real) || pq_number_is_short(&comparison->value)))
    return (size_t)(put_real(out, real) - out);
  if (!written) return (size_t)snprintf(out, PQ_BOUND_TEXT_SIZE, "%.0f", real);
  char *at = stpcpy(out, real < 0 ? "-0." : "0.");
  uint32_t count = PQ_MIN(written->count, PQ_BOUND_TEXT_SIZE - 2 * EXPONENT_SIZE);
  for (uint32_t i = 0; i < count; i++) *at++ = (char)pq_number_digit(written, i);
  return (size_t)(at - out + snprintf(at, EXPONENT_SIZE, "e%lld", (long long)written->exponent));
}
