#include "arrow/parameters.h"

#include <stdbool.h>
#include <string.h>

#include "base/mix.h"
#include "decode/url.h"
#include "value/utf8.h"

enum { DEEPEST = 50 }; /* beyond it, brackets are bytes like any other */

typedef struct reader {
  const uint8_t *at, *end;
} reader;

static bool is_space(uint8_t byte) {
  return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
}

/* Whether a member can be ignored. A null member is as good as none, and GeoArrow's crs_type only
 * says how its crs is spelt. */
static bool says_nothing(const uint8_t *member, const uint8_t *end) {
  static const char hint[] = "\"crs_type\"", null[] = "null";
  while (member < end && is_space(*member)) member++;
  while (member < end && is_space(end[-1])) end--;
  size_t size = (size_t)(end - member);
  return size == 0 || (size > strlen(hint) && memcmp(member, hint, strlen(hint)) == 0) ||
         (size > strlen(null) && memcmp(end - strlen(null), null, strlen(null)) == 0);
}

static bool skip(reader *self, uint8_t byte) {
  bool is_there = self->at < self->end && *self->at == byte;
  self->at += is_there;
  return is_there;
}

static bool is_at_digit(const reader *self) {
  return self->at < self->end && *self->at >= '0' && *self->at <= '9';
}

/* Read an escape, from after its backslash, as a unit of UTF-16. */
static uint32_t read_escape(reader *self) {
  static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
  if (self->at == self->end) return '\\';
  uint32_t unit = *self->at++;
  const char *letter = unit ? strchr(letters, (int)unit) : NULL;
  if (letter) return (uint8_t)controls[letter - letters];
  if (unit != 'u' || self->end - self->at < 4) return unit;
  unit = 0;
  for (int i = 0; i < 4; i++) unit = unit << 4 | pq_hex_value(*self->at++);
  return unit;
}

/* Hash a character as the units of UTF-16 that its escapes would give. Broken UTF-8 equals only
 * itself. */
static uint64_t hash_character(reader *self, uint64_t hash) {
  bool is_whole = false;
  const uint8_t *start = self->at;
  size_t size = pq_utf8_measure(start, (size_t)(self->end - start), &is_whole);
  self->at += size;
  if (!is_whole) return pq_mix_bytes(~hash, start, size);
  uint32_t code = size == 1 ? start[0] : start[0] & 0x7FU >> size;
  for (size_t i = 1; i < size; i++) code = code << 6 | (start[i] & 0x3FU);
  if (code < 0x10000) return pq_mix(hash, code);
  return pq_mix(pq_mix(hash, 0xD800 + ((code - 0x10000) >> 10)), 0xDC00 + (code & 0x3FF));
}

/* Hash a string, from after its opening quote. */
static uint64_t hash_string(reader *self) {
  uint64_t hash = pq_mix(0, '"');
  while (self->at < self->end && !skip(self, '"'))
    hash = skip(self, '\\') ? pq_mix(hash, read_escape(self)) : hash_character(self, hash);
  return hash;
}

/* Hash a number as its sign, its digits without the zeros at either end, and its power of ten. */
static uint64_t hash_number(reader *self) {
  uint64_t hash = pq_mix(0, skip(self, '-') ? '-' : '+');
  uint64_t zeros = 0, decimals = 0, power = 0;
  bool is_zero = true, is_fraction = false;
  for (; is_at_digit(self); is_fraction |= !is_fraction && skip(self, '.')) {
    uint8_t digit = *self->at++;
    decimals += is_fraction;
    if (digit == '0') {
      zeros += !is_zero;
    } else {
      hash = pq_mix(hash, zeros << 8 | digit);
      zeros = 0;
      is_zero = false;
    }
  }
  if (skip(self, 'e') || skip(self, 'E')) {
    bool is_negative = !skip(self, '+') && skip(self, '-');
    while (is_at_digit(self)) power = power * 10 + (*self->at++ - '0');
    if (is_negative) power = 0 - power;
  }
  return is_zero ? '0' : pq_mix(hash, power + zeros - decimals);
}

static uint64_t hash_item(reader *self, unsigned depth);

/* Hash an array or an object, from after its opening bracket. An empty object gives 0, as an empty
 * text does. */
static uint64_t hash_items(reader *self, bool is_object, unsigned depth) {
  uint64_t hash = is_object ? 0 : 1;
  do {
    const uint8_t *start = self->at;
    uint64_t item = hash_item(self, depth);
    if (!is_object) hash = pq_mix(hash, item);
    if (is_object && !says_nothing(start, self->at)) hash += item;
  } while (self->at < self->end && *self->at++ == ',');
  return hash;
}

/* Hash one item, up to the comma or the bracket that ends it. */
static uint64_t hash_item(reader *self, unsigned depth) {
  uint64_t hash = 0;
  while (self->at < self->end) {
    uint8_t byte = *self->at;
    if (depth > 0 && (byte == ',' || byte == '}' || byte == ']')) break;
    if (is_at_digit(self) || byte == '-') {
      hash = pq_mix(hash, hash_number(self));
      continue;
    }
    self->at++;
    if ((byte == '{' || byte == '[') && depth < DEEPEST) {
      hash = pq_mix(hash, hash_items(self, byte == '{', depth + 1));
    } else if (!is_space(byte)) {
      hash = pq_mix(hash, byte == '"' ? hash_string(self) : byte);
    }
  }
  return hash;
}

uint64_t pq_parameters_hash(pq_bytes text) {
  if (text.size == 0) return 0;
  if (text.data[0] != '{') return pq_mix_bytes(1, text.data, text.size);
  return hash_item(&(reader){text.data, text.data + text.size}, 0);
}
