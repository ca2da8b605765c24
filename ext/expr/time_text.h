/* Reading a date, a time or both from text. The forms are those of SQLite's date functions:
 *
 *   2024-02-29   2024-02-29 10:00   2024-02-29T10:00:00.250Z   10:00:00+02:00
 *
 * Also taken are the offsets +02 and +0200, and what we write ourselves: years of more than four
 * digits, and times with a sign or more than 24 hours. A day that does not exist is not taken, so
 * '2024-02-31' stays a bound for the end of February. Digits past the nanosecond are ignored. */
#ifndef PQ_EXPR_TIME_TEXT_H
#define PQ_EXPR_TIME_TEXT_H

#include "decode/moment.h"

/* A year of 12 digits has more seconds than 64 bits hold, so the days are kept apart. */
typedef struct pq_parsed_time {
  int64_t days; /* since 1970; without a date, since the midnight that the time counts from */
  uint32_t second, nanos;
  bool has_date, has_clock;
} pq_parsed_time;

/* What is left of a text. */
typedef struct pq_text_cursor {
  const uint8_t *at, *end;
} pq_text_cursor;

PQ_SHARED bool pq_take_byte(pq_text_cursor *text, uint32_t byte) {
  bool is_there = text->at < text->end && *text->at == byte;
  text->at += is_there;
  return is_there;
}

PQ_SHARED bool pq_is_at_digit(const pq_text_cursor *text) {
  return text->at < text->end && *text->at - (uint32_t)'0' < 10;
}

PQ_SHARED bool pq_take_space(pq_text_cursor *text) {
  bool is_there = text->at < text->end && (*text->at == ' ' || *text->at - (uint32_t)'\t' < 5);
  text->at += is_there;
  return is_there;
}

PQ_SHARED void pq_take_spaces(pq_text_cursor *text) {
  while (pq_take_space(text)) {
  }
}

/* Gives how many digits were taken. */
PQ_SHARED uint32_t pq_take_digits(pq_text_cursor *text, uint32_t most, int64_t *out) {
  uint32_t count = 0;
  for (*out = 0; count < most && pq_is_at_digit(text); count++)
    *out = *out * 10 + *text->at++ - '0';
  return count;
}

PQ_SHARED bool pq_take_pair(pq_text_cursor *text, int64_t most, int64_t *out) {
  return pq_take_digits(text, 2, out) == 2 && *out <= most;
}

PQ_SHARED uint32_t pq_days_in_month(int64_t year, uint32_t month) {
  bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
  return month == 2 ? 28U + is_leap : 30 + ((month + month / 8) & 1);
}

/* The inverse of pq_date_of(). */
PQ_SHARED int64_t pq_days_since_1970(int64_t year, uint32_t month, uint32_t day) {
  uint32_t year_of_era = 0;
  int64_t era = pq_divide_down(year - (month < 3), 400, &year_of_era);
  uint32_t day_of_year = (153 * (month < 3 ? month + 9 : month - 3) + 2) / 5 + day - 1;
  return era * 146097 + (year_of_era * 365 + year_of_era / 4 - year_of_era / 100 + day_of_year) -
         719468;
}

/* What follows the hours: ":MM[:SS[.fraction]]". */
PQ_SHARED bool pq_take_clock(pq_text_cursor *text, int64_t *seconds, uint32_t *nanos) {
  int64_t minute = 0, second = 0, fraction = 0;
  if (!pq_take_byte(text, ':') || !pq_take_pair(text, 59, &minute)) return false;
  if (pq_take_byte(text, ':')) {
    if (!pq_take_pair(text, 59, &second)) return false;
    if (pq_take_byte(text, '.')) {
      uint32_t count = pq_take_digits(text, 9, &fraction);
      if (count == 0) return false;
      for (; count < 9; count++) fraction *= 10;
      while (pq_is_at_digit(text)) text->at++;
    }
  }
  *seconds = minute * 60 + second;
  *nanos = (uint32_t)fraction;
  return true;
}

/* An optional zone, as seconds ahead of UTC, and then the end of the text. */
PQ_SHARED bool pq_take_zone(pq_text_cursor *text, int64_t *offset) {
  int64_t hours = 0, minutes = 0;
  pq_take_spaces(text);
  bool is_behind = pq_take_byte(text, '-');
  if (is_behind || pq_take_byte(text, '+')) {
    if (!pq_take_pair(text, 14, &hours)) return false;
    if ((pq_take_byte(text, ':') || pq_is_at_digit(text)) && !pq_take_pair(text, 59, &minutes))
      return false;
  } else if (!pq_take_byte(text, 'Z')) {
    pq_take_byte(text, 'z');
  }
  pq_take_spaces(text);
  *offset = (is_behind ? -60 : 60) * (hours * 60 + minutes);
  return text->at == text->end;
}

/* What follows the year and its dash: "MM-DD", and the spaces or T before a time. */
PQ_SHARED bool pq_take_day(pq_text_cursor *text, int64_t year, int64_t *days) {
  int64_t month = 0, day = 0;
  if (!pq_take_pair(text, 12, &month) || month == 0 || !pq_take_byte(text, '-') ||
      !pq_take_pair(text, pq_days_in_month(year, (uint32_t)month), &day) || day == 0) {
    return false;
  }
  *days = pq_days_since_1970(year, (uint32_t)month, (uint32_t)day);
  while (pq_take_space(text) || pq_take_byte(text, 'T')) {
  }
  return true;
}

/* False if the whole text is not a date or a time. It reads nothing past the text. */
PQ_SHARED bool pq_parse_time(const uint8_t *bytes, uint32_t size, pq_parsed_time *out) {
  enum { MOST_DIGITS = 13 };
  pq_text_cursor text = {bytes, bytes + size};
  int64_t first = 0, seconds = 0, offset = 0;
  bool is_negative = pq_take_byte(&text, '-');
  uint32_t digit_count = pq_take_digits(&text, MOST_DIGITS, &first);
  out->days = out->second = out->nanos = 0;
  out->has_clock = true;
  out->has_date = digit_count >= 4 && pq_take_byte(&text, '-');
  if (out->has_date) {
    if (!pq_take_day(&text, is_negative ? -first : first, &out->days)) return false;
    out->has_clock = text.at < text.end;
    if (!out->has_clock) return true;
    if (!pq_take_pair(&text, 24, &first)) return false;
  }
  if (digit_count < 2 || !pq_take_clock(&text, &seconds, &out->nanos) ||
      !pq_take_zone(&text, &offset)) {
    return false;
  }
  seconds += first * 3600;
  if (is_negative && !out->has_date) {
    seconds = -seconds - (out->nanos != 0);
    out->nanos = out->nanos ? PQ_SECOND_NANOS - out->nanos : 0;
  }
  out->days += pq_divide_down(seconds - offset, PQ_DAY_SECONDS, &out->second);
  return true;
}

#endif
