/* date(), time(), datetime(), strftime(), julianday() and unixepoch(), with their modifiers. One
 * step is one whole call, so that SQLite can be asked for the same call if any part is unusual. */
#ifndef PQ_EXPR_DATE_CALLS_H
#define PQ_EXPR_DATE_CALLS_H

#include "expr/date_format.h"
#include "expr/date_trunc.h"
#include "expr/number_text.h"

typedef enum pq_date_function {
  PQ_DATE_OF,
  PQ_TIME_OF,
  PQ_DATETIME_OF,
  PQ_STRFTIME_OF,
  PQ_JULIANDAY_OF,
  PQ_UNIXEPOCH_OF,
  PQ_DATE_TRUNC_OF, /* ours, with one modifier. SQLite is never asked for it */
  PQ_DATE_FUNCTION_COUNT,
} pq_date_function;

/* How a version of SQLite turns the fraction of a second into milliseconds. */
typedef enum pq_millis_rule {
  PQ_MILLIS_TRUNCATED,
  PQ_MILLIS_ROUNDED, /* perhaps up to the next second */
  PQ_MILLIS_CLAMPED, /* rounded, to 999 at most */
} pq_millis_rule;

typedef enum pq_modifier_kind {
  PQ_MODIFIER_OTHER,   /* only SQLite knows it */
  PQ_MODIFIER_VARYING, /* the step's operand c */
  PQ_MODIFIER_UNIXEPOCH,
  PQ_MODIFIER_START_OF_DAY,
  PQ_MODIFIER_START_OF_MONTH,
  PQ_MODIFIER_START_OF_YEAR,
  PQ_MODIFIER_SECONDS,
  PQ_MODIFIER_MONTHS,
  PQ_MODIFIER_WEEKDAY,
  PQ_MODIFIER_TRUNCATE, /* to a pq_calendar_unit */
} pq_modifier_kind;

/* Its kind in the low byte, and its amount above that. */
typedef int64_t pq_modifier;

enum { PQ_MOST_MODIFIERS = 8 };

/* The step's operand b is a blob of this, `modifier_count` pq_modifiers, the format, and the text
 * of each modifier. The format and those texts each end with a NUL. */
typedef struct pq_date_call {
  uint8_t function; /* a pq_date_function */
  uint8_t millis_rule;
  uint8_t modifier_count;
  uint8_t needs_sqlite : 1, shows_millis : 1;
  uint32_t most_size; /* of the text that it gives */
} pq_date_call;

PQ_SHARED pq_date_call pq_date_call_in(pq_cell blob) {
  uint64_t word = pq_load64(blob.bytes);
  pq_date_call call;
  memcpy(&call, &word, sizeof call);
  return call;
}

PQ_SHARED pq_modifier pq_modifier_in(pq_cell blob, size_t number) {
  return (pq_modifier)pq_load64(blob.bytes + 8 + 8 * number);
}

PQ_SHARED const uint8_t *pq_format_in(pq_cell blob) {
  return blob.bytes + 8 + 8 * (size_t)pq_date_call_in(blob).modifier_count;
}

/* ---- Modifiers */

/* Pass a word, given in lower case, if it is next in any case. */
PQ_SHARED bool pq_take_word(pq_text_cursor *text, const char *word) {
  const uint8_t *at = text->at;
  for (; *word; word++, at++) {
    if (at == text->end || (*word == ' ' ? *at : *at | 0x20) != *word) return false;
  }
  text->at = at;
  return true;
}

