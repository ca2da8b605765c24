#include "value/calendar.h"

#include <string.h>

#include "value/digits.h"

pq_moment pq_moment_from_count(int64_t count, pq_time_unit unit) {
  switch (unit) {
    case PQ_MILLIS:
      return pq_moment_split(count, 1000);
    case PQ_MICROS:
      return pq_moment_split(count, 1000000);
    case PQ_NANOS:
      return pq_moment_split(count, PQ_SECOND_NANOS);
    case PQ_SECONDS:
      break;
  }
  return (pq_moment){count, 0};
}

pq_moment pq_moment_from_days(int32_t days) {
  return (pq_moment){(int64_t)days * PQ_DAY_SECONDS, 0};
}

pq_moment pq_moment_from_int96(const uint8_t bytes[static 12]) {
  uint32_t words[3];
  memcpy(words, bytes, sizeof words);
  return pq_moment_of_int96(words);
}

bool pq_moment_from_wide(const uint8_t bytes[static 12], pq_time_unit unit, pq_moment *out) {
  static const uint32_t in_second[] = {1, 1000, 1000000, PQ_SECOND_NANOS};
  uint32_t words[3];
  memcpy(words, bytes, sizeof words);
  bool fits = pq_divide_wide(words, in_second[unit], &out->seconds, &out->nanos);
  out->nanos *= PQ_SECOND_NANOS / in_second[unit];
  return fits;
}

static inline bool join(pq_moment moment, uint32_t per_second, int64_t *out) {
  __int128 count =
      (__int128)moment.seconds * per_second + moment.nanos / (PQ_SECOND_NANOS / per_second);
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
      return join(moment, PQ_SECOND_NANOS, out);
    case PQ_SECONDS:
      break;
  }
  return join(moment, 1, out);
}

char *pq_put_date(char *out, int64_t days) {
  pq_date date = pq_date_of(days);
  if (date.year < 0) *out++ = '-';
  uint64_t digits = pq_magnitude(date.year);
  out = digits < 10000 ? pq_put_padded(out, digits, 4) : pq_put_unsigned(out, digits);
  *out++ = '-';
  out = pq_put_pair(out, date.month);
  *out++ = '-';
  return pq_put_pair(out, date.day);
}

static inline char *put_clock(char *out, uint64_t seconds, uint32_t nanos, uint32_t digits) {
  uint64_t hours = seconds / 3600;
  uint32_t rest = (uint32_t)(seconds % 3600);
  out = hours < 100 ? pq_put_pair(out, (uint32_t)hours) : pq_put_unsigned(out, hours);
  *out++ = ':';
  out = pq_put_pair(out, rest / 60);
  *out++ = ':';
  out = pq_put_pair(out, rest % 60);
  if (nanos == 0 && digits == 0) return out;
  *out++ = '.';
  const char *least_end = out + digits;
  out = pq_put_padded(out, nanos, 9);
  while (out > least_end && out[-1] == '0') out--;
  return out;
}

char *pq_put_time(char *out, pq_moment moment) {
  if (moment.seconds >= 0) return put_clock(out, (uint64_t)moment.seconds, moment.nanos, 0);
  *out++ = '-';
  return put_clock(out, pq_magnitude(moment.seconds) - (moment.nanos != 0),
                   moment.nanos ? PQ_SECOND_NANOS - moment.nanos : 0, 0);
}

char *pq_put_timestamp(char *out, pq_moment moment, uint32_t fraction_digits) {
  uint32_t second_of_day = 0;
  out = pq_put_date(out, pq_divide_down(moment.seconds, PQ_DAY_SECONDS, &second_of_day));
  *out++ = ' ';
  return put_clock(out, second_of_day, moment.nanos, fraction_digits);
}
