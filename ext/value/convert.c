/* A value is converted by writing it exactly, as text, and reading that text as the column's
 * type. */
#include "value/convert.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "value/calendar.h"
#include "value/digits.h"
#include "value/real.h"

enum { MOST_SHOWN = 60, TYPE_NAME_SIZE = 48, MOST_DIGITS = PQ_VALUE_TEXT_SIZE - 24 };

/* Whether it is this word, which is in lower case, in any letter case. */
static bool is_word(const uint8_t *text, size_t size, const char *word) {
  if (size != strlen(word)) return false;
  for (size_t i = 0; i < size; i++) {
    if ((text[i] - (uint32_t)'A' < 26 ? text[i] | 0x20 : text[i]) != word[i]) return false;
  }
  return true;
}

static size_t take_all_digits(pq_text_cursor *text) {
  const uint8_t *start = text->at;
  while (pq_is_at_digit(text)) text->at++;
  return (size_t)(text->at - start);
}

/* "12e3" is more likely hex than a number, so an exponent needs a sign or a point before it. */
pq_spelling pq_spelling_of(const uint8_t *bytes, size_t size) {
  pq_text_cursor text = {bytes, bytes + size};
  bool is_negative = pq_take_byte(&text, '-');
  const uint8_t *first = text.at;
  size_t whole_count = take_all_digits(&text);
  bool is_real = pq_take_byte(&text, '.');
  if (whole_count == 0 || (is_real && take_all_digits(&text) == 0)) return PQ_SPELLING_NONE;
  if (pq_take_byte(&text, 'e') || pq_take_byte(&text, 'E')) {
    is_real |= pq_take_byte(&text, '+') || pq_take_byte(&text, '-');
    size_t count = take_all_digits(&text);
    if (!is_real || count == 0 || count > 3) return PQ_SPELLING_NONE;
  }
  if (text.at < text.end) return PQ_SPELLING_NONE;
  if (*first == '0' && (whole_count > 1 || (is_negative && !is_real))) return PQ_SPELLING_PADDED;
  return is_real ? PQ_SPELLING_REAL : PQ_SPELLING_INTEGER;
}

size_t pq_fraction_digits(const uint8_t *text, size_t size, bool *is_padded) {
  const uint8_t *point = memchr(text, '.', size);
  pq_text_cursor rest = {point ? point + 1 : text + size, text + size};
  size_t count = take_all_digits(&rest);
  *is_padded = count > 1 && rest.at[-1] == '0';
  return count;
}

/* ---- Numbers */

static bool give_text(pq_value *out, const char *end) {
  out->type = PQ_VALUE_TEXT;
  out->bytes = (const uint8_t *)out->text;
  out->size = (size_t)(end - out->text);
  return true;
}

/* Write a number with `scale` digits after the point, and a NUL. Returns false if it has more
 * digits there, or is too long. */
static bool write_fixed(const pq_parsed_number *number, int64_t scale, pq_value *out) {
  int64_t whole_count = PQ_MAX(number->exponent, 1);
  if (number->count > number->exponent + scale || whole_count + scale > MOST_DIGITS) return false;
  char *at = out->text;
  if (number->is_negative) *at++ = '-';
  for (int64_t i = number->exponent - whole_count; i < number->exponent + scale; i++) {
    if (i == number->exponent) *at++ = '.';
    *at++ = (char)(i >= 0 && i < number->count ? pq_number_digit(number, (uint32_t)i) : '0');
  }
  *at = '\0';
  return give_text(out, at);
}

/* The text for strtod() has no decimal point, since which character that is depends on the
 * locale. */
double pq_number_to_real(const pq_parsed_number *number) {
  char text[PQ_VALUE_TEXT_SIZE] = "0";
  uint32_t count = PQ_MIN(number->count, MOST_DIGITS);
  for (uint32_t i = 0; i < count; i++) text[i + 1] = (char)pq_number_digit(number, i);
  (void)snprintf(text + count + 1, sizeof text - count - 1, "e%lld",
                 (long long)(number->exponent - count));
  double real = strtod(text, NULL);
  return number->is_negative ? -real : real;
}

