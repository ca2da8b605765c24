/* A key gets a type only if that keeps its different values apart: the depots 007 and 7, or the
 * versions 1.1 and 1.10, stay plain text. */
#include "catalog/key_type.h"

#include <stdlib.h>

#include "base/memory.h"
#include "catalog/hive.h"
#include "format/arena.h"
#include "format/bytes.h"
#include "value/collate.h"
#include "value/convert.h"

typedef struct key_values {
  /* The values that are not NULL. A value may repeat, but not twice in a row. */
  pq_bytes *items;
  size_t count, capacity;
  pq_arena arena;
} key_values;

static bool is_same(pq_bytes a, pq_bytes b) {
  return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static bool list_values(const pq_paths *paths, const char *key, bool skips_blanks,
                        key_values *out) {
  for (uint32_t i = 0; i < paths->count + paths->folder_count; i++) {
    pq_hive_pair pair;
    if (!pq_hive_find(paths->items[i], key, &pair) || pair.is_null ||
        (pair.is_blank && skips_blanks))
      continue;
    pq_bytes value = {pair.text, pair.size};
    if (out->count > 0 && is_same(out->items[out->count - 1], value)) continue;
    value.data = (const uint8_t *)pq_arena_text(&out->arena, pair.text, pair.size);
    if (!value.data || !pq_grow((void *)&out->items, &out->capacity, out->count + 1, sizeof value))
      return false;
    out->items[out->count++] = value;
  }
  return true;
}

static bool all_fit(const key_values *values, const pq_type *type) {
  for (size_t i = 0; i < values->count; i++) {
    pq_value value;
    if (!pq_value_from_text(type, values->items[i].data, values->items[i].size, &value))
      return false;
  }
  return true;
}

static bool has_number(const key_values *values) {
  for (size_t i = 0; i < values->count; i++) {
    if (pq_spelling_of(values->items[i].data, values->items[i].size)) return true;
  }
  return false;
}

static int order_values(const void *a, const void *b, void *collation) {
  const pq_bytes *left = a, *right = b;
  return pq_collate(*(pq_collation *)collation, left->data, (uint32_t)left->size, right->data,
                    (uint32_t)right->size);
}

/* Writers differ on whether a whole REAL ends in ".0". */
static pq_bytes without_point(pq_bytes text) {
  if (text.size > 2 && memcmp(text.data + text.size - 2, ".0", 2) == 0) text.size -= 2;
  return text;
}

/* Whether two different spellings among the values are equal under the collation. */
static bool has_collision(key_values *values, pq_collation collation, bool is_real) {
  pq_bytes *items = values->items;
  qsort_r(items, values->count, sizeof *items, order_values, &collation);
  for (size_t i = 1; i < values->count; i++) {
    if (order_values(&items[i - 1], &items[i], &collation) != 0) continue;
    if (!(is_real ? is_same(without_point(items[i - 1]), without_point(items[i]))
                  : is_same(items[i - 1], items[i]))) {
      return true;
    }
  }
  return false;
}

static bool all_spell(const key_values *values, pq_spelling spelling) {
  for (size_t i = 0; i < values->count; i++) {
    if (pq_spelling_of(values->items[i].data, values->items[i].size) != spelling) return false;
  }
  return true;
}

/* 1.50 and 12.25 are amounts of one scale, while 3.9 and 3.10 are versions, and 3.10 is not 3.1. */
static bool are_versions(const key_values *values) {
  bool has_padding = false, has_two_scales = false;
  size_t scale = SIZE_MAX;
  for (size_t i = 0; i < values->count; i++) {
    if (!pq_spelling_of(values->items[i].data, values->items[i].size)) continue; /* NaN */
    bool is_padded = false;
    size_t digits = pq_fraction_digits(values->items[i].data, values->items[i].size, &is_padded);
    has_padding |= is_padded;
    has_two_scales |= scale != SIZE_MAX && digits != scale;
    scale = digits;
  }
  return has_padding && has_two_scales;
}

static pq_type type_of_numbers(key_values *values) {
  const pq_type integer = {.kind = PQ_TYPE_INTEGER},
                real = {.kind = PQ_TYPE_REAL, .is_real_key = true},
                numeral = {.kind = PQ_TYPE_NUMERAL, .keeps_spelling = true},
                text = {.kind = PQ_TYPE_TEXT};
  bool is_whole = all_spell(values, PQ_SPELLING_INTEGER);
  if (is_whole && all_fit(values, &integer)) return integer;
  if (!is_whole && all_fit(values, &real))
    return has_collision(values, PQ_COLLATION_NUMBER, true) ? text : real;
  if (are_versions(values)) return text;
  return all_fit(values, &numeral) && !has_collision(values, PQ_COLLATION_NUMBER, false) ? numeral
                                                                                         : text;
}

/* The type of a key whose values may be booleans, dates or times. If two spellings mean the same
 * moment, the column gives our own spelling in place of the folders'. */
static pq_type type_of_words(key_values *values) {
  static const pq_type_kind kinds[] = {PQ_TYPE_BOOLEAN, PQ_TYPE_DATE, PQ_TYPE_TIMESTAMP,
                                       PQ_TYPE_TIME};
  for (size_t i = 0; values->count > 0 && i < PQ_COUNT(kinds); i++) {
    pq_type type = {.kind = kinds[i]};
    if (!all_fit(values, &type)) continue;
    pq_collation collation = pq_type_collation(&type);
    type.keeps_spelling = collation && !has_collision(values, collation, false);
    return type;
  }
  return (pq_type){.kind = PQ_TYPE_TEXT};
}

static pq_type integer_or_text(const key_values *values) {
  const pq_type integer = {.kind = PQ_TYPE_INTEGER, .drops_padding = true};
  bool is_whole = values->count > 0 && all_fit(values, &integer);
  for (size_t i = 0; is_whole && i < values->count; i++)
    is_whole = strspn((const char *)values->items[i].data, "-0123456789") == values->items[i].size;
  return is_whole ? integer : (pq_type){.kind = PQ_TYPE_TEXT};
}

pq_status pq_key_type(const pq_paths *paths, const char *key, pq_hive hive, pq_type *out,
                      pq_error *error) {
  *out = (pq_type){.kind = PQ_TYPE_TEXT};
  if (hive == PQ_HIVE_TEXT) return PQ_OK;
  key_values values = {0};
  bool is_listed = list_values(paths, key, hive == PQ_HIVE_YES, &values);
  if (is_listed && hive == PQ_HIVE_INTEGERS) {
    *out = integer_or_text(&values);
  } else if (is_listed) {
    *out = has_number(&values) ? type_of_numbers(&values) : type_of_words(&values);
  }
  pq_free(values.items);
  pq_arena_free(&values.arena);
  return is_listed ? PQ_OK : pq_no_memory(error);
}

pq_status pq_key_types_are_sure(const pq_paths *sample, pq_hive hive, bool *out, pq_error *error) {
  *out = true;
  if (sample->folder_count == 0 || hive == PQ_HIVE_NO) return PQ_OK;
  const pq_paths listed = {.items = sample->items, .count = sample->count};
  const char *path = sample->items[0];
  pq_status status = PQ_OK;
  for (pq_hive_pair pair; status == PQ_OK && *out && pq_hive_next(&path, &pair);) {
    pq_type narrow = {0}, wide = {0};
    status = pq_key_type(&listed, pair.key, hive, &narrow, error);
    if (status == PQ_OK) status = pq_key_type(sample, pair.key, hive, &wide, error);
    *out = !pair.is_null && !pair.is_blank && narrow.kind == wide.kind &&
           narrow.keeps_spelling == wide.keeps_spelling;
  }
  return status;
}