/* As in '-3 days' or '+5.5 hours', if that is a whole number of seconds or of months. */
PQ_SHARED pq_modifier pq_take_shift(pq_text_cursor *text) {
  int64_t sign = pq_take_sign(text) ? -1 : 1, whole = 0, thousandths = 0;
  if (pq_take_digits(text, 10, &whole) == 0) return PQ_MODIFIER_OTHER;
  if (pq_take_byte(text, '.')) {
    for (uint32_t count = pq_take_digits(text, 3, &thousandths); count < 3; count++)
      thousandths *= 10;
  }
  if (!pq_take_space(text)) return PQ_MODIFIER_OTHER;
  pq_take_spaces(text);
  int64_t seconds = pq_take_word(text, "day")      ? PQ_DAY_SECONDS
                    : pq_take_word(text, "hour")   ? 3600
                    : pq_take_word(text, "minute") ? 60
                                                   : pq_take_word(text, "second");
  int64_t months = seconds ? 0 : pq_take_word(text, "year") ? 12 : pq_take_word(text, "month");
  pq_take_word(text, "s");
  if (months && thousandths == 0) return sign * whole * months * 256 + PQ_MODIFIER_MONTHS;
  if (!seconds || thousandths * seconds % 1000 != 0) return PQ_MODIFIER_OTHER;
  return sign * (whole * seconds + thousandths * seconds / 1000) * 256 + PQ_MODIFIER_SECONDS;
}

PQ_SHARED pq_modifier pq_read_modifier(pq_cell value) {
  if (value.type != PQ_CELL_TEXT) return PQ_MODIFIER_OTHER;
  pq_text_cursor text = {value.bytes, value.bytes + value.size};
  pq_modifier modifier = PQ_MODIFIER_OTHER;
  int64_t weekday = 0;
  if (pq_take_word(&text, "start of ")) {
    modifier = pq_take_word(&text, "day")     ? PQ_MODIFIER_START_OF_DAY
               : pq_take_word(&text, "month") ? PQ_MODIFIER_START_OF_MONTH
               : pq_take_word(&text, "year")  ? PQ_MODIFIER_START_OF_YEAR
                                              : PQ_MODIFIER_OTHER;
  } else if (pq_take_word(&text, "weekday ")) {
    if (pq_take_digits(&text, 1, &weekday) && weekday < 7)
      modifier = weekday * 256 + PQ_MODIFIER_WEEKDAY;
  } else {
    modifier = pq_take_word(&text, "unixepoch") ? (pq_modifier)PQ_MODIFIER_UNIXEPOCH
                                                : pq_take_shift(&text);
  }
  return text.at == text.end ? modifier : (pq_modifier)PQ_MODIFIER_OTHER;
}

/* ---- The time that a call works on */

/* SQLite shows the fields of a text as they were written, until it must count in milliseconds. */
typedef struct pq_instant {
  int64_t seconds; /* since 1970 */
  uint32_t nanos;
  bool is_in_millis;
} pq_instant;

PQ_SHARED pq_instant pq_in_millis(pq_instant time, uint32_t rule) {
  if (!time.is_in_millis && time.nanos != 0) {
    uint32_t second = 0;
    pq_divide_down(time.seconds, 60, &second);
    double fraction = time.nanos / 1e9;
    if (rule == PQ_MILLIS_CLAMPED && fraction > 0.999) fraction = 0.999;
    double half = rule == PQ_MILLIS_TRUNCATED ? 0 : 0.5;
    uint32_t millis = (uint32_t)((second + fraction) * 1000 + half) - second * 1000;
    time.seconds += millis / 1000;
    time.nanos = millis % 1000 * 1000000;
  }
  time.is_in_millis = true;
  return time;
}

/* Whether all versions of SQLite agree on its day. Some make a leap day of 0300-03-01, and some
 * round the last instant of a day up to the next day in a part of the fields. The year 0000 starts
 * in an ISO week of the year before. */
PQ_SHARED bool pq_is_usual_instant(int64_t seconds, uint32_t nanos, uint32_t rule) {
  const int64_t first = PQ_FIRST_SECOND + 2 * (int64_t)PQ_DAY_SECONDS, false_leap_day = -609896;
  if (seconds < first || seconds > PQ_LAST_SECOND) return false;
  if ((uint64_t)(seconds - false_leap_day * PQ_DAY_SECONDS) < PQ_DAY_SECONDS) return false;
  return rule != PQ_MILLIS_ROUNDED || nanos < 999499000 || (seconds + 1) % PQ_DAY_SECONDS != 0;
}

/* A Julian day, or seconds since 1970. False near half a millisecond, where the result depends on
 * whether SQLite's compiler fused the multiplication and the addition. */
