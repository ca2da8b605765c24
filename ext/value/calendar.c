#include "value/calendar.h"

#include <string.h>

#include "decode/cast.h"
#include "value/digits.h"

enum {
  DAY_SECONDS = 86400,
  SECOND_NANOS = 1000000000,
};

/* Inlined, so that each constant divisor becomes a multiplication. */
static inline int64_t divide_down(int64_t number, int64_t divisor, uint32_t *rest) {
  int64_t remainder = number % divisor;
  *rest = (uint32_t)(remainder < 0 ? remainder + divisor : remainder);
  return number / divisor - (remainder < 0);
}

static inline pq_moment split(int64_t count, uint32_t per_second) {
  uint32_t rest = 0;
  int64_t seconds = divide_down(count, per_second, &rest);
  return (pq_moment){seconds, rest * (SECOND_NANOS / per_second)};
}

pq_moment pq_moment_from_count(int64_t count, pq_time_unit unit) {
  switch (unit) {
    case PQ_MILLIS:
      return split(count, 1000);
    case PQ_MICROS:
      return split(count, 1000000);
    case PQ_NANOS:
      return split(count, SECOND_NANOS);
    case PQ_SECONDS:
      break;
  }
  return (pq_moment){count, 0};
}

pq_moment pq_moment_from_days(int32_t days) { return (pq_moment){(int64_t)days * DAY_SECONDS, 0}; }

pq_moment pq_moment_from_int96(const uint8_t bytes[static 12]) {
  uint32_t words[3];
  uint32_t odd_nanos = 0;
  memcpy(words, bytes, sizeof words);
  pq_moment moment = split(pq_int96_micros(words, &odd_nanos), 1000000);
  moment.nanos += odd_nanos;
  return moment;
}

static inline bool join(pq_moment moment, uint32_t per_second, int64_t *out) {
  __int128 count =
      (__int128)moment.seconds * per_second + moment.nanos / (SECOND_NANOS / per_second);
  *out = (int64_t)count;
  return count >= INT64_MIN && count <= INT64_MAX;
}

bool pq_moment_count(pq_moment moment, pq_time_unit unit, int64_t *out) {
  switch (unit) {
    case PQ_MILLIS:
      return join(moment, 1000, out);
    case PQ_MICROS:
      return join(moment, 1000000, out);
    case PQ_NANOS:
      return join(moment, SECOND_NANOS, out);
    case PQ_SECONDS:
      break;
  }
  return join(moment, 1, out);
}

/* The calendar repeats every 400 years. With years that start on 1 March the leap day comes last,
 * so centuries, years and months each follow from one division. */
char *pq_put_date(char *out, int64_t days) {
  enum { ERA_DAYS = 146097, FOUR_YEAR_DAYS = 1461, DAYS_FROM_MARCH_0000 = 719468 };
  uint32_t day_of_era = 0;
  int64_t era = divide_down(days + DAYS_FROM_MARCH_0000, ERA_DAYS, &day_of_era);
  uint32_t century = (4 * day_of_era + 3) / ERA_DAYS;
  uint32_t day_of_century = (4 * day_of_era + 3) % ERA_DAYS / 4;
  uint32_t year_of_century = (4 * day_of_century + 3) / FOUR_YEAR_DAYS;
  uint32_t day_of_year = (4 * day_of_century + 3) % FOUR_YEAR_DAYS / 4;
  uint32_t month = (5 * day_of_year + 2) / 153; /* five months make 153 days; March is 0 */
  uint32_t day = (5 * day_of_year + 2) % 153 / 5 + 1;
  int64_t year = era * 400 + (century * 100 + year_of_century + (month >= 10));

  if (year < 0) *out++ = '-';
  uint64_t digits = pq_magnitude(year);
  out = digits < 10000 ? pq_put_padded(out, digits, 4) : pq_put_unsigned(out, digits);
  *out++ = '-';
  out = pq_put_pair(out, month >= 10 ? month - 9 : month + 3);
  *out++ = '-';
  return pq_put_pair(out, day);
}

static inline char *put_clock(char *out, uint64_t seconds, uint32_t nanos) {
  uint64_t hours = seconds / 3600;
  uint32_t rest = (uint32_t)(seconds % 3600);
  out = hours < 100 ? pq_put_pair(out, (uint32_t)hours) : pq_put_unsigned(out, hours);
  *out++ = ':';
  out = pq_put_pair(out, rest / 60);
  *out++ = ':';
  out = pq_put_pair(out, rest % 60);
  if (nanos == 0) return out;
  *out++ = '.';
  out = pq_put_padded(out, nanos, 9);
  while (out[-1] == '0') out--;
  return out;
}

char *pq_put_time(char *out, pq_moment moment) {
  if (moment.seconds >= 0) return put_clock(out, (uint64_t)moment.seconds, moment.nanos);
  *out++ = '-';
  return put_clock(out, pq_magnitude(moment.seconds) - (moment.nanos != 0),
                   moment.nanos ? SECOND_NANOS - moment.nanos : 0);
}

char *pq_put_timestamp(char *out, pq_moment moment) {
  uint32_t second_of_day = 0;
  out = pq_put_date(out, divide_down(moment.seconds, DAY_SECONDS, &second_of_day));
  *out++ = ' ';
  return put_clock(out, second_of_day, moment.nanos);
}