static bool is_same_number(const pq_parsed_number *a, const pq_parsed_number *b) {
  bool is_same = a->count == b->count && a->exponent == b->exponent;
  for (uint32_t i = 0; is_same && i < a->count; i++)
    is_same = pq_number_digit(a, i) == pq_number_digit(b, i);
  return is_same;
}

static bool reads_back(const pq_parsed_number *number, double real) {
  char text[PQ_REAL_TEXT_SIZE];
  pq_parsed_number back;
  uint32_t size = (uint32_t)(pq_put_real(text, real) - text);
  return pq_parse_number((const uint8_t *)text, size, &back) && is_same_number(number, &back);
}

/* A small number is rounded, as a decimal is. A large one must read back with the same digits. */
static bool to_real(const pq_type *type, const pq_parsed_number *number, pq_value *out) {
  out->type = PQ_VALUE_REAL;
  out->real = pq_number_to_real(number);
  if (isinf(out->real)) return false;
  bool may_round = fabs(out->real) < PQ_LARGE_AMOUNT || type->decimals == PQ_DECIMALS_REAL;
  return (may_round && !type->is_real_key) || reads_back(number, out->real);
}

static bool to_whole(const pq_type *type, pq_parsed_number number, pq_value *out) {
  if (number.count > 0) number.exponent += type->scale;
  if (!write_fixed(&number, 0, out)) return false;
  if (pq_type_is_digits(type)) return true;
  errno = 0;
  out->integer = strtoll(out->text, NULL, 10);
  if (errno != 0) return pq_type_is_mixed(type) && !number.is_negative;
  out->type = PQ_VALUE_INTEGER;
  return type->kind != PQ_TYPE_BOOLEAN || (uint64_t)out->integer <= 1;
}

/* `scale` is how many of the text's last digits are really after the point. */
static bool to_number(const pq_type *type, const uint8_t *text, size_t size, int32_t scale,
                      pq_value *out) {
  pq_parsed_number number;
  if (!pq_parse_number(text, (uint32_t)size, &number)) return false;
  if (number.count > 0) number.exponent -= scale;
  if (type->kind == PQ_TYPE_NUMERAL)
    return write_fixed(&number, PQ_MAX(number.count - number.exponent, 0), out);
  if (type->kind == PQ_TYPE_REAL) return to_real(type, &number, out);
  if (type->kind != PQ_TYPE_DECIMAL || pq_type_is_whole(type)) return to_whole(type, number, out);
  return pq_type_is_digits(type) ? write_fixed(&number, type->scale, out)
                                 : to_real(type, &number, out);
}

/* The words that writers use for true, false and the reals that are no numbers. */
static bool word_to_number(const pq_type *type, const uint8_t *text, size_t size, pq_value *out) {
  if (type->kind == PQ_TYPE_BOOLEAN) {
    out->type = PQ_VALUE_INTEGER;
    out->integer = is_word(text, size, "true");
    return out->integer || is_word(text, size, "false");
  }
  bool is_negative = size > 0 && *text == '-';
  bool is_nan = is_word(text, size, "nan");
  out->type = is_nan ? PQ_VALUE_NULL : PQ_VALUE_REAL;
  out->real = is_negative ? -INFINITY : INFINITY;
  if (!is_nan && !is_word(text + is_negative, size - is_negative, "inf") &&
      !is_word(text + is_negative, size - is_negative, "infinity")) {
    return false;
  }
  if (is_nan || type->kind != PQ_TYPE_NUMERAL) return is_nan || type->kind == PQ_TYPE_REAL;
  return give_text(out, stpcpy(out->text, is_negative ? "-Inf" : "Inf"));
}

pq_status pq_check_real_amount(const char *digits, size_t size, pq_error *error) {
  pq_parsed_number number;
  if (pq_parse_number((const uint8_t *)digits, (uint32_t)size, &number) &&
      number.count <= PQ_REAL_DIGITS) {
    return PQ_OK;
  }
  return pq_fail(error, PQ_INVALID,
                 "%.*s has more digits than a REAL keeps: use decimals=text for exact digits, or "
                 "decimals=real to round",
                 (int)PQ_MIN(size, MOST_SHOWN), digits);
}

