/* A row's hash is the sum of its keys' hashes, so their order does not matter. */
#include "exec/lookup/hash_index.h"

#include "base/memory.h"
#include "base/mix.h"
#include "base/workers.h"

enum { TILE = 1024, PREFETCH_ROWS = 32, ROWS_BETWEEN_CHECKS = 1 << 22 };

uint32_t pq_condition_points(const pq_condition *condition) {
  if (condition->needle_size > 0 || condition->starts_inside || condition->edge_count % 2) {
    return UINT32_MAX;
  }
  for (uint32_t i = 0; i < condition->edge_count; i += 2) {
    const pq_edge *pair = &condition->edges[i];
    bool are_integers =
        pair[0].value.type == PQ_VALUE_INTEGER && pair[1].value.type == PQ_VALUE_INTEGER;
    if (are_integers ? pair[0].value.integer != pair[1].value.integer
                     : pq_literal_compare(&pair[0].value, &pair[1].value) != 0)
      return UINT32_MAX;
  }
  return condition->edge_count / 2 + condition->keeps_null;
}

static uint64_t seed_of(const pq_condition *key) { return pq_mix(1, key->column); }

/* Values that compare equal, as 1 and 1.0 do, hash alike. */
static inline uint64_t hash_of(uint64_t seed, const pq_literal *value) {
  if (value->type == PQ_VALUE_NULL) return seed;
  if (value->type == PQ_VALUE_INTEGER) return pq_mix(seed, (uint64_t)value->integer);
  if (value->type != PQ_VALUE_REAL) return pq_mix_bytes(seed, value->bytes, value->size);
  double real = value->real;
  if (real >= -0x1p63 && real < 0x1p63 && (double)(int64_t)real == real) {
    return pq_mix(seed, (uint64_t)(int64_t)real);
  }
  return pq_mix_bytes(seed, &real, sizeof real);
}

static uint32_t bucket_of(const pq_hash_index *index, uint64_t hash) {
  return (uint32_t)((hash >> 32) * index->bucket_count >> 32);
}

typedef struct builder {
  const pq_hash_index *index;
  const pq_store *store;
  const pq_keys *keys;
  uint32_t first_run;
} builder;

static pq_status add_hashes(const pq_store *store, const pq_run *run, const pq_condition *key,
                            uint32_t first, uint32_t count, uint64_t *hashes, pq_error *error) {
  const pq_vector *vector = pq_store_vector(store, run, key->column);
  uint64_t seed = seed_of(key);
  if (pq_has_plain_integers(vector, key) && !vector->array.validity) {
    for (uint32_t i = 0; i < count; i++)
      hashes[i] += pq_mix(seed, (uint64_t)pq_plain_integer(vector, first + i));
    return PQ_OK;
  }
  for (uint32_t i = 0; i < count; i++) {
    pq_value cell;
    pq_literal value;
    pq_status status = pq_store_subject(store, run, first + i, key, &cell, &value, error);
    if (status != PQ_OK) return status;
    hashes[i] += hash_of(seed, &value);
  }
  return PQ_OK;
}

/* Leave each row's bucket where its link will be. */
static pq_status hash_run(void *context, size_t task, pq_error *error) {
  const builder *self = context;
  const pq_run *run = self->store->runs[self->first_run + task];
  uint32_t *buckets = self->index->links + 1 + self->store->starts[self->first_run + task];
  pq_status status = PQ_OK;
  for (uint32_t first = 0; status == PQ_OK && first < run->rows.count; first += TILE) {
    uint32_t count = PQ_MIN(run->rows.count - first, TILE);
    uint64_t hashes[TILE] = {0};
    for (uint32_t k = 0; status == PQ_OK && k < self->keys->count; k++) {
      status = add_hashes(self->store, run, self->keys->items[k], first, count, hashes, error);
    }
    for (uint32_t i = 0; i < count; i++) buckets[first + i] = bucket_of(self->index, hashes[i]);
  }
  return status;
}

/* Rows `last` down to the one after `end`. */
static void chain(const pq_hash_index *index, uint32_t last, uint32_t end) {
  uint32_t *heads = index->heads;
  uint32_t *links = index->links;
  for (uint32_t row = last; row > end; row--) {
    if (row > PREFETCH_ROWS) __builtin_prefetch(&heads[links[row - PREFETCH_ROWS]], 1);
    uint32_t *head = &heads[links[row]];
    links[row] = *head;
    *head = row;
  }
}

pq_status pq_hash_index_build(pq_hash_index *index, pq_store *store, const pq_keys *keys,
                              unsigned threads, const pq_watch *watch, pq_error *error) {
  *index = (pq_hash_index){.key_count = keys->count, .bucket_count = store->row_count + 1};
  for (uint32_t i = 0; i < keys->count; i++) index->keys[i] = pq_key_of(keys->items[i]);
  void *memory = NULL;
  size_t words = (size_t)index->bucket_count + store->row_count + 1;
  pq_status status = pq_store_take(store, 4 * words, &memory, error);
  if (status != PQ_OK) return status;
  index->heads = memset(memory, 0, 4 * (size_t)index->bucket_count);
  index->links = index->heads + index->bucket_count;

  pq_crew crew = {.threads = store->row_count > 64 * TILE ? threads : 1};
  builder self = {index, store, keys, 0};
  while (status == PQ_OK && self.first_run < store->run_count) {
    uint32_t count = PQ_MIN(store->run_count - self.first_run, 4 * threads);
    status = pq_parallel_for(&crew, count, hash_run, &self, error);
    if (status == PQ_OK) status = pq_watch_check(watch, error);
    self.first_run += count;
  }
  for (uint32_t last = store->row_count; status == PQ_OK && last > 0;) {
    uint32_t end = last - PQ_MIN(last, ROWS_BETWEEN_CHECKS);
    chain(index, last, end);
    last = end;
    status = pq_watch_check(watch, error);
  }
  return status;
}

bool pq_hash_index_serves(const pq_hash_index *index, const pq_keys *keys) {
  uint32_t matched = 0; /* a bit for each of the index's */
  for (uint32_t i = 0; i < keys->count; i++) {
    uint32_t k = 0;
    while (k < index->key_count &&
           (matched >> k & 1 || !pq_key_serves(&index->keys[k], keys->items[i]))) {
      k++;
    }
    if (k == index->key_count) return false;
    matched |= 1U << k;
  }
  return keys->count == index->key_count;
}

uint32_t pq_hash_index_find(const pq_hash_index *index, const pq_keys *keys, uint32_t point) {
  uint64_t hash = 0;
  for (uint32_t i = 0; i < keys->count; i++) {
    const pq_condition *key = keys->items[i];
    size_t edge = i + 1 == keys->count ? 2 * (size_t)point : 0;
    hash += edge < key->edge_count ? hash_of(seed_of(key), &key->edges[edge].value) : seed_of(key);
  }
  return index->heads[bucket_of(index, hash)];
}
