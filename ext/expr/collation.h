/* The collations of columns that hold times or numbers as text. Each is defined by a sort key: two
 * texts compare as the bytes of their keys do. Text that is no time, or no number, is its own key.
 *
 * The key of an ordinary time is its usual spelling, so a prefix such as '2024-02' compares with it
 * as text. Both collations of time order moments alike, and put a time without a date on
 * 2000-01-01, as SQLite does. They differ in whether that usual spelling has a date. */
#ifndef PQ_EXPR_COLLATION_H
#define PQ_EXPR_COLLATION_H

#include "expr/number_text.h"

typedef enum pq_collation {
  PQ_COLLATION_BINARY,
  PQ_COLLATION_TIMESTAMP, /* dates too */
  PQ_COLLATION_TIME,
  PQ_COLLATION_NUMBER,
  PQ_COLLATION_NOCASE, /* these two are SQLite's own, and no Parquet column has them */
  PQ_COLLATION_RTRIM,
  PQ_COLLATION_COUNT,
} pq_collation;

enum { PQ_DAY_OF_2000 = 10957 }; /* the date of a time that has none */

/* A key is at most this much longer than its text. That of a time or a number holds no NUL. */
enum { PQ_SORT_KEY_HEAD = 32 };

/* The bytes of `head`, and then the digits of a number or the whole of some other text. */
typedef struct pq_sort_key {
  uint32_t size, head_size;
  uint8_t head[PQ_SORT_KEY_HEAD];
  pq_parsed_number tail;
} pq_sort_key;

/* The digits of a negative number are reversed, and end with a byte above them all. */
PQ_SHARED uint8_t pq_sort_key_byte(const pq_sort_key *key, uint32_t index) {
  if (index < key->head_size) return key->head[index];
  index -= key->head_size;
  if (index == key->tail.count) return '9' + 1;
  uint8_t byte = pq_number_digit(&key->tail, index);
  return key->tail.is_negative ? (uint8_t)('0' + '9' - byte) : byte;
}

/* Add a mark, unless it is 0, and then the last `count` digits of a number. */
PQ_SHARED void pq_key_add(pq_sort_key *key, uint8_t mark, uint32_t number, uint32_t base,
                          uint32_t count) {
  if (mark) key->head[key->head_size++] = mark;
  key->head_size += count;
  for (uint32_t i = 1; i <= count; i++, number /= base)
    key->head[key->head_size - i] = (uint8_t)('0' + number % base);
}

/* A signed number below 2^55, as 14 bytes in its order. */
PQ_SHARED void pq_key_add_signed(pq_sort_key *key, uint8_t mark, int64_t number) {
  uint64_t biased = (uint64_t)number + ((uint64_t)1 << 55);
  pq_key_add(key, mark, (uint32_t)(biased >> 28), 16, 7);
  pq_key_add(key, 0, (uint32_t)biased, 16, 7);
}

/* A year outside 0000 to 9999, or an hour outside 00 to 99, starts below or above every digit. The
 * byte after that is in no valid text. */
PQ_SHARED void pq_key_of_time(pq_collation collation, pq_parsed_time time, pq_sort_key *key) {
  enum { FIRST_DAY = -719528, LAST_DAY = 2932896, MOST_HOURS = 99 };
  bool has_date = collation == PQ_COLLATION_TIMESTAMP;
  int64_t days = time.days + (has_date - time.has_date) * (int64_t)PQ_DAY_OF_2000;
  int64_t hour = time.second / 3600 + (has_date ? 0 : days * 24);
  bool is_before = days < (has_date ? FIRST_DAY : 0);
  if (is_before || days > LAST_DAY || hour > MOST_HOURS) {
    pq_key_add(key, is_before ? '-' : ':', 0, 16, 0);
    pq_key_add_signed(key, 0xFF, days);
    pq_key_add(key, 0, time.second, 16, 5);
    pq_key_add(key, 0, time.nanos, 16, 8);
    return;
  }
  if (has_date) {
    pq_date date = pq_date_of(days);
    pq_key_add(key, 0, (uint32_t)date.year, 10, 4);
    pq_key_add(key, '-', date.month, 10, 2);
    pq_key_add(key, '-', date.day, 10, 2);
  }
  pq_key_add(key, has_date ? ' ' : 0, (uint32_t)hour, 10, 2);
  pq_key_add(key, ':', time.second / 60 % 60, 10, 2);
  pq_key_add(key, ':', time.second % 60, 10, 2);
  if (time.nanos == 0) return;
  pq_key_add(key, '.', time.nanos, 10, 9);
  while (key->head[key->head_size - 1] == '0') key->head_size--;
}

