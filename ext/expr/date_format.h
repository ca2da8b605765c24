/* The fields of strftime(). A format here ends with a NUL, and has %F, %R and %T written out.
 *
 * A format of numbers alone also has an INTEGER form: its fields are the digits of one number, each
 * in a radix of its own. The fields have fixed widths, so those numbers are equal and ordered just
 * as the texts are. */
#ifndef PQ_EXPR_DATE_FORMAT_H
#define PQ_EXPR_DATE_FORMAT_H

#include "expr/dates.h"

/* A moment in the years 0000 to 9999. */
typedef struct pq_civil_time {
  int32_t days; /* since 1970 */
  uint32_t year, month, day;
  uint32_t second; /* of the day */
} pq_civil_time;

/* It counts from the era before the year 0000, so that it needs only unsigned 32-bit divisions,
 * which vector units and GPUs do fast. A day is 128 times 675 seconds. */
PQ_SHARED pq_civil_time pq_civil_time_of(int64_t seconds) {
  enum { DAYS_BEFORE_1970 = PQ_DAYS_FROM_ERA_0 + PQ_ERA_DAYS };
  uint64_t passed = (uint64_t)(seconds + (int64_t)DAYS_BEFORE_1970 * PQ_DAY_SECONDS);
  uint32_t days = (uint32_t)(passed >> 7) / 675;
  pq_date date = pq_date_in_era(days % PQ_ERA_DAYS);
  pq_civil_time time;
  time.days = (int32_t)days - DAYS_BEFORE_1970;
  time.second = (uint32_t)passed - days * PQ_DAY_SECONDS;
  time.year = days / PQ_ERA_DAYS * 400 + (uint32_t)date.year - 400;
  time.month = date.month;
  time.day = date.day;
  return time;
}

/* Sunday is 0. */
PQ_SHARED uint32_t pq_weekday_of(int32_t days) { return (uint32_t)(days + 7 * 200000 + 4) % 7; }

/* Above any value of a field that is a number of a fixed width; 0 for any other field. */
PQ_SHARED uint32_t pq_field_radix(uint32_t field) {
  switch (field) {
    case 'Y':
    case 'G':
      return 10000;
    case 'j':
      return 367;
    case 'g':
      return 100;
    case 'M':
    case 'S':
      return 60;
    case 'U':
    case 'V':
    case 'W':
      return 54;
    case 'd':
    case 'e':
      return 32;
    case 'H':
    case 'k':
      return 25; /* SQLite keeps the hour of '24:00' */
    case 'm':
    case 'I':
    case 'l':
      return 13;
    case 'u':
    case 'w':
      return 8;
    default:
      return 0;
  }
}

PQ_SHARED uint32_t pq_radix_width(uint32_t radix) {
  return radix > 1000 ? 4 : radix > 100 ? 3 : radix > 10 ? 2 : 1;
}

/* %j and the fields of weeks. An ISO week belongs to the year of its Thursday. */
PQ_SHARED uint32_t pq_week_field(uint32_t field, pq_civil_time time) {
  uint32_t since_sunday = pq_weekday_of(time.days), since_monday = (since_sunday + 6) % 7;
  if (field == 'w') return since_sunday;
  if (field == 'u') return since_monday + 1;
  if (field == 'G' || field == 'g' || field == 'V') {
    time.days += 3 - (int32_t)since_monday;
    time.year = (uint32_t)pq_date_of(time.days).year;
    if (field != 'V') return field == 'G' ? time.year : time.year % 100;
  }
  uint32_t passed = (uint32_t)(time.days - pq_days_since_1970(time.year, 1, 1));
  if (field == 'j') return passed + 1;
  return (passed + 7 - (field == 'U' ? since_sunday : field == 'W' ? since_monday : 0)) / 7;
}

/* For a field that has a radix. */
PQ_SHARED uint32_t pq_field_value(uint32_t field, pq_civil_time time) {
  switch (field) {
    case 'Y':
      return time.year;
    case 'm':
      return time.month;
    case 'd':
    case 'e':
      return time.day;
    case 'H':
    case 'k':
      return time.second / 3600;
    case 'I':
    case 'l':
      return (time.second / 3600 + 11) % 12 + 1;
    case 'M':
      return time.second / 60 % 60;
    case 'S':
      return time.second % 60;
    default:
      return pq_week_field(field, time);
  }
}

PQ_SHARED void pq_write_field(pq_text_writer *writer, uint32_t field, uint32_t value) {
  uint32_t width = pq_radix_width(pq_field_radix(field));
  uint64_t digits = pq_four_digits(value) >> 8 * (4 - width);
  if (value < 10 && (field == 'e' || field == 'k' || field == 'l')) digits ^= '0' ^ ' ';
  pq_write_bytes(writer, digits, width);
}

/* ---- The INTEGER form */

PQ_SHARED int64_t pq_format_as_integer(const uint8_t *format, pq_civil_time time) {
  int64_t number = 0;
  for (; *format; format++) {
    if (*format != '%' || *++format == '%') continue;
    number = number * pq_field_radix(*format) + pq_field_value(*format, time);
  }
  return number;
}

/* The same for the text that SQLite wrote. False if it has a year before 0000. */
PQ_SHARED bool pq_formatted_as_integer(const uint8_t *format, pq_cell text, int64_t *out) {
  uint32_t at = 0;
  for (*out = 0; *format; format++) {
    if (*format != '%' || *++format == '%') {
      at++;
      continue;
    }
    uint32_t radix = pq_field_radix(*format), value = 0;
    for (uint32_t end = at + pq_radix_width(radix); at < end; at++) {
      uint32_t digit = pq_byte_at(text, at) == ' ' ? 0 : pq_byte_at(text, at) - '0';
      if (digit > 9) return false;
      value = value * 10 + digit;
    }
    if (value >= radix) return false;
    *out = *out * radix + value;
  }
  return at == text.size;
}

PQ_SHARED pq_cell pq_integer_as_formatted(pq_cell format, uint64_t number, pq_room *room) {
  uint32_t size = 0;
  uint64_t place = 1;
  for (const uint8_t *at = format.bytes; *at; at++) {
    uint32_t radix = *at == '%' ? pq_field_radix(*++at) : 0;
    size += pq_radix_width(radix);
    place *= radix ? radix : 1;
  }
  pq_cell text;
  uint8_t *out = pq_room_take(room, size, &text);
  if (!out) return text;
  pq_text_writer writer = pq_write_at(out);
  for (const uint8_t *at = format.bytes; *at; at++) {
    if (*at != '%' || *++at == '%') {
      pq_write_bytes(&writer, *at, 1);
      continue;
    }
    place /= pq_field_radix(*at);
    pq_write_field(&writer, *at, (uint32_t)(number / place));
    number %= place;
  }
  pq_write_end(&writer);
  return text;
}

#endif
