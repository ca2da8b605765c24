/* The text of dates and timestamps in the years 0000 to 9999, and strftime() of such text. */
#ifndef PQ_EXPR_DATES_H
#define PQ_EXPR_DATES_H

#include "expr/numbers.h"
#include "expr/time_text.h"

/* As value/calendar.h writes it. The moment has no more digits than `fraction_digits`, if any. */
PQ_SHARED pq_cell pq_moment_text(pq_moment moment, bool has_time, uint32_t fraction_digits,
                                 pq_room *room) {
  uint32_t second = 0;
  pq_date date = pq_date_of(pq_divide_down(moment.seconds, PQ_DAY_SECONDS, &second));
  if (date.year < 0 || date.year > 9999) return pq_cell_fallback();
  uint32_t size = !has_time ? 10 : moment.nanos == 0 ? 19 : 29;
  for (uint32_t rest = moment.nanos; rest != 0 && rest % 10 == 0; rest /= 10) size--;
  if (fraction_digits > 0) size = 20 + fraction_digits;

  pq_cell text;
  uint8_t *out = pq_room_take(room, size, &text);
  if (!out) return text;
  pq_store_word(out, pq_four_digits((uint32_t)date.year) | (uint64_t)'-' << 32 |
                         pq_two_digits(date.month) << 40 | (uint64_t)'-' << 56);
  uint64_t word = pq_two_digits(date.day);
  if (has_time) {
    word |= ' ' << 16 | pq_two_digits(second / 3600) << 24 | (uint64_t)':' << 40 |
            pq_two_digits(second / 60 % 60) << 48;
    uint64_t fraction = size == 19 ? 0 : pq_eight_digits(moment.nanos / 10);
    pq_store_word(out + 16, ':' | pq_two_digits(second % 60) << 8 | '.' << 24 | fraction << 32);
    if (size > 24)
      pq_store_word(out + 24, fraction >> 32 | (uint64_t)('0' + moment.nanos % 10) << 32);
  }
  pq_store_word(out + 8, word);
  return text;
}

/* The two digits at byte `at` of a word, or 100 if they are not digits. */
PQ_SHARED uint32_t pq_pair_in(uint64_t word, uint32_t at) {
  uint32_t tens = (uint8_t)(word >> 8 * at) - (uint32_t)'0';
  uint32_t ones = (uint8_t)(word >> (8 * at + 8)) - (uint32_t)'0';
  return tens < 10 && ones < 10 ? tens * 10 + ones : 100;
}

/* Whether the text has, after its date, just a time before 24:00 and perhaps a `Z`. In the last
 * half millisecond of a day after the 28th, some versions of SQLite go on to the next. */
PQ_SHARED bool pq_has_plain_time(pq_cell text, uint32_t day) {
  enum { CLOCK = 11, MOST_SIZE = 40 };
  uint32_t end = text.size - (text.bytes[text.size - 1] == 'Z');
  if (end < CLOCK + 5 || end > MOST_SIZE) return false;
  if (text.bytes[CLOCK - 1] != ' ' && text.bytes[CLOCK - 1] != 'T') return false;
  uint64_t clock = pq_word_at(text, CLOCK);
  uint32_t hour = pq_pair_in(clock, 0), minute = pq_pair_in(clock, 3),
           second = pq_pair_in(clock, 6);
  if (hour > 23 || (uint8_t)(clock >> 16) != ':' || minute > 59) return false;
  if (end == CLOCK + 5) return true;
  if ((uint8_t)(clock >> 40) != ':' || second > 59) return false;
  if (end == CLOCK + 8) return true;
  if (text.bytes[CLOCK + 8] != '.' || end == CLOCK + 9 || pq_skip_digits(text, CLOCK + 9) != end)
    return false;
  if (day <= 28 || hour < 23 || minute < 59 || second < 59) return true;
  uint64_t fraction = pq_word_at(text, CLOCK + 9);
  return pq_pair_in(fraction, 0) != 99 || pq_pair_in(fraction, 2) - 94 > 5;
}

/* False unless it is a day that exists, on which all versions of SQLite agree. */
PQ_SHARED bool pq_read_date(pq_cell text, pq_date *out) {
  if (text.size < 10) return false;
  uint64_t word = pq_load64(text.bytes);
  uint32_t century = pq_pair_in(word, 0), year = pq_pair_in(word, 2), month = pq_pair_in(word, 5);
  uint32_t day = pq_pair_in(pq_load16(text.bytes + 8), 0);
  if (century > 99 || year > 99 || month - 1 > 11 || (uint8_t)(word >> 32) != '-' ||
      word >> 56 != '-')
    return false;
  uint32_t last = century < 4 ? 28 : pq_days_in_month(century * 100 + year, month);
  out->year = century * 100 + year;
  out->month = month;
  out->day = day;
  return day - 1 < last && (text.size == 10 || pq_has_plain_time(text, day));
}

/* True only where SQLite sees no time: a number that is no Julian day, or most words. */
PQ_SHARED bool pq_is_no_time(pq_cell a) {
  if (!pq_cell_has_bytes(a)) return pq_number_as_real(a) < 0 || pq_number_as_real(a) > 5373485;
  uint32_t start = ((uint32_t)pq_word_at(a, 0) & 0xFFFFFF) | 0x202020;
  return a.size == 0 || (a.bytes[0] > '9' && start != ('n' | 'o' << 8 | 'w' << 16) &&
                         start != ('s' | 'u' << 8 | 'b' << 16));
}

PQ_SHARED pq_cell pq_strftime(pq_cell a, pq_cell format, uint32_t start, pq_room *room) {
  pq_date date;
  if (!pq_cell_has_bytes(a) || !pq_read_date(a, &date))
    return pq_is_no_time(a) ? pq_cell_null() : pq_cell_fallback();
  if (start >= PQ_START_OF_MONTH) date.day = 1;
  if (start == PQ_START_OF_YEAR) date.month = 1;

  if (format.size == 0) return pq_cell_fallback();
  uint32_t size = format.size;
  for (uint32_t at = 0; at < format.size; at++) {
    if (format.bytes[at] == 0) return pq_cell_fallback();
    if (format.bytes[at] != '%') continue;
    uint32_t field = pq_byte_at(format, ++at);
    if (field != 'Y' && field != 'm' && field != 'd' && field != '%') return pq_cell_fallback();
    size = size + 2 * (field == 'Y') - (field == '%');
  }
  pq_cell text;
  uint8_t *out = pq_room_take(room, size, &text);
  if (!out) return text;
  pq_text_writer writer = pq_write_at(out);
  for (uint32_t at = 0; at < format.size; at++) {
    uint32_t field = format.bytes[at] == '%' ? format.bytes[++at] : 0;
    if (field == 'Y') {
      pq_write_bytes(&writer, pq_four_digits((uint32_t)date.year), 4);
    } else if (field == 'm' || field == 'd') {
      pq_write_bytes(&writer, pq_two_digits(field == 'm' ? date.month : date.day), 2);
    } else {
      pq_write_bytes(&writer, format.bytes[at], 1);
    }
  }
  pq_write_end(&writer);
  return text;
}

#endif