pq_status pq_refuse_wide_integer(const char *digits, size_t size, pq_error *error) {
  return pq_fail(error, PQ_INVALID,
                 "%.*s does not fit an INTEGER, and would lose its order: use decimals=text",
                 (int)PQ_MIN(size, MOST_SHOWN), digits);
}

/* ---- Times */

static bool to_moment(const pq_type *type, const uint8_t *text, size_t size, pq_value *out) {
  static const uint32_t nanos_in_unit[] = {PQ_SECOND_NANOS, 1000000, 1000, 1};
  pq_parsed_time time;
  pq_moment moment = {0, 0};
  if (!pq_parse_time(text, (uint32_t)size, &time) ||
      time.has_date == (type->kind == PQ_TYPE_TIME) ||
      __builtin_mul_overflow(time.days, PQ_DAY_SECONDS, &moment.seconds) ||
      __builtin_add_overflow(moment.seconds, time.second, &moment.seconds)) {
    return false;
  }
  moment.nanos = time.nanos;
  if (type->kind == PQ_TYPE_TIME) return give_text(out, pq_put_time(out->text, moment));
  if (type->kind == PQ_TYPE_DATE)
    return time.second == 0 && time.nanos == 0 && give_text(out, pq_put_date(out->text, time.days));
  uint32_t digits = type->has_fraction ? (uint32_t)type->scale : 0;
  return (digits == 0 || time.nanos % nanos_in_unit[digits / 3] == 0) &&
         give_text(out, pq_put_timestamp(out->text, moment, digits));
}

/* ---- Any type */

static bool from_text(const pq_type *type, const uint8_t *text, size_t size, int32_t scale,
                      pq_value *out) {
  if (pq_type_is_number(type))
    return to_number(type, text, size, scale, out) || word_to_number(type, text, size, out);
  if (type->kind != PQ_TYPE_TEXT && type->kind != PQ_TYPE_BLOB)
    return type->kind != PQ_TYPE_NULL && to_moment(type, text, size, out);
  out->type = type->kind == PQ_TYPE_TEXT ? PQ_VALUE_TEXT : PQ_VALUE_BLOB;
  out->bytes = text;
  out->size = size;
  return true;
}

bool pq_value_from_text(const pq_type *type, const uint8_t *text, size_t size, pq_value *out) {
  pq_spelling spelling = pq_spelling_of(text, size);
  bool is_plain = spelling == PQ_SPELLING_INTEGER || spelling == PQ_SPELLING_REAL;
  bool takes_padding = type->keeps_spelling || type->drops_padding;
  if (pq_type_is_number(type) && !is_plain && !(spelling && takes_padding))
    return word_to_number(type, text, size, out);
  bool is_padded = false;
  if (type->is_real_key && pq_fraction_digits(text, size, &is_padded) && is_padded) return false;
  if (!from_text(type, text, size, type->has_unit ? type->scale : 0, out)) return false;
  if (type->keeps_spelling) {
    out->bytes = text;
    out->size = size;
  }
  return true;
}

static void name_type(const pq_type *type, char out[static TYPE_NAME_SIZE]) {
  static const char *const names[] = {
      [PQ_TYPE_NULL] = "only nulls",   [PQ_TYPE_BOOLEAN] = "booleans",
      [PQ_TYPE_INTEGER] = "integers",  [PQ_TYPE_DECIMAL] = "decimals",
      [PQ_TYPE_REAL] = "reals",        [PQ_TYPE_NUMERAL] = "numbers",
      [PQ_TYPE_DATE] = "dates",        [PQ_TYPE_TIMESTAMP] = "timestamps",
      [PQ_TYPE_TIME] = "times of day", [PQ_TYPE_BLOB] = "blobs",
      [PQ_TYPE_TEXT] = "text"};
  static const char *const units[] = {"seconds", "milliseconds", "microseconds", "nanoseconds"};
  if (type->kind == PQ_TYPE_DECIMAL) {
    (void)snprintf(out, TYPE_NAME_SIZE, "decimals of scale %d", type->scale);
  } else if (type->has_unit || (type->kind == PQ_TYPE_TIMESTAMP && type->has_fraction)) {
    (void)snprintf(out, TYPE_NAME_SIZE, "%s in %s", names[type->kind], units[type->scale / 3]);
  } else {
    (void)snprintf(out, TYPE_NAME_SIZE, "%s", names[type->kind]);
  }
}

