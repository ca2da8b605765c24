/* Choosing rows from decoded flat columns: the descriptors, and what one row or one string means to
 * them. They know nothing of SQL; the scan has already turned each condition into bounds on stored
 * values. Every pointer is an address for the back end at work. */
#ifndef PQ_DECODE_FILTER_H
#define PQ_DECODE_FILTER_H

#include "decode/gather.h"
#include "decode/page.h"

/* A key is an unsigned 64-bit number in the order of the values. */
typedef enum pq_key_kind {
  PQ_KEY_BOOLEAN,
  PQ_KEY_INT32,
  PQ_KEY_UINT32,
  PQ_KEY_INT64,
  PQ_KEY_FLOAT,
  PQ_KEY_DOUBLE,
  PQ_KEY_BIG_ENDIAN, /* a signed number of any width */
  PQ_KEY_INT96,      /* nanoseconds since 1970 */
  PQ_KEY_STRING,     /* its first eight bytes, so that several strings share a key */
} pq_key_kind;

#define PQ_KEY_OF_ZERO ((uint64_t)1 << 63)
enum { PQ_INT96_KEY_DAYS = 106000 }; /* either way; 64 bits hold those */

typedef struct pq_keying {
  uint32_t kind;
  uint64_t low, high; /* outside these, keys are not in the order of the SQL values */
} pq_keying;

typedef enum pq_keyed { PQ_KEYED, PQ_KEYED_NULL, PQ_KEYED_UNSURE } pq_keyed;

PQ_SHARED pq_keyed pq_key_of_real(double value, uint64_t *out) {
  if (value != value) return PQ_KEYED_NULL;
  value += 0.0; /* -0 equals 0 */
  memcpy(out, &value, sizeof value);
  *out = *out >> 63 ? ~*out : *out | PQ_KEY_OF_ZERO;
  return PQ_KEYED;
}

PQ_SHARED pq_keyed pq_key_of_big_endian(const uint8_t *at, uint32_t width, uint64_t *out) {
  uint64_t sign = at[0] & 0x80 ? ~(uint64_t)0 : 0;
  uint64_t value = sign;
  for (uint32_t i = 0; i < width; i++) {
    if (value >> 55 != sign >> 55) return PQ_KEYED_UNSURE;
    value = value << 8 | at[i];
  }
  *out = value ^ PQ_KEY_OF_ZERO;
  return PQ_KEYED;
}

PQ_SHARED pq_keyed pq_key_of_int96(const uint32_t *words, uint64_t *out) {
  uint64_t nanos = words[0] | (uint64_t)words[1] << 32;
  int64_t day = (int64_t)(int32_t)words[2] - PQ_JULIAN_1970;
  if (nanos >= PQ_NANOS_IN_DAY || day < -PQ_INT96_KEY_DAYS || day >= PQ_INT96_KEY_DAYS) {
    return PQ_KEYED_UNSURE;
  }
  *out = ((uint64_t)(day * PQ_NANOS_IN_DAY) + nanos) ^ PQ_KEY_OF_ZERO;
  return PQ_KEYED;
}

PQ_SHARED pq_keyed pq_key_at(const pq_keying *keying, const pq_view *view, uint32_t slot,
                             uint64_t *out) {
  const void *values = view->values;
  pq_keyed keyed = PQ_KEYED;
  *out = 0;
  if (!pq_view_has(view, slot)) return PQ_KEYED_NULL;
  switch (keying->kind) {
    case PQ_KEY_BOOLEAN:
      *out = view->values[slot] ^ PQ_KEY_OF_ZERO;
      break;
    case PQ_KEY_INT32:
      *out = (uint64_t)(int64_t)((const int32_t *)values)[slot] ^ PQ_KEY_OF_ZERO;
      break;
    case PQ_KEY_UINT32:
      *out = ((const uint32_t *)values)[slot] ^ PQ_KEY_OF_ZERO;
      break;
    case PQ_KEY_INT64:
      *out = ((const uint64_t *)values)[slot] ^ PQ_KEY_OF_ZERO;
      break;
    case PQ_KEY_FLOAT:
      return pq_key_of_real(((const float *)values)[slot], out);
    case PQ_KEY_DOUBLE:
      return pq_key_of_real(((const double *)values)[slot], out);
    case PQ_KEY_BIG_ENDIAN:
      keyed = pq_key_of_big_endian(view->values + (size_t)slot * view->width, view->width, out);
      break;
    case PQ_KEY_INT96:
      keyed = pq_key_of_int96((const uint32_t *)values + (size_t)slot * 3, out);
      break;
    default: {
      pq_span string = pq_view_string(view, pq_view_entry(view, slot));
      for (uint32_t i = 0; i < 8; i++) *out = *out << 8 | (i < string.size ? string.at[i] : 0);
      return PQ_KEYED;
    }
  }
  return *out < keying->low || *out > keying->high ? PQ_KEYED_UNSURE : keyed;
}

/* A set of values is a sorted list of bounds: each that a value reaches takes it in or out. */
typedef enum pq_test_kind {
  PQ_TEST_KEYS,     /* constants: `count` keys */
  PQ_TEST_STRINGS,  /* constants: count + 1 uint32_t offsets from their start, then the strings */
  PQ_TEST_CONTAINS, /* constants: `count` bytes, at least one; in lower case if it folds case */
} pq_test_kind;

