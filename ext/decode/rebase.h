/* Rebasing: from Spark's hybrid calendar, which is Julian before 1582-10-15, to the proleptic
 * Gregorian one. A value keeps its year, month, day and time of day in UTC, and so changes its
 * count since 1970. A 29 February that only the Julian calendar has becomes 1 March, as the day
 * after it does too. So dates keep their order, but the timestamps of those two days mingle. */
#ifndef PQ_DECODE_REBASE_H
#define PQ_DECODE_REBASE_H

#include "decode/moment.h"

/* What a column's stored values count, if they must be rebased. */
typedef enum pq_rebase {
  PQ_REBASE_NONE,
  PQ_REBASE_DAYS,
  PQ_REBASE_MILLIS,
  PQ_REBASE_MICROS,
  PQ_REBASE_INT96,
} pq_rebase;

enum { PQ_FIRST_GREGORIAN_DAY = -141427 }; /* 1582-10-15, in days since 1970 */

#define PQ_MILLIS_IN_DAY INT64_C(86400000)
#define PQ_MICROS_IN_DAY INT64_C(86400000000)

/* The days that rebasing adds in a century. Century 0 starts on 1 March of the year 0, and three of
 * every four end with a leap day that the Gregorian calendar lacks. */
PQ_SHARED int64_t pq_century_shift(int64_t century) {
  return 2 - century + pq_floor_divide(century, 4);
}

/* Rebase a count of units since 1970. It cannot overflow, since the far past moves forward. */
PQ_SHARED int64_t pq_rebase_count(int64_t count, int64_t per_day) {
  enum { CENTURY_DAYS = 36525, DAYS_FROM_JULIAN_MARCH_0000 = 719470 };
  if (count >= PQ_FIRST_GREGORIAN_DAY * per_day) return count;
  int64_t days = pq_floor_divide(count, per_day) + DAYS_FROM_JULIAN_MARCH_0000;
  return count + pq_century_shift(pq_floor_divide(days, CENTURY_DAYS)) * per_day;
}

PQ_SHARED void pq_int96_store(int64_t micros, uint32_t odd_nanos, uint32_t *words) {
  int64_t days = pq_floor_divide(micros, PQ_MICROS_IN_DAY);
  uint64_t nanos = ((uint64_t)micros - (uint64_t)days * PQ_MICROS_IN_DAY) * 1000 + odd_nanos;
  words[0] = (uint32_t)nanos;
  words[1] = (uint32_t)(nanos >> 32);
  words[2] = (uint32_t)(days + PQ_JULIAN_1970);
}

PQ_SHARED void pq_rebase_int96(uint32_t *words) {
  uint32_t odd_nanos = 0;
  int64_t micros = pq_int96_micros(words, &odd_nanos);
  int64_t rebased = pq_rebase_count(micros, PQ_MICROS_IN_DAY);
  if (rebased != micros) pq_int96_store(rebased, odd_nanos, words);
}

/* Rebase in place every `step`th of `count` aligned values, from number `first` on. */
PQ_SHARED void pq_rebase_values(uint32_t rebase, void *values, size_t first, size_t count,
                                size_t step) {
  int32_t *days = (int32_t *)values;
  int64_t *ticks = (int64_t *)values;
  if (rebase == PQ_REBASE_DAYS) {
    for (size_t i = first; i < count; i += step) days[i] = (int32_t)pq_rebase_count(days[i], 1);
  } else if (rebase == PQ_REBASE_MILLIS) {
    for (size_t i = first; i < count; i += step)
      ticks[i] = pq_rebase_count(ticks[i], PQ_MILLIS_IN_DAY);
  } else if (rebase == PQ_REBASE_MICROS) {
    for (size_t i = first; i < count; i += step)
      ticks[i] = pq_rebase_count(ticks[i], PQ_MICROS_IN_DAY);
  } else if (rebase == PQ_REBASE_INT96) {
    for (size_t i = first; i < count; i += step) pq_rebase_int96((uint32_t *)values + 3 * i);
  }
}

#endif
