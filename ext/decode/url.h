/* Percent-decoding, as Python's unquote_to_bytes does it: `%` and two hex digits become that byte,
 * and every other byte stays. */
#ifndef PQ_DECODE_URL_H
#define PQ_DECODE_URL_H

#include "decode/bytes.h"

typedef enum pq_url_mode {
  PQ_URL_NONE,
  PQ_URL_PLAIN,
  PQ_URL_FORM, /* `+` is a space too */
} pq_url_mode;

PQ_SHARED bool pq_is_hex(uint32_t byte) { return byte - '0' < 10 || (byte | 0x20) - 'a' < 6; }

/* Of the low byte, which must be a hex digit. */
PQ_SHARED uint32_t pq_hex_value(uint32_t digit) { return (digit & 15) + (digit >> 6 & 1) * 9; }

#endif