typedef struct pq_predicate {
  uint8_t kind;
  bool keeps_null, starts_inside, folds_case;
  pq_keying keying;
  uint32_t count;
  uint32_t constants_size;
  const uint8_t *constants; /* aligned to 8 */
} pq_predicate;

typedef struct pq_test {
  pq_predicate predicate;
  pq_view column;
  uint8_t *passes;     /* strings: a byte an entry, zeros at first, so each entry is tested once */
  uint32_t first_tile; /* strings: of their bytes; the last tile holds their end */
} pq_test;

PQ_SHARED bool pq_key_passes(const pq_predicate *predicate, uint64_t key) {
  const uint64_t *bounds = (const uint64_t *)(const void *)predicate->constants;
  uint32_t low = 0;
  for (uint32_t high = predicate->count; low < high;) {
    uint32_t middle = low + (high - low) / 2;
    if (bounds[middle] <= key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return (low & 1) != predicate->starts_inside;
}

PQ_SHARED bool pq_string_reaches(pq_span string, const uint8_t *bound, uint32_t size) {
  for (uint32_t i = 0; i < size; i++) {
    if (i == string.size) return false;
    if (string.at[i] != bound[i]) return string.at[i] > bound[i];
  }
  return true;
}

PQ_SHARED bool pq_string_passes(const pq_predicate *predicate, pq_span string) {
  const uint32_t *offsets = (const uint32_t *)(const void *)predicate->constants;
  uint32_t low = 0;
  for (uint32_t high = predicate->count; low < high;) {
    uint32_t middle = low + (high - low) / 2;
    if (pq_string_reaches(string, predicate->constants + offsets[middle],
                          offsets[middle + 1] - offsets[middle])) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return (low & 1) != predicate->starts_inside;
}

/* Whether the needle is at `at`, which has room for it. */
PQ_SHARED bool pq_needle_is_at(const pq_predicate *predicate, const uint8_t *at) {
  for (uint32_t i = 0; i < predicate->count; i++) {
    uint32_t byte = at[i];
    if (predicate->folds_case && byte - 'A' < 26) byte |= 0x20;
    if (byte != predicate->constants[i]) return false;
  }
  return true;
}

/* A row that cannot be judged here passes, and sets *is_unsure. */
PQ_SHARED bool pq_row_passes(const pq_test *test, uint32_t row, bool *is_unsure) {
  const pq_predicate *predicate = &test->predicate;
  if (test->passes) {
    return pq_view_has(&test->column, row) ? test->passes[pq_view_entry(&test->column, row)] != 0
                                           : predicate->keeps_null;
  }
  uint64_t key;
  pq_keyed keyed = pq_key_at(&predicate->keying, &test->column, row, &key);
  if (keyed == PQ_KEYED_NULL) return predicate->keeps_null;
  *is_unsure |= keyed == PQ_KEYED_UNSURE;
  return keyed == PQ_KEYED_UNSURE || pq_key_passes(predicate, key);
}

/* Only the first `count` rows in a column's order are wanted. Rows are taken in groups; the best of
 * each group is noted, and a row below the count-th of those has that many before it. */
typedef struct pq_top {
  uint32_t count; /* 0 if all are wanted */
  bool is_descending;
  pq_keying keying;
  pq_view column;
  uint32_t group_shift, group_count;
  uint32_t spread; /* keys up to this far apart may be one time, in a coarser unit */
  uint64_t *bests;
  uint64_t threshold;
} pq_top;

/* Higher for an earlier row. False for a row that has no known place, and so must stay. */
PQ_SHARED bool pq_row_rank(const pq_top *top, uint32_t row, uint64_t *out) {
  pq_keyed keyed = pq_key_at(&top->keying, &top->column, row, out);
  if (keyed == PQ_KEYED_NULL) *out = 0;
  if (!top->is_descending) *out = ~*out;
  return keyed != PQ_KEYED_UNSURE;
}

/* The lowest rank that may have the same SQL value as this one. Besides the spread, a REAL keeps
 * only 53 bits of a decimal. */
PQ_SHARED uint64_t pq_lowest_tied_rank(const pq_top *top, uint64_t rank) {
  uint64_t size = rank < PQ_KEY_OF_ZERO ? PQ_KEY_OF_ZERO - rank : rank - PQ_KEY_OF_ZERO;
  uint64_t spread = top->spread + (size >> 50);
  return rank > spread ? rank - spread : 0;
}

/* A run of rows to choose from. */
typedef struct pq_part {
  uint32_t row_count; /* 0 if its rows are already chosen */
  uint32_t first_test, test_count;
  uint32_t first_tile, tile_count;
  pq_top top;
  uint32_t *kept_bits;   /* a bit a row, for whole tiles */
  uint32_t *tile_starts; /* room for tile_count + 1 */
  uint32_t *positions;   /* room for all its rows */

  uint32_t kept;
  uint32_t is_unsure;
} pq_part;

typedef struct pq_filter_pass {
  pq_test *tests;
  pq_part *parts;
  pq_gather *gathers;
  uint32_t test_count, part_count, gather_count;
  uint32_t string_tiles, row_tiles, gather_tiles, gather_byte_tiles;
  bool has_top;
} pq_filter_pass;

#endif
