/* Reading a decimal number of any length from text, exactly: "12.50", " -007 ", "1.0e+20". */
#ifndef PQ_EXPR_NUMBER_TEXT_H
#define PQ_EXPR_NUMBER_TEXT_H

#include "expr/time_text.h"

/* The value is 0.DIGITS times ten to the exponent. The digits stay in the text, where a point may
 * lie among them, and neither start nor end with a 0. Zero has none, and no sign. */
typedef struct pq_parsed_number {
  const uint8_t *digits;
  uint32_t count;
  uint32_t before_point; /* how many of them come before that point; else at least `count` */
  int64_t exponent;
  bool is_negative;
} pq_parsed_number;

PQ_SHARED uint8_t pq_number_digit(const pq_parsed_number *number, uint32_t index) {
  return number->digits[index + (index >= number->before_point)];
}

PQ_SHARED bool pq_take_sign(pq_text_cursor *text) {
  return !pq_take_byte(text, '+') && pq_take_byte(text, '-');
}

/* An optional exponent of up to nine digits, and then the end of the text. */
PQ_SHARED bool pq_take_exponent(pq_text_cursor *text, int64_t *out) {
  if (pq_take_byte(text, 'e') || pq_take_byte(text, 'E')) {
    bool is_negative = pq_take_sign(text);
    if (pq_take_digits(text, 9, out) == 0) return false;
    if (is_negative) *out = -*out;
  }
  pq_take_spaces(text);
  return text->at == text->end;
}

/* False if the whole text is not a number. It reads nothing past the text. */
PQ_SHARED bool pq_parse_number(const uint8_t *bytes, uint32_t size, pq_parsed_number *out) {
  pq_text_cursor text = {bytes, bytes + size};
  pq_take_spaces(&text);
  bool is_negative = pq_take_sign(&text);
  const uint8_t *first = text.at;
  while (pq_is_at_digit(&text)) text.at++;
  const uint8_t *point = text.at;
  bool has_point = pq_take_byte(&text, '.');
  while (pq_is_at_digit(&text)) text.at++;
  const uint8_t *end = text.at;
  int64_t exponent = 0;
  if (end - first == has_point || !pq_take_exponent(&text, &exponent)) return false;

  while (first < end && *first <= '0') first++; /* a point is below '0' too */
  while (first < end && end[-1] <= '0') end--;
  bool holds_point = first < point && point < end;
  out->digits = first;
  out->count = (uint32_t)(end - first) - holds_point;
  out->before_point = holds_point ? (uint32_t)(point - first) : out->count;
  out->exponent = out->count == 0 ? 0 : exponent + (point - first) + (point < first);
  out->is_negative = is_negative && out->count > 0;
  return true;
}

#endif
