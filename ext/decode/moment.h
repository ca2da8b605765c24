/* Counts of time, and days in the proleptic Gregorian calendar with astronomical years. */
#ifndef PQ_DECODE_MOMENT_H
#define PQ_DECODE_MOMENT_H

#include "decode/cast.h"

enum { PQ_DAY_SECONDS = 86400, PQ_SECOND_NANOS = 1000000000 };

/* A time since 1970 or since midnight, in a form that holds every unit's whole range. */
typedef struct pq_moment {
  int64_t seconds; /* rounded down */
  uint32_t nanos;
} pq_moment;

typedef struct pq_date {
  int64_t year;
  uint32_t month, day; /* from 1 */
} pq_date;

/* Inlined, so that each constant divisor becomes a multiplication. */
PQ_SHARED int64_t pq_divide_down(int64_t number, int64_t divisor, uint32_t *rest) {
  int64_t remainder = number % divisor;
  *rest = (uint32_t)(remainder < 0 ? remainder + divisor : remainder);
  return number / divisor - (remainder < 0);
}

PQ_SHARED pq_moment pq_moment_split(int64_t count, uint32_t per_second) {
  pq_moment moment = {0, 0};
  moment.seconds = pq_divide_down(count, per_second, &moment.nanos);
  moment.nanos *= PQ_SECOND_NANOS / per_second;
  return moment;
}

PQ_SHARED pq_moment pq_moment_of_int96(const uint32_t *words) {
  uint32_t odd_nanos = 0;
  pq_moment moment = pq_moment_split(pq_int96_micros(words, &odd_nanos), 1000000);
  moment.nanos += odd_nanos;
  return moment;
}

/* The calendar repeats every era of 400 years. Era 0 starts on 0000-03-01. */
enum { PQ_ERA_DAYS = 146097, PQ_DAYS_FROM_ERA_0 = 719468 };

/* The year is counted from the start of the era. With years that start on 1 March the leap day
 * comes last, so centuries, years and months each follow from one division. */
PQ_SHARED pq_date pq_date_in_era(uint32_t day_of_era) {
  enum { FOUR_YEAR_DAYS = 1461 };
  uint32_t century = (4 * day_of_era + 3) / PQ_ERA_DAYS;
  uint32_t day_of_century = (4 * day_of_era + 3) % PQ_ERA_DAYS / 4;
  uint32_t year_of_century = (4 * day_of_century + 3) / FOUR_YEAR_DAYS;
  uint32_t day_of_year = (4 * day_of_century + 3) % FOUR_YEAR_DAYS / 4;
  uint32_t month = (5 * day_of_year + 2) / 153; /* five months make 153 days; March is 0 */
  pq_date date = {century * 100 + year_of_century + (month >= 10),
                  month >= 10 ? month - 9 : month + 3, (5 * day_of_year + 2) % 153 / 5 + 1};
  return date;
}

PQ_SHARED pq_date pq_date_of(int64_t days) {
  uint32_t day_of_era = 0;
  int64_t era = pq_divide_down(days + PQ_DAYS_FROM_ERA_0, PQ_ERA_DAYS, &day_of_era);
  pq_date date = pq_date_in_era(day_of_era);
  date.year += era * 400;
  return date;
}

#endif
