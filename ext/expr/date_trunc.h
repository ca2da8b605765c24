/* date_trunc(): the start of the unit of the calendar that holds a time, in UTC. */
#ifndef PQ_EXPR_DATE_TRUNC_H
#define PQ_EXPR_DATE_TRUNC_H

#include "expr/date_format.h"

typedef enum pq_calendar_unit {
  PQ_CALENDAR_SECOND,
  PQ_CALENDAR_MINUTE,
  PQ_CALENDAR_HOUR,
  PQ_CALENDAR_DAY,
  PQ_CALENDAR_WEEK, /* from Monday */
  PQ_CALENDAR_MONTH,
  PQ_CALENDAR_QUARTER,
  PQ_CALENDAR_YEAR,
  PQ_NO_CALENDAR_UNIT,
} pq_calendar_unit;

/* In any letter case, and perhaps in the plural. */
static inline pq_calendar_unit pq_calendar_unit_named(pq_cell name) {
  static const char *const names[] = {"second", "minute", "hour",    "day",
                                      "week",   "month",  "quarter", "year"};
  for (uint32_t unit = 0; name.type == PQ_CELL_TEXT && unit < PQ_NO_CALENDAR_UNIT; unit++) {
    uint32_t size = 0;
    while (names[unit][size] && (int)(pq_byte_at(name, size) | 0x20) == names[unit][size]) size++;
    if (!names[unit][size] && size + ((pq_byte_at(name, size) | 0x20) == 's') == name.size)
      return (pq_calendar_unit)unit;
  }
  return PQ_NO_CALENDAR_UNIT;
}

/* As SQLite's modifier 'auto' reads a number: a Julian day if it can be one, and otherwise seconds
 * since 1970. Like SQLite, it rounds to milliseconds. */
PQ_SHARED bool pq_seconds_of_number(double number, int64_t *out) {
  const int64_t epoch = 210866760000; /* 1970, in seconds since the Julian day 0 */
  bool is_julian = number >= 0 && number < 5373484.5;
  double millis = is_julian ? number * 86400000 : (number + (double)epoch) * 1000;
  if (millis < 0 || millis > 1e15) return false;
  *out = (int64_t)(millis + 0.5) / 1000 - epoch;
  return true;
}

/* False if the value is no time. With a pq_tick, an INTEGER is a count of those. */
PQ_SHARED bool pq_seconds_of(pq_cell a, uint32_t tick, int64_t *out) {
  enum { FAR_DAYS = 1 << 24 };
  if (a.type == PQ_CELL_INTEGER && tick != PQ_TICK_NONE) {
    *out = pq_moment_of_ticks(a.integer, tick).seconds;
    return true;
  }
  if (!pq_cell_has_bytes(a)) return pq_seconds_of_number(pq_number_as_real(a), out);
  pq_parsed_time time;
  if (!pq_parse_time(a.bytes, a.size, &time) || !time.has_date || time.days < -FAR_DAYS ||
      time.days > FAR_DAYS) {
    return false;
  }
  *out = time.days * PQ_DAY_SECONDS + time.second;
  return true;
}

/* *out is in seconds since 1970. False unless both are times in the years 0000 to 9999. */
PQ_SHARED bool pq_truncate_time(pq_cell a, uint32_t tick, uint32_t unit, int64_t *out) {
  int64_t seconds = 0;
  if (!pq_seconds_of(a, tick, &seconds) || seconds < PQ_FIRST_SECOND || seconds > PQ_LAST_SECOND)
    return false;
  uint64_t passed = (uint64_t)(seconds - PQ_FIRST_SECOND);
  if (unit <= PQ_CALENDAR_DAY) {
    *out = seconds - (int64_t)(unit == PQ_CALENDAR_DAY      ? passed % PQ_DAY_SECONDS
                               : unit == PQ_CALENDAR_HOUR   ? passed % 3600
                               : unit == PQ_CALENDAR_MINUTE ? passed % 60
                                                            : 0);
    return true;
  }
  pq_civil_time time = pq_civil_time_of(seconds);
  uint32_t month = unit == PQ_CALENDAR_MONTH     ? time.month
                   : unit == PQ_CALENDAR_QUARTER ? time.month - (time.month - 1) % 3
                                                 : 1;
  int64_t days = unit == PQ_CALENDAR_WEEK
                     ? time.days - (int32_t)((pq_weekday_of(time.days) + 6) % 7)
                     : pq_days_since_1970(time.year, month, 1);
  *out = days * PQ_DAY_SECONDS;
  return *out >= PQ_FIRST_SECOND;
}

#endif
