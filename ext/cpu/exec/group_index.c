/* Finding each row's group: by a direct index where the keys have few possible values, and
 * otherwise by hash. The low bits of a hash choose a bucket, and the top ones a partition. */
#include "base/memory.h"
#include "cpu/exec/group_table.h"
#include "expr/order.h"

#define EACH_ROW for (size_t i = 0; i < count; i++)
#define INLINE static inline __attribute__((always_inline))

enum {
  NUMBER_MASK = 2 * PQ_MOST_TABLE_GROUPS - 1, /* of a bucket */
  LOOK_AHEAD = 16,
  CACHED_GROUPS = 4096, /* a table with fewer needs no prefetching */
};

/* ---- Hashes */

INLINE uint64_t fold(uint64_t a, uint64_t b) {
  __extension__ unsigned __int128 product = (unsigned __int128)a * b;
  return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Strings go 16 bytes at a step, which is several times as fast as pq_cell_hash(). */
INLINE uint64_t hash_cell(uint64_t hash, uint64_t seed, pq_cell cell) {
  if (!pq_cell_has_bytes(cell)) return pq_cell_hash(hash, cell);
  const uint8_t *at = cell.bytes;
  uint32_t left = cell.size;
  for (; left > 16; left -= 16, at += 16)
    hash = fold(pq_load64(at) ^ seed, pq_load64(at + 8) ^ hash);
  uint64_t last = left > 8 ? pq_load_at_most(at + 8, left - 8) : 0;
  return pq_hash_word(fold(pq_load_at_most(at, left) ^ seed, last ^ hash), cell.size);
}

static bool is_integers(const pq_register *key) {
  return key->form == PQ_FORM_INTEGERS && !key->nulls;
}

static uint64_t first_hash(uint64_t seed) { return pq_hash_word(seed, 1); }

static void hash_rows(const pq_group_table *self, uint32_t count, uint64_t *hashes) {
  uint64_t seed = self->groups.context->seed;
  EACH_ROW hashes[i] = first_hash(seed);
  for (uint32_t k = 0; k < self->shape->key_count; k++) {
    const pq_register key = self->keys[k];
    if (is_integers(&key)) {
      EACH_ROW hashes[i] = pq_hash_word(hashes[i], (uint64_t)key.integers[i]);
    } else {
      EACH_ROW hashes[i] = hash_cell(hashes[i], seed, pq_vector_at(&key, i));
    }
  }
}

static uint64_t hash_row(const pq_group_table *self, size_t row) {
  uint64_t seed = self->groups.context->seed;
  uint64_t hash = first_hash(seed);
  for (uint32_t k = 0; k < self->shape->key_count; k++)
    hash = hash_cell(hash, seed, pq_vector_at(&self->keys[k], row));
  return hash;
}

void pq_group_index_hash(uint64_t seed, const pq_column *keys, uint32_t key_count, size_t count,
                         uint64_t *hashes) {
  EACH_ROW hashes[i] = first_hash(seed);
  for (uint32_t k = 0; k < key_count; k++) {
    const pq_column key = keys[k];
    if (key.type_mask == PQ_TYPE_BIT(PQ_CELL_INTEGER)) {
      EACH_ROW hashes[i] = pq_hash_word(hashes[i], key.words[i]);
    } else {
      EACH_ROW hashes[i] = hash_cell(hashes[i], seed, pq_column_at(&key, i));
    }
  }
}

/* ---- The hash table */

/* What the keys are, in the rows and in the table. The search is compiled for each. */
typedef enum key_kind { ONE_INTEGER, INTEGERS, ANY_KEYS } key_kind;

INLINE bool cells_match(pq_cell a, pq_cell b) {
  if (a.type != b.type || a.type == PQ_CELL_REAL) return pq_cell_equal(a, b);
  if (!pq_cell_has_bytes(a)) return a.type == PQ_CELL_NULL || a.integer == b.integer;
  if (a.size != b.size) return false;
  if (a.size <= 8) return pq_load_at_most(a.bytes, a.size) == pq_load_at_most(b.bytes, a.size);
  return memcmp(a.bytes, b.bytes, a.size) == 0;
}

INLINE bool keys_match(const pq_group_table *self, key_kind kind, size_t row, size_t group) {
  const pq_column *columns = self->groups.columns;
  for (uint32_t k = 0; k < (kind == ONE_INTEGER ? 1 : self->shape->key_count); k++) {
    if (kind == ANY_KEYS
            ? !cells_match(pq_vector_at(&self->keys[k], row), pq_column_at(&columns[k], group))
            : columns[k].words[group] != (uint64_t)self->keys[k].integers[row]) {
      return false;
    }
  }
  return true;
}

INLINE void put_keys(pq_group_table *self, key_kind kind, size_t row, size_t group) {
  const pq_column *columns = self->groups.columns;
  for (uint32_t k = 0; k < (kind == ONE_INTEGER ? 1 : self->shape->key_count); k++) {
    if (kind == ANY_KEYS) {
      pq_builder_put(&self->groups, &columns[k], group, pq_vector_at(&self->keys[k], row));
    } else {
      columns[k].words[group] = (uint64_t)self->keys[k].integers[row];
    }
  }
}

INLINE uint32_t find(pq_group_table *self, key_kind kind, size_t row, uint64_t hash) {
  uint32_t tag = (uint32_t)hash & ~(uint32_t)NUMBER_MASK;
  for (uint32_t at = (uint32_t)hash;; at++) {
    uint32_t *bucket = &self->buckets[at & self->bucket_mask];
    if (*bucket == 0) {
      uint32_t group = self->groups.count++;
      *bucket = tag | (group + 1);
      pq_group_table_hashes(self)->words[group] = hash;
      put_keys(self, kind, row, group);
      return group;
    }
    uint32_t found = *bucket ^ tag;
    if (found <= NUMBER_MASK && keys_match(self, kind, row, found - 1)) return found - 1;
  }
}

INLINE void find_all(pq_group_table *self, key_kind kind, size_t count, const uint64_t *hashes,
                     uint32_t *restrict numbers) {
  size_t early = self->groups.count > CACHED_GROUPS ? count : 0;
  for (size_t i = 0; i < PQ_MIN(early, LOOK_AHEAD); i++)
    __builtin_prefetch(&self->buckets[hashes[i] & self->bucket_mask]);
  EACH_ROW {
    if (i + LOOK_AHEAD < early)
      __builtin_prefetch(&self->buckets[hashes[i + LOOK_AHEAD] & self->bucket_mask]);
    numbers[i] = find(self, kind, i, hashes[i]);
  }
}

static void find_by_hash(pq_group_table *self, size_t count, const uint64_t *hashes,
                         uint32_t *numbers) {
  bool are_integers = true;
  for (uint32_t k = 0; k < self->shape->key_count; k++) {
    are_integers &= is_integers(&self->keys[k]) &&
                    self->groups.columns[k].type_mask == PQ_TYPE_BIT(PQ_CELL_INTEGER);
  }
  if (!are_integers) {
    find_all(self, ANY_KEYS, count, hashes, numbers);
  } else if (self->shape->key_count == 1) {
    find_all(self, ONE_INTEGER, count, hashes, numbers);
  } else {
    find_all(self, INTEGERS, count, hashes, numbers);
  }
}

/* Where equal keys can differ, as 1 and 1.0 do, each group keeps the spelling of lowest rank. */
static void prefer_spellings(pq_group_table *self, size_t count, const uint32_t *numbers) {
  const pq_column *columns = self->groups.columns;
  uint32_t types = 0;
  for (uint32_t k = 0; k < self->shape->key_count; k++) types |= columns[k].type_mask;
  if (!(types & PQ_TYPE_BIT(PQ_CELL_REAL))) return;
  EACH_ROW {
    int order = 0;
    for (uint32_t k = 0; order == 0 && k < self->shape->key_count; k++) {
      order = pq_spelling_rank(pq_vector_at(&self->keys[k], i)) -
              pq_spelling_rank(pq_column_at(&columns[k], numbers[i]));
    }
    if (order < 0) put_keys(self, ANY_KEYS, i, numbers[i]);
  }
}

/* ---- The direct index */

/* A range that has all the rows' values, and if it can those of `old`. Its size is 0 if none. */
PQ_VECTORISED static pq_key_range range_of(const pq_register *key, size_t count,
                                           const pq_key_range *old, uint32_t most_places) {
  pq_key_range range = {.form = key->form};
  if (key->form == PQ_FORM_CONSTANT) range.size = 1;
  if (key->form == PQ_FORM_CODES)
    range = (pq_key_range){key->form, key->edition, 0, key->entry_count};
  if (key->form != PQ_FORM_INTEGERS) return range;
  const int64_t *integers = key->integers;
  int64_t least = INT64_MAX, most = INT64_MIN;
  EACH_ROW {
    least = PQ_MIN(least, integers[i]);
    most = PQ_MAX(most, integers[i]);
  }
  if (old->form == PQ_FORM_INTEGERS && old->size > 0) {
    int64_t lower = PQ_MIN(least, old->least);
    int64_t higher = PQ_MAX(most, old->least + (int64_t)(old->size - 2));
    if ((uint64_t)higher - (uint64_t)lower < most_places / 4) least = lower, most = higher;
  }
  uint64_t width = (uint64_t)most - (uint64_t)least;
  return (pq_key_range){key->form, 0, least, width < most_places ? width + 2 : 0};
}

/* Give each row its place in the direct index. False if there would be too many. */
PQ_VECTORISED static bool place_rows(pq_group_table *self, size_t count,
                                     uint32_t *restrict places) {
  if (self->shape->key_count > PQ_DIRECT_KEYS) return false;
  uint64_t size = 1;
  memset(places, 0, count * sizeof *places);
  for (uint32_t k = 0; k < self->shape->key_count; k++) {
    const pq_register *key = &self->keys[k];
    pq_key_range *old = &self->ranges[k];
    pq_key_range range = range_of(key, count, old, self->place_count);
    if (key->form == PQ_FORM_CONSTANT && self->has_places) {
      self->has_places =
          pq_cell_equal(pq_column_at(&self->groups.columns[k], self->placed), key->constant);
    }
    self->has_places &= range.form == old->form && range.edition == old->edition &&
                        range.least == old->least && range.size == old->size;
    *old = range;
    size *= range.size;
    if (size == 0 || size > self->place_count) return self->has_places = false;
    uint32_t width = (uint32_t)range.size, least = (uint32_t)range.least;
    const uint32_t *codes = key->codes;
    const int64_t *integers = key->integers;
    const uint8_t *nulls = key->nulls;
    if (key->form == PQ_FORM_CODES) {
      EACH_ROW places[i] = places[i] * width + codes[i];
    } else if (key->form == PQ_FORM_INTEGERS && nulls) {
      EACH_ROW places[i] =
          places[i] * width + (nulls[i] ? width - 1 : (uint32_t)integers[i] - least);
    } else if (key->form == PQ_FORM_INTEGERS) {
      EACH_ROW places[i] = places[i] * width + ((uint32_t)integers[i] - least);
    }
  }
  if (!self->has_places) memset(self->places, 0, size * sizeof *self->places);
  return self->has_places = true;
}

/* Turn places into numbers of groups from row `i` on. Gives the first row whose place has none. */
static __attribute__((noinline)) size_t follow_places(const uint32_t *places, size_t i,
                                                      size_t count, uint32_t *restrict numbers) {
#pragma GCC unroll 4
  for (; i < count; i++) {
    uint32_t found = places[numbers[i]];
    if (found == 0) break;
    numbers[i] = found - 1;
  }
  return i;
}

/* `numbers` comes with the rows' places. */
static void find_by_place(pq_group_table *self, size_t count, uint32_t *numbers) {
  for (size_t i = 0; (i = follow_places(self->places, i, count, numbers)) < count;) {
    self->placed = find(self, ANY_KEYS, i, hash_row(self, i));
    self->places[numbers[i]] = self->placed + 1;
  }
}

/* ---- Choosing among them */

static void pass_rows(pq_group_table *self, uint32_t count, const uint64_t *hashes,
                      uint32_t *restrict numbers) {
  uint32_t first = self->groups.count;
  for (uint32_t k = 0; k < self->shape->key_count; k++)
    pq_builder_append(&self->groups, k, &self->keys[k], NULL, count);
  memcpy(pq_group_table_hashes(self)->words + first, hashes, count * sizeof *hashes);
  EACH_ROW numbers[i] = first + (uint32_t)i;
  self->groups.count += count;
}

void pq_group_index_find(pq_group_table *self, uint32_t count, const uint64_t *hashes,
                         uint32_t *numbers) {
  if (self->shape->key_count == 0) {
    memset(numbers, 0, count * sizeof *numbers);
    pq_group_table_hashes(self)->words[0] = 0;
    self->groups.count = 1;
    return;
  }
  for (uint32_t k = 0; k < self->shape->key_count; k++)
    pq_builder_admit(&self->groups, k, pq_vector_types(&self->keys[k]));
  uint64_t own[PQ_CHUNK];
  if (self->place_count > 0 && !hashes && !self->is_passing && place_rows(self, count, numbers)) {
    find_by_place(self, count, numbers);
  } else {
    if (!hashes) hash_rows(self, count, own);
    if (!hashes) hashes = own;
    if (self->is_passing) {
      pass_rows(self, count, hashes, numbers);
      return;
    }
    find_by_hash(self, count, hashes, numbers);
  }
  prefer_spellings(self, count, numbers);
}
