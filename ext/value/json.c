#include "value/json.h"

#include <math.h>

#include "base/memory.h"
#include "value/decimal.h"
#include "value/digits.h"
#include "value/real.h"

#define NOINLINE __attribute__((noinline))

enum {
  LANES = 16,
  STRING_SLACK = 2 * LANES, /* the quotes, one escape, and a whole vector stored at the end */
  INTEGER_ROOM = 24,        /* a sign, 19 digits and the punctuation around them */
  RUN = 128,                /* integers written for one check of the room */
};

typedef uint8_t lanes __attribute__((vector_size(LANES)));

bool pq_json_fail_length(pq_json *json) {
  return pq_json_fail(json, PQ_TOO_BIG,
                      "string or blob too big: its JSON is longer than SQLite's length limit of "
                      "%zu bytes",
                      json->limit);
}

/* ---- Strings */

/* Copy a vector, and count its leading bytes that need no escape. */
static inline size_t copy_plain(char *out, const uint8_t *bytes) {
  lanes text;
  uint64_t halves[2];
  memcpy(&text, bytes, LANES);
  memcpy(out, &text, LANES);
  lanes special = (lanes)((text < 0x20) | (text == '"') | (text == '\\'));
  memcpy(halves, &special, LANES);
  if (!(halves[0] | halves[1])) return LANES;
  return (size_t)(halves[0] ? __builtin_ctzll(halves[0]) : 64 + __builtin_ctzll(halves[1])) / 8;
}

static char *put_escape(char *out, uint8_t byte) {
  static const char letters[] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                 ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
  out[0] = '\\';
  out[1] = letters[byte];
  if (letters[byte]) return out + 2;
  out[1] = 'u';
  pq_put_padded(out + 2, byte >> 4, 3);
  out[5] = "0123456789abcdef"[byte & 15];
  return out + 6;
}

bool pq_json_string(pq_json *json, const uint8_t *bytes, size_t size) {
  if (!pq_json_fits(json, size) || !pq_json_room(json, size + STRING_SLACK)) return false;
  char *out = json->at;
  *out++ = '"';
  for (;;) {
    size_t plain = copy_plain(out, bytes);
    if (plain >= size) break;
    if (plain == LANES) {
      out += LANES, bytes += LANES, size -= LANES;
      continue;
    }
    json->at = put_escape(out + plain, bytes[plain]);
    bytes += plain + 1, size -= plain + 1;
    if (!pq_json_room(json, size + STRING_SLACK)) return false;
    out = json->at;
  }
  out[size] = '"';
  json->at = out + size + 1;
  return true;
}

static inline char hex_digit(unsigned nibble) { return (char)(nibble + (nibble < 10 ? 48 : 55)); }

bool pq_json_hex(pq_json *json, const uint8_t *bytes, size_t size) {
  if (!pq_json_fits(json, 2 * size) || !pq_json_room(json, 2 * size + 2)) return false;
  char *out = json->at;
  *out++ = '"';
  for (size_t i = 0; i < size; i++) {
    uint8_t byte = bytes[i];
    out[2 * i] = hex_digit(byte >> 4);
    out[2 * i + 1] = hex_digit(byte & 15);
  }
  out[2 * size] = '"';
  json->at = out + 2 * size + 1;
  return true;
}

/* In place, from the end. JSON text has no control characters. */
bool pq_json_quote(pq_json *json, size_t start) {
  if (json->start[start] == '"') return true;
  size_t size = pq_json_size(json) - start, more = 2;
  for (const char *at = json->start + start; at < json->at; at++) more += *at == '"' || *at == '\\';
  if (!pq_json_fits(json, more) || !pq_json_room(json, more)) return false;
  json->at += more;
  char *out = json->at;
  *--out = '"';
  while (size-- > 0) {
    char letter = *--out = json->start[start + size];
    if (letter == '"' || letter == '\\') *--out = '\\';
  }
  *--out = '"';
  return true;
}

/* ---- Numbers */

/* The digits of a number below 10^8, a byte each, the first in the lowest. */
static inline uint64_t spread_digits(uint64_t number) {
  uint64_t fours = number / 10000 | number % 10000 << 32;
  uint64_t hundreds = fours * 10486 >> 20 & 0x0000007F0000007F;
  uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
  uint64_t tens = pairs * 103 >> 10 & 0x000F000F000F000F;
  return tens | (pairs - 10 * tens) << 8;
}

static inline void store_digits(char *out, uint64_t digits) {
  digits |= 0x3030303030303030;
  memcpy(out, &digits, sizeof digits);
}

/* No branch depends on the count of digits. */
static inline char *put_short(char *out, uint32_t number) {
  uint64_t digits = spread_digits(number);
  unsigned zeros = (unsigned)__builtin_ctzll(digits | 1ULL << 56) / 8;
  store_digits(out, digits >> 8 * zeros);
  return out + 8 - zeros;
}

static char *put_long(char *out, uint64_t number) {
  uint64_t high = number / 100000000;
  out = high < 100000000 ? put_short(out, (uint32_t)high) : put_long(out, high);
  store_digits(out, spread_digits(number % 100000000));
  return out + 8;
}

