/* Dates and timestamps in the years 0000 to 9999, as text and as counts. */
#ifndef PQ_EXPR_DATES_H
#define PQ_EXPR_DATES_H

#include "expr/numbers.h"
#include "expr/time_text.h"

#define PQ_FIRST_SECOND INT64_C(-62167219200)
#define PQ_LAST_SECOND INT64_C(253402300799)

/* The unit of a count since 1970. */
typedef enum pq_tick {
  PQ_TICK_NONE,
  PQ_TICK_MILLIS,
  PQ_TICK_MICROS,
  PQ_TICK_NANOS,
  PQ_TICK_DAYS,
} pq_tick;

PQ_SHARED pq_moment pq_moment_of_ticks(int64_t count, uint32_t tick) {
  if (tick == PQ_TICK_DAYS) return pq_moment_split(count * PQ_DAY_SECONDS, 1);
  if (tick == PQ_TICK_MILLIS) return pq_moment_split(count, 1000);
  if (tick == PQ_TICK_MICROS) return pq_moment_split(count, 1000000);
  return pq_moment_split(count, PQ_SECOND_NANOS);
}

/* For a tick below a second. */
PQ_SHARED uint32_t pq_ticks_in_second(uint32_t tick) {
  return tick == PQ_TICK_MILLIS ? 1000 : tick == PQ_TICK_MICROS ? 1000000 : PQ_SECOND_NANOS;
}

/* False unless the moment is in the years 0000 to 9999, and is a whole count that fits. */
PQ_SHARED bool pq_ticks_of(pq_moment moment, uint32_t tick, int64_t *out) {
  if (moment.seconds < PQ_FIRST_SECOND || moment.seconds > PQ_LAST_SECOND) return false;
  if (tick == PQ_TICK_DAYS) {
    *out = moment.seconds / PQ_DAY_SECONDS;
    return moment.nanos == 0 && moment.seconds % PQ_DAY_SECONDS == 0;
  }
  int64_t per_second = pq_ticks_in_second(tick), whole = 0;
  uint64_t part = moment.nanos * (uint64_t)per_second;
  return part % PQ_SECOND_NANOS == 0 && pq_product_fits(moment.seconds, per_second, &whole) &&
         pq_calculate_integers(PQ_OP_ADD, whole, (int64_t)(part / PQ_SECOND_NANOS), out);
}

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

/* Read up to nine decimals of a second, and give where they end. The first eight are summed in
 * pairs, fours and eights within one word. */
PQ_SHARED uint32_t pq_read_nanos(pq_cell text, uint32_t at, uint32_t *out) {
  uint64_t word = pq_word_at(text, at), others = pq_mark_between(word, '0', '9') ^ PQ_ALL_MARKS;
  uint32_t count = others ? pq_first_mark(others) : 8;
  word = pq_load_at_most(text.bytes + at, count) & 0x0F * PQ_EACH_BYTE;
  word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFU;
  word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFU;
  *out = (uint32_t)(word * 10000 + (word >> 32)) * 10;
  uint32_t ninth = pq_byte_at(text, at + count) - '0';
  if (ninth < 10) *out += ninth;
  return at + count + (ninth < 10);
}

/* What follows the minutes: perhaps seconds and up to nine decimals, and perhaps `Z` or a zone such
 * as +02:00. `offset` gets the zone's seconds. */
PQ_SHARED bool pq_read_rest_of_time(pq_cell text, uint32_t at, pq_moment *out, int32_t *offset) {
  if (pq_byte_at(text, at) == ':') {
    uint32_t second = pq_pair_in(pq_word_at(text, at), 1);
    if (second > 59) return false;
    out->seconds += second;
    at += 3;
    if (pq_byte_at(text, at) == '.' && pq_byte_at(text, at + 1) - '0' < 10)
      at = pq_read_nanos(text, at + 1, &out->nanos);
  }
  uint64_t zone = pq_word_at(text, at);
  if (text.size - at != 6) return at + (zone == 'Z') == text.size;
  uint32_t sign = (uint8_t)zone, hours = pq_pair_in(zone, 1), minutes = pq_pair_in(zone, 4);
  *offset = (int32_t)(hours * 60 + minutes) * (sign == '-' ? -60 : 60);
  return (sign == '+' || sign == '-') && hours <= 14 && (uint8_t)(zone >> 24) == ':' &&
         minutes <= 59;
}

/* False unless it is a day that exists, perhaps with a time before 24:00, in a spelling on which
 * all versions of SQLite agree. */
PQ_SHARED bool pq_read_plain_time(pq_cell text, pq_moment *out, int32_t *offset) {
  enum { DATE_SIZE = 10, MINUTES_SIZE = 16 };
  if (text.size < DATE_SIZE) return false;
  uint64_t word = pq_load64(text.bytes), next = pq_word_at(text, 8);
  uint32_t century = pq_pair_in(word, 0), year = pq_pair_in(word, 2), month = pq_pair_in(word, 5);
  uint32_t day = pq_pair_in(next, 0);
  if (century > 99 || year > 99 || month - 1 > 11 || (uint8_t)(word >> 32) != '-' ||
      word >> 56 != '-' || day - 1 >= pq_days_in_month(century * 100 + year, month)) {
    return false;
  }
  out->seconds = pq_days_since_1970(century * 100 + year, month, day) * PQ_DAY_SECONDS;
  out->nanos = 0;
  *offset = 0;
  if (text.size == DATE_SIZE) return true;
  uint32_t gap = (uint8_t)(next >> 16), hour = pq_pair_in(next, 3), minute = pq_pair_in(next, 6);
  if ((gap != ' ' && gap != 'T') || hour > 23 || (uint8_t)(next >> 40) != ':' || minute > 59)
    return false;
  out->seconds += hour * 3600 + minute * 60;
  return pq_read_rest_of_time(text, MINUTES_SIZE, out, offset);
}

/* True only for text in which SQLite sees no time, as in most words. */
PQ_SHARED bool pq_is_no_time(pq_cell a) {
  if (!pq_cell_has_bytes(a)) return false;
  uint32_t start = ((uint32_t)pq_word_at(a, 0) & 0xFFFFFF) | 0x202020;
  return a.size == 0 || (a.bytes[0] > '9' && start != ('n' | 'o' << 8 | 'w' << 16) &&
                         start != ('s' | 'u' << 8 | 'b' << 16));
}

#endif
