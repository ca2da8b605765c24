#include "value/json.h"

#include <math.h>

#include "base/memory.h"
#include "base/vectorised.h"
#include "value/decimal.h"
#include "value/digits.h"
#include "value/real.h"
#include "value/type.h"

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

static inline bool write_string(pq_json *json, const uint8_t *bytes, size_t size) {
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

bool pq_json_string(pq_json *json, const uint8_t *bytes, size_t size) {
  return write_string(json, bytes, size);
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

/* The text is escaped in place, from the end. JSON text has no control characters to escape. */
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

/* Write a number without a branch that depends on its count of digits. */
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
  bool is_converted = rule->kind == PQ_RULE_CONVERTED;
  bool is_number = is_converted ? pq_type_is_number(rule->type) : rule->kind == PQ_RULE_DECIMAL;
  bool text_is_json = rule->kind == PQ_RULE_UINT64 || rule->kind == PQ_RULE_INTERVAL ||
                      (is_number && rule->mapping.decimals != PQ_DECIMALS_TEXT);
  pq_rule exact = *rule;
  exact.is_digits = true;
  pq_value value;
  json->status = pq_value_read(&exact, array, slot, &value, json->error);
  if (json->status != PQ_OK) return false;

  switch (value.type) {
    case PQ_VALUE_INTEGER:
      if (!is_converted || rule->type->kind != PQ_TYPE_BOOLEAN)
        return write_integer(json, value.integer);
      return value.integer ? pq_json_literal(json, "true") : pq_json_literal(json, "false");
    case PQ_VALUE_REAL:
      return write_real(json, value.real);
    case PQ_VALUE_BLOB:
      return pq_json_hex(json, value.bytes, value.size);
    case PQ_VALUE_TEXT:
      if (rule->kind == PQ_RULE_FIXED_TEXT || (is_converted && !is_number))
        return pq_json_string(json, value.bytes, value.size);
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

/* ---- Items */

/* Integers of up to four digits, and `null`: each is one word, so vectors can spell them. */
typedef struct words {
  uint32_t texts[RUN], sizes[RUN];
} words;

/* False if a number is not from 0 to 9,999. */
PQ_VECTORISED static bool spell_words(const uint8_t *restrict values, size_t count, bool is_wide,
                                      words *restrict out) {
  uint64_t all = 0;
  for (size_t i = 0; i < count; i++) {
    uint64_t number = (uint64_t)load_integer(values, i, is_wide);
    all |= number | (9999 - number);
    out->texts[i] = (uint32_t)number;
  }
  if (all >> 63) return false;
  for (size_t i = 0; i < count; i++) {
    uint32_t number = out->texts[i], hundreds = number * 10486 >> 20;
    uint32_t pairs = hundreds | (number - 100 * hundreds) << 16;
    uint32_t tens = pairs * 103 >> 10 & 0x000F000F;
    uint32_t zeros = (uint32_t)(number < 10) + (number < 100) + (number < 1000);
    out->texts[i] = (tens | (pairs - 10 * tens) << 8 | 0x30303030) >> 8 * zeros;
    out->sizes[i] = 4 - zeros;
  }
  return true;
}

static void spell_nulls(const uint8_t *validity, size_t first, size_t count, words *out) {
  enum { STEP = 56 }; /* bits that lie within eight bytes, wherever they start */
  for (size_t done = 0; done < count; done += STEP) {
    size_t slot = first + done, size = PQ_MIN(count - done, STEP);
    uint64_t bits = 0;
    memcpy(&bits, validity + slot / 8, (slot % 8 + size + 7) / 8);
    for (bits = ~bits >> slot % 8 & ((1ULL << size) - 1); bits; bits &= bits - 1) {
      size_t i = done + (size_t)__builtin_ctzll(bits);
      memcpy(&out->texts[i], "null", 4);
      out->sizes[i] = 4;
    }
  }
}

/* Write up to RUN integers. */
static NOINLINE bool write_integer_items(pq_json *json, const pq_array *array, size_t first,
                                         size_t count, bool is_wide, uint32_t *starts) {
  if (!pq_json_room(json, count * INTEGER_ROOM)) return false;
  const uint8_t *values = array->values + first * (is_wide ? 8 : 4), *validity = array->validity;
  char *text = json->start;
  size_t place = pq_json_size(json);
  words small;
  if (spell_words(values, count, is_wide, &small)) {
    if (validity) spell_nulls(validity, first, count, &small);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
      starts[i] = (uint32_t)place;
      memcpy(text + place, &small.texts[i], 4);
      place += small.sizes[i];
      text[place++] = ',';
    }
  } else {
    for (size_t i = 0; i < count; i++) {
      starts[i] = (uint32_t)place;
      char *end = pq_bit_is_set(validity, first + i)
                      ? put_integer(text + place, load_integer(values, i, is_wide))
                      : mempcpy(text + place, "null", 4);
      *end = ',';
      place = (size_t)(end + 1 - text);
    }
  }
  json->at = text + place;
  return true;
}

static inline bool write_item(pq_json *json, const pq_rule *rule, const pq_array *array,
                              size_t slot) {
  if (!pq_bit_is_set(array->validity, slot)) return pq_json_literal(json, "null");
  if (rule->kind != PQ_RULE_TEXT) return pq_json_cell(json, rule, array, slot);
  uint32_t size = 0;
  const uint8_t *bytes = pq_array_string(array, slot, &size);
  return write_string(json, bytes, size);
}

bool pq_json_items(pq_json *json, const pq_rule *rule, const pq_array *array, size_t first,
                   size_t count, uint32_t *starts) {
  bool ok = true;
  if (rule->kind == PQ_RULE_INT32 || rule->kind == PQ_RULE_INT64) {
    for (size_t i = 0; ok && i < count; i += RUN) {
      ok = write_integer_items(json, array, first + i, PQ_MIN(count - i, RUN),
                               rule->kind == PQ_RULE_INT64, starts + i);
    }
  } else {
    for (size_t i = 0; ok && i < count; i++) {
      starts[i] = (uint32_t)pq_json_size(json);
      ok = write_item(json, rule, array, first + i) && pq_json_literal(json, ",");
    }
  }
  starts[count] = (uint32_t)pq_json_size(json);
  return ok;
}