static inline char *put_integer(char *out, int64_t number) {
  uint64_t size = pq_magnitude(number);
  *out = '-';
  out += number < 0;
  return size < 100000000 ? put_short(out, (uint32_t)size) : put_long(out, size);
}

static inline int64_t load_integer(const uint8_t *values, size_t slot, bool is_wide) {
  int64_t wide = 0;
  int32_t narrow = 0;
  if (is_wide) {
    memcpy(&wide, values + slot * sizeof wide, sizeof wide);
    return wide;
  }
  memcpy(&narrow, values + slot * sizeof narrow, sizeof narrow);
  return narrow;
}

static bool write_integer(pq_json *json, int64_t number) {
  if (!pq_json_room(json, INTEGER_ROOM)) return false;
  json->at = put_integer(json->at, number);
  return true;
}

static bool write_real(pq_json *json, double real) {
  if (isnan(real)) return pq_json_literal(json, "null");
  if (isinf(real))
    return real < 0 ? pq_json_literal(json, "-9e999") : pq_json_literal(json, "9e999");
  if (!pq_json_room(json, PQ_REAL_TEXT_SIZE)) return false;
  json->at = pq_put_real(json->at, real);
  return true;
}

/* ---- Cells */

/* Not inlined, which keeps the value's text out of the frames of a deep recursion. */
static NOINLINE bool write_converted(pq_json *json, const pq_rule *rule, const pq_array *array,
                                     size_t slot) {
  bool text_is_json = rule->kind == PQ_RULE_UINT64 || rule->kind == PQ_RULE_INTERVAL ||
                      (rule->kind == PQ_RULE_DECIMAL && rule->mapping.decimals != PQ_DECIMALS_TEXT);
  pq_rule exact = *rule;
  if (exact.mapping.decimals == PQ_DECIMALS_REAL) exact.mapping.decimals = PQ_DECIMALS_TEXT;
  pq_value value;
  json->status = pq_value_read(&exact, array, slot, &value, json->error);
  if (json->status != PQ_OK) return false;

  switch (value.type) {
    case PQ_VALUE_INTEGER:
      return write_integer(json, value.integer);
    case PQ_VALUE_REAL:
      return write_real(json, value.real);
    case PQ_VALUE_BLOB:
      return pq_json_hex(json, value.bytes, value.size);
    case PQ_VALUE_TEXT:
      if (rule->kind == PQ_RULE_FIXED_TEXT) return pq_json_string(json, value.bytes, value.size);
      return (text_is_json || pq_json_literal(json, "\"")) &&
             pq_json_put(json, value.text, value.size) &&
             (text_is_json || pq_json_literal(json, "\""));
    case PQ_VALUE_NULL:
      break;
  }
  return pq_json_literal(json, "null");
}

bool pq_json_cell(pq_json *json, const pq_rule *rule, const pq_array *array, size_t slot) {
  switch (rule->kind) {
    case PQ_RULE_BOOLEAN:
      return array->values[slot] ? pq_json_literal(json, "true") : pq_json_literal(json, "false");
    case PQ_RULE_INT32:
    case PQ_RULE_INT64:
      return write_integer(json, load_integer(array->values, slot, rule->kind == PQ_RULE_INT64));
    case PQ_RULE_DOUBLE: {
      double real = 0;
      memcpy(&real, array->values + slot * sizeof real, sizeof real);
      return write_real(json, real);
    }
    case PQ_RULE_TEXT: {
      uint32_t size = 0;
      const uint8_t *bytes = pq_array_string(array, slot, &size);
      return pq_json_string(json, bytes, size);
    }
    default:
      return write_converted(json, rule, array, slot);
  }
}

static inline __attribute__((always_inline)) bool write_integers(pq_json *json,
                                                                 const pq_array *array, size_t slot,
                                                                 size_t end, bool is_wide) {
  const uint8_t *values = array->values, *validity = array->validity;
  while (slot < end) {
    size_t stop = PQ_MIN(end, slot + RUN);
    if (!pq_json_room(json, (stop - slot) * INTEGER_ROOM)) return false;
    char *out = json->at;
    for (; slot < stop; slot++) {
      if (pq_bit_is_set(validity, slot)) {
        out = put_integer(out, load_integer(values, slot, is_wide));
      } else {
        out = mempcpy(out, "null", 4);
      }
      *out++ = ',';
    }
    json->at = out;
  }
  return true;
}

bool pq_json_cells(pq_json *json, const pq_rule *rule, const pq_array *array, size_t first,
                   size_t end) {
  bool ok = pq_json_literal(json, "[");
  if (rule->kind == PQ_RULE_INT64) {
    ok = ok && write_integers(json, array, first, end, true);
  } else if (rule->kind == PQ_RULE_INT32) {
    ok = ok && write_integers(json, array, first, end, false);
  } else {
    for (size_t slot = first; ok && slot < end; slot++) {
      ok = pq_bit_is_set(array->validity, slot)
               ? pq_json_cell(json, rule, array, slot) && pq_json_literal(json, ",")
               : pq_json_literal(json, "null,");
    }
  }
  return ok && pq_json_close(json, ']');
}