PQ_SHARED bool pq_instant_of_number(pq_cell number, bool is_unix, pq_instant *out) {
  const double epoch = 210866760000000.0;
  double millis =
      is_unix ? pq_number_as_real(number) * 1000 + epoch : pq_number_as_real(number) * 86400000;
  if (millis < 0 || millis > 1e15) return false;
  int64_t whole = (int64_t)(millis + 0.5);
  pq_moment moment = pq_moment_split(whole - (int64_t)epoch, 1000);
  out->seconds = moment.seconds;
  out->nanos = moment.nanos;
  out->is_in_millis = true;
  return millis - (double)whole < 0.43 && (double)whole - millis < 0.43;
}

/* False if SQLite must be asked. With a pq_tick, an INTEGER is a count of those. */
PQ_SHARED bool pq_instant_of(pq_cell a, uint32_t tick, bool is_unix, uint32_t rule,
                             pq_instant *out) {
  if (!pq_cell_has_bytes(a) && tick == PQ_TICK_NONE) return pq_instant_of_number(a, is_unix, out);
  pq_moment moment = {0, 0};
  int32_t offset = 0;
  if (!pq_cell_has_bytes(a)) {
    moment = pq_moment_of_ticks(a.integer, tick);
  } else if (!pq_read_plain_time(a, &moment, &offset)) {
    return false;
  }
  out->seconds = moment.seconds;
  out->nanos = moment.nanos;
  out->is_in_millis = false;
  if (offset != 0) *out = pq_in_millis(*out, rule);
  out->seconds -= offset;
  return !is_unix;
}

/* False if SQLite must be asked. A day past the end of its month runs on into the next. */
PQ_SHARED bool pq_modify(pq_instant *time, pq_modifier modifier, pq_date_call call) {
  uint32_t kind = modifier & 0xFF;
  int64_t amount = modifier >> 8;
  if (kind < PQ_MODIFIER_START_OF_DAY) return false;
  if (kind <= PQ_MODIFIER_START_OF_YEAR) time->nanos = 0;
  *time = pq_in_millis(*time, call.millis_rule);
  if (kind == PQ_MODIFIER_SECONDS) {
    time->seconds += amount;
    return true;
  }
  /* Versions that truncate may lose a millisecond each time they go through the calendar. */
  if (time->nanos != 0 && call.shows_millis && call.millis_rule == PQ_MILLIS_TRUNCATED)
    return false;
  pq_civil_time civil = pq_civil_time_of(time->seconds);
  int64_t days = civil.days;
  if (kind == PQ_MODIFIER_START_OF_MONTH) days -= civil.day - 1;
  if (kind == PQ_MODIFIER_START_OF_YEAR) days = pq_days_since_1970(civil.year, 1, 1);
  if (kind == PQ_MODIFIER_WEEKDAY) days += (amount + 7 - pq_weekday_of(civil.days)) % 7;
  if (kind == PQ_MODIFIER_MONTHS) {
    uint32_t month = 0;
    int64_t year = civil.year + pq_divide_down(civil.month - 1 + amount, 12, &month);
    days = pq_days_since_1970(year, month + 1, civil.day);
  }
  time->seconds = days * PQ_DAY_SECONDS + (kind > PQ_MODIFIER_START_OF_YEAR ? civil.second : 0);
  return true;
}

/* The time after the call's modifiers. False if SQLite must be asked. */
PQ_SHARED bool pq_find_instant(pq_cell a, pq_cell blob, pq_cell varying, uint32_t tick,
                               pq_instant *out) {
  pq_date_call call = pq_date_call_in(blob);
  if (call.function == PQ_DATE_TRUNC_OF) {
    out->nanos = 0;
    out->is_in_millis = true;
    return pq_truncate_time(a, tick, (uint32_t)(pq_modifier_in(blob, 0) >> 8), &out->seconds);
  }
  bool is_unix = call.modifier_count > 0 && pq_modifier_in(blob, 0) == PQ_MODIFIER_UNIXEPOCH;
  if (call.needs_sqlite || !pq_instant_of(a, tick, is_unix, call.millis_rule, out)) return false;
  for (uint32_t i = is_unix; pq_is_usual_instant(out->seconds, out->nanos, call.millis_rule); i++) {
    if (i == call.modifier_count) return true;
    pq_modifier modifier = pq_modifier_in(blob, i);
    if (modifier == PQ_MODIFIER_VARYING) modifier = pq_read_modifier(varying);
    if (!pq_modify(out, modifier, call)) break;
  }
  return false;
}