/* A whole REAL is spelt as an integer for a column of integers or of text: pandas stores 101 as
 * 101.0 in a file where the column has a null. */
static void spell(const pq_rule *rule, pq_value *value) {
  char *at = value->text;
  bool is_for_text = !pq_type_is_number(rule->type);
  if (rule->source.kind == PQ_RULE_BOOLEAN && is_for_text) {
    give_text(value, stpcpy(at, value->integer ? "true" : "false"));
  } else if (value->type == PQ_VALUE_INTEGER) {
    if (value->integer < 0) *at++ = '-';
    give_text(value, pq_put_unsigned(at, pq_magnitude(value->integer)));
  } else if (value->type == PQ_VALUE_REAL && isinf(value->real)) {
    give_text(value, stpcpy(at, value->real < 0 ? "-Inf" : "Inf"));
  } else if (value->type == PQ_VALUE_REAL) {
    bool is_whole =
        value->real == trunc(value->real) &&
        (is_for_text ? fabs(value->real) < 0x1p53 : rule->type->kind == PQ_TYPE_INTEGER);
    double whole = value->real + 0.0; /* which is never -0 */
    give_text(value, is_whole ? at + snprintf(at, sizeof value->text, "%.0f", whole)
                              : pq_put_real(at, value->real));
  }
}

/* Convert between INTEGER and REAL without going through text. This case is common: pandas stores a
 * column of integers as reals in the files where it has a null. */
static bool convert_directly(const pq_type *type, const pq_value *value, pq_value *out) {
  const int64_t most = INT64_C(1) << 53;
  if (value->type == PQ_VALUE_INTEGER && type->kind == PQ_TYPE_REAL) {
    out->type = PQ_VALUE_REAL;
    out->real = (double)value->integer;
    return value->integer >= -most && value->integer <= most;
  }
  if (value->type != PQ_VALUE_REAL || type->kind != PQ_TYPE_INTEGER ||
      fabs(value->real) > (double)most) {
    return false;
  }
  out->type = PQ_VALUE_INTEGER;
  out->integer = (int64_t)value->real;
  return (double)out->integer == value->real;
}

pq_status pq_refuse_misfit(const pq_type *type, const char *what, pq_error *error) {
  char name[TYPE_NAME_SIZE];
  name_type(type, name);
  if (!type->origin)
    return pq_fail(error, PQ_INVALID, "%s does not fit the column, which has %s", what, name);
  return pq_fail(
      error, PQ_INVALID,
      "%s does not fit the column, which has %s in %s; union_by_name=yes gives it a type "
      "that holds the values of all files",
      what, name, type->origin);
}

const char *pq_quote_briefly(const uint8_t *text, size_t size, char out[static PQ_BRIEF_SIZE]) {
  int shown = 0;
  while (shown < (int)PQ_MIN(size, MOST_SHOWN) && text[shown] - (uint32_t)' ' < 95) shown++;
  (void)snprintf(out, PQ_BRIEF_SIZE, "'%.*s%s'", shown, (const char *)text,
                 (size_t)shown < size ? "..." : "");
  return out;
}

pq_status pq_value_convert(const pq_rule *rule, pq_value *value, pq_value *out, pq_error *error) {
  const pq_type *type = rule->type;
  out->type = PQ_VALUE_NULL;
  if (value->type == PQ_VALUE_NULL || convert_directly(type, value, out)) return PQ_OK;

  spell(rule, value);
  bool fits = rule->source.is_text
                  ? pq_value_from_text(type, value->bytes, value->size, out)
                  : from_text(type, value->bytes, value->size, rule->source.scale, out);
  char brief[PQ_BRIEF_SIZE];
  if (!fits)
    return pq_refuse_misfit(type, pq_quote_briefly(value->bytes, value->size, brief), error);
  if (out->type >= PQ_VALUE_TEXT && out->bytes == (const uint8_t *)value->text)
    out->bytes = memcpy(out->text, value->text, value->size);
  return PQ_OK;
}
