/* Dates and times, in the proleptic Gregorian calendar with astronomical years. The pq_put_
 * functions write at `out`, add no NUL, and give the end of what they wrote. */
#ifndef PQ_VALUE_CALENDAR_H
#define PQ_VALUE_CALENDAR_H

#include <stdbool.h>
#include <stdint.h>

#include "decode/moment.h"
#include "format/schema.h"

pq_moment pq_moment_from_count(int64_t count, pq_time_unit unit);
pq_moment pq_moment_from_days(int32_t days);
pq_moment pq_moment_from_int96(const uint8_t bytes[static 12]);

/* From a 96-bit count. False if its seconds do not fit. */
bool pq_moment_from_wide(const uint8_t bytes[static 12], pq_time_unit unit, pq_moment *out);

/* The moment in another unit, rounded down. False if that does not fit. */
bool pq_moment_count(pq_moment moment, pq_time_unit unit, int64_t *out);

char *pq_put_date(char *out, int64_t days);     /* YYYY-MM-DD */
char *pq_put_time(char *out, pq_moment moment); /* [-]HH:MM:SS[.fraction] */

/* YYYY-MM-DD HH:MM:SS[.fraction], with at least so many digits of the fraction. */
char *pq_put_timestamp(char *out, pq_moment moment, uint32_t fraction_digits);

#endif