/* ---- Results */

PQ_SHARED double pq_julian_day_of(pq_instant time, uint32_t rule) {
  time = pq_in_millis(time, rule);
  int64_t millis = time.seconds * 1000 + time.nanos / 1000000 + INT64_C(210866760000000);
  return (double)millis / 86400000.0;
}

/* %f, %s, %p or %P. False if SQLite must be asked: its versions round %f in different ways. */
PQ_SHARED bool pq_write_other_field(pq_text_writer *writer, uint32_t field, pq_instant time,
                                    uint32_t second, uint32_t rule) {
  if (field == 's') {
    int64_t seconds = pq_in_millis(time, rule).seconds;
    pq_write_digits(writer, (uint64_t)(seconds < 0 ? -seconds : seconds), seconds < 0);
  } else if (field == 'f') {
    uint32_t millis = (time.nanos + 500000) / 1000000;
    if (millis == 1000 || time.nanos % 1000000 == 500000) return false;
    pq_write_bytes(writer, pq_two_digits(second % 60) | (pq_four_digits(millis) ^ '0' ^ '.') << 16,
                   6);
  } else {
    uint32_t letters = (second < PQ_DAY_SECONDS / 2 ? 'A' : 'P') | 'M' << 8;
    pq_write_bytes(writer, field == 'P' ? letters | 0x2020 : letters, 2);
  }
  return true;
}

PQ_SHARED pq_cell pq_format_instant(pq_instant time, pq_cell blob, pq_room *room) {
  pq_date_call call = pq_date_call_in(blob);
  pq_moment moment = {time.seconds, 0};
  if (call.function == PQ_DATE_OF || call.function == PQ_DATETIME_OF)
    return pq_moment_text(moment, call.function == PQ_DATETIME_OF, 0, room);
  pq_cell text;
  uint8_t *out = pq_room_take(room, call.most_size, &text);
  if (!out) return text;
  pq_civil_time civil = pq_civil_time_of(time.seconds);
  pq_text_writer writer = pq_write_at(out);
  for (const uint8_t *at = pq_format_in(blob); *at; at++) {
    if (*at != '%' || *++at == '%') {
      pq_write_bytes(&writer, *at, 1);
    } else if (pq_field_radix(*at)) {
      pq_write_field(&writer, *at, pq_field_value(*at, civil));
    } else if (!pq_write_other_field(&writer, *at, time, civil.second, call.millis_rule)) {
      return pq_cell_fallback();
    }
  }
  pq_write_end(&writer);
  text.size = pq_written_size(&writer, out);
  return text;
}

/* PQ_OP_DATE_CALL. */
PQ_SHARED pq_cell pq_apply_date_call(const pq_step *step, pq_cell a, pq_cell blob, pq_cell varying,
                                     pq_room *room) {
  pq_date_call call = pq_date_call_in(blob);
  pq_instant time;
  if (!pq_find_instant(a, blob, varying, step->index, &time)) {
    if (call.function == PQ_DATE_TRUNC_OF) return pq_cell_null();
    bool is_julian =
        !pq_cell_has_bytes(a) && step->index == PQ_TICK_NONE && call.modifier_count == 0;
    bool is_none =
        is_julian ? pq_number_as_real(a) < 0 || pq_number_as_real(a) > 5373485 : pq_is_no_time(a);
    return is_none ? pq_cell_null() : pq_cell_fallback();
  }
  if (call.function == PQ_JULIANDAY_OF)
    return pq_cell_real(pq_julian_day_of(time, call.millis_rule));
  if (call.function == PQ_UNIXEPOCH_OF)
    return pq_cell_integer(pq_in_millis(time, call.millis_rule).seconds);
  if (step->count == 0) return pq_format_instant(time, blob, room);
  return pq_cell_integer(pq_format_as_integer(pq_format_in(blob), pq_civil_time_of(time.seconds)));
}

#endif