/* The first byte says whether it is negative, zero or positive, and puts it before any word. */
PQ_SHARED void pq_key_of_number(pq_parsed_number number, pq_sort_key *key) {
  enum { NEGATIVE = 1, ZERO, POSITIVE };
  uint8_t sign = number.is_negative ? NEGATIVE : number.count == 0 ? ZERO : POSITIVE;
  pq_key_add_signed(key, sign, number.is_negative ? -number.exponent : number.exponent);
  key->tail = number;
}

/* The key points into the text. */
PQ_SHARED void pq_sort_key_of(pq_collation collation, const uint8_t *text, uint32_t size,
                              pq_sort_key *key) {
  pq_parsed_number whole = {text, size, size, 0, false}, number;
  pq_parsed_time time;
  key->head_size = 0;
  key->tail = whole;
  if (collation == PQ_COLLATION_NUMBER) {
    if (pq_parse_number(text, size, &number)) pq_key_of_number(number, key);
    /* SQLite writes an infinity so. "Inf" is above all numbers, like any word. */
    if (size == 4 && text[0] == '-' && text[1] == 'I' && text[2] == 'n' && text[3] == 'f')
      key->tail.count = 0;
  } else if (collation != PQ_COLLATION_BINARY && pq_parse_time(text, size, &time)) {
    pq_key_of_time(collation, time, key);
    key->tail.count = 0;
  }
  key->size = key->head_size + key->tail.count + key->tail.is_negative;
}

PQ_SHARED void pq_sort_key_write(const pq_sort_key *key, uint8_t *out) {
  for (uint32_t i = 0; i < key->size; i++) out[i] = pq_sort_key_byte(key, i);
}

/* Whether eight bytes have digits where the pattern has '0', and its other bytes elsewhere. */
PQ_SHARED bool pq_has_pattern(const uint8_t *text, uint64_t pattern) {
  const uint64_t each = 0x0101010101010101U;
  uint64_t marks = ((pattern ^ '0' * each) + 0x7F * each) >> 7 & each; /* 1 where it is not '0' */
  uint64_t difference = pq_load64(text) ^ pattern;
  return !((difference | (difference + 0x76 * each + 9 * marks)) & 0x80 * each);
}

/* Whether it is laid out as we write a date or a timestamp, with an hour below 24. Two such texts
 * of one size are in the order of their bytes, even if one names a day that does not exist. */
PQ_SHARED bool pq_is_usual_timestamp(const uint8_t *text, uint32_t size) {
  enum { DATE = 10, SECONDS = 19, NANOS = 29 };
  const uint64_t month = 0x2D30302D30303030U; /* 0000-00- */
  const uint64_t clock = 0x30303A30303A3030U; /* 00:00:00 */
  if (size < DATE || !pq_has_pattern(text, month)) return false;
  if (size == DATE) return true;
  if (size < SECONDS || size > NANOS || text[DATE] != ' ' ||
      !pq_has_pattern(text + DATE + 1, clock) || (text[11] - '0') * 10 + text[12] - '0' > 23) {
    return false;
  }
  if (size == SECONDS) return true;
  bool is_fraction = text[SECONDS] == '.' && size > SECONDS + 1;
  for (uint32_t i = SECONDS + 1; i < size; i++) is_fraction &= text[i] - (uint32_t)'0' < 10;
  return is_fraction;
}

#endif
