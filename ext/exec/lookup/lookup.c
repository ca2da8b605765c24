/* Both indexes offer several sources of rows at once: a chain for each value of a list, or the
 * subtrees that make up a range. A heap merges them into stored order, as far as rows are asked
 * for, so that EXISTS pays for one row only. */
#include "exec/lookup/lookup.h"

#include "base/memory.h"

/* Once the sorted index has given this share of all rows, a pass finds the rest more quickly. */
enum { DENSE_SHARE = 16, LEAST_PATIENCE = 64 };

enum { TREE_HEIGHT = 32, MOST_PREFETCHED = 12 };

static const uint32_t NO_ROW = UINT32_MAX;

/* ---- Choosing an index */

/* A hash index has any number of keys with one value each, and last perhaps one with a list. */
static pq_access choose_keys(pq_tests tests, pq_keys *keys) {
  const pq_condition *list = NULL;
  keys->count = 0;
  for (uint32_t i = 0; i < tests.count; i++) {
    uint32_t points = pq_condition_points(&tests.items[i]);
    if (points == 1 && keys->count + 1 < PQ_MOST_KEYS) {
      keys->items[keys->count++] = &tests.items[i];
    } else if (points != UINT32_MAX && (!list || points == 0)) {
      list = &tests.items[i];
    }
  }
  if (list) keys->items[keys->count++] = list;
  if (keys->count > 0) return PQ_ACCESS_HASH;

  for (uint32_t i = 0; i < tests.count && keys->count < PQ_MOST_SORTED_KEYS; i++) {
    if (pq_condition_is_range(&tests.items[i])) keys->items[keys->count++] = &tests.items[i];
  }
  return keys->count > 0 ? PQ_ACCESS_SORTED : PQ_ACCESS_PASS;
}

pq_access pq_lookup_access(pq_tests tests) {
  pq_keys keys;
  return choose_keys(tests, &keys);
}

/* ---- The heap */

static bool reserve(pq_lookup *self, size_t more) {
  return self->heap_count + more <= self->heap_capacity ||
         pq_grow((void *)&self->heap, &self->heap_capacity, self->heap_count + more,
                 sizeof *self->heap);
}

static void push(pq_lookup *self, uint32_t row, uint32_t node) {
  uint64_t item = (uint64_t)row << 32 | node;
  size_t at = self->heap_count++;
  for (; at > 0 && self->heap[(at - 1) / 2] > item; at = (at - 1) / 2) {
    self->heap[at] = self->heap[(at - 1) / 2];
  }
  self->heap[at] = item;
}

static uint64_t pop(pq_lookup *self) {
  uint64_t *heap = self->heap;
  uint64_t least = heap[0];
  uint64_t moved = heap[--self->heap_count];
  size_t at = 0;
  for (size_t child = 1; child < self->heap_count; at = child, child = 2 * at + 1) {
    child += child + 1 < self->heap_count && heap[child + 1] < heap[child];
    if (heap[child] >= moved) break;
    heap[at] = heap[child];
  }
  heap[at] = moved;
  return least;
}

/* ---- By a hash index */

static pq_status start_hashed(pq_lookup *self, const pq_keys *keys, const pq_settings *settings,
                              const pq_watch *watch, pq_error *error) {
  uint32_t points = pq_condition_points(keys->items[keys->count - 1]);
  if (points == 0) return PQ_OK;
  uint32_t place = 0;
  while (place < self->hash_count && !pq_hash_index_serves(&self->hash_indexes[place], keys))
    place++;
  if (place == PQ_MOST_INDEXES) {
    self->access = PQ_ACCESS_PASS;
    return PQ_OK;
  }
  if (place == self->hash_count) {
    pq_status status = pq_hash_index_build(&self->hash_indexes[self->hash_count++], self->store,
                                           keys, settings->threads, watch, error);
    if (status != PQ_OK) return status;
  }
  self->hash = &self->hash_indexes[place];
  if (!reserve(self, points)) return pq_no_memory(error);
  for (uint32_t i = 0; i < points; i++) {
    uint32_t head = pq_hash_index_find(self->hash, keys, i);
    if (head) push(self, head - 1, 0);
  }
  return PQ_OK;
}

/* Two values may share a chain, whose rows then come twice running. */
static uint32_t next_hashed(pq_lookup *self) {
  while (self->heap_count > 0) {
    uint32_t row = (uint32_t)(pop(self) >> 32);
    uint32_t link = self->hash->links[row + 1];
    __builtin_prefetch(&self->hash->links[link]);
    if (link) push(self, link - 1, 0);
    if (row >= self->next_row) return row;
  }
  return NO_ROW;
}

/* ---- By a sorted index */

static bool may_hold_rows(const pq_lookup *self, uint32_t node) {
  const pq_places *bounds = self->sorted->bounds;
  return !bounds ||
         (bounds[node].start < self->second.end && bounds[node].end > self->second.start);
}

static void push_node(pq_lookup *self, uint32_t node) {
  if (may_hold_rows(self, node)) push(self, self->sorted->earliest[node], node);
}

static pq_status start_sorted(pq_lookup *self, const pq_keys *keys, const pq_watch *watch,
                              pq_error *error) {
  uint32_t count = self->store->row_count;
  uint32_t place = 0;
  while (place < self->sorted_count && !pq_sorted_index_serves(&self->sorted_indexes[place], keys))
    place++;
  if (place == PQ_MOST_INDEXES || count > PQ_MOST_SORTED_ROWS) {
    self->access = PQ_ACCESS_PASS;
    return PQ_OK;
  }
  if (place == self->sorted_count) {
    pq_status status = pq_sorted_index_build(&self->sorted_indexes[self->sorted_count++],
                                             self->store, keys, watch, error);
    if (status != PQ_OK) return status;
  }
  self->sorted = &self->sorted_indexes[place];
  self->patience = count / DENSE_SHARE + LEAST_PATIENCE;
  if (!reserve(self, 2 * (size_t)TREE_HEIGHT)) return pq_no_memory(error);
  if (keys->count > 1) self->second = pq_sorted_index_find(self->sorted, 1, keys->items[1]);
  pq_places first = pq_sorted_index_find(self->sorted, 0, keys->items[0]);
  for (uint32_t low = count + first.start, high = count + first.end; low < high;
       low /= 2, high /= 2) {
    if (low % 2) push_node(self, low++);
    if (high % 2) push_node(self, --high);
  }
  return PQ_OK;
}

/* Go down from the node with the earliest row to that row, and leave the other branches for later.
 */
static pq_status next_sorted(pq_lookup *self, uint32_t *out, pq_error *error) {
  const uint32_t *earliest = self->sorted->earliest;
  *out = NO_ROW;
  while (*out == NO_ROW && self->heap_count > 0) {
    if (!reserve(self, TREE_HEIGHT)) return pq_no_memory(error);
    uint32_t node = (uint32_t)pop(self);
    while (node < self->sorted->row_count && may_hold_rows(self, node)) {
      node = 2 * node + (earliest[2 * (size_t)node] != earliest[node]);
      push_node(self, node ^ 1);
    }
    if (may_hold_rows(self, node)) *out = earliest[node];
  }
  if (--self->patience == 0 && *out != NO_ROW) self->access = PQ_ACCESS_PASS;
  return PQ_OK;
}

/* ---- Rows */

pq_status pq_lookup_start(pq_lookup *self, pq_tests tests, const pq_settings *settings,
                          const pq_watch *watch, pq_error *error) {
  pq_keys keys;
  self->tests = tests;
  self->access = choose_keys(tests, &keys);
  self->heap_count = 0;
  self->next_row = 0;
  if (self->access == PQ_ACCESS_HASH) return start_hashed(self, &keys, settings, watch, error);
  return self->access == PQ_ACCESS_SORTED ? start_sorted(self, &keys, watch, error) : PQ_OK;
}

static bool holds(const pq_condition *test, const pq_literal *value) {
  if (value->type == PQ_VALUE_NULL) return test->keeps_null;
  const pq_edge *edges = test->edges;
  if (test->edge_count == 2 && value->type == PQ_VALUE_INTEGER &&
      edges[0].value.type == PQ_VALUE_INTEGER && edges[1].value.type == PQ_VALUE_INTEGER) {
    int64_t number = value->integer;
    int64_t low = edges[0].value.integer;
    int64_t high = edges[1].value.integer;
    bool is_between = (number > low || (number == low && !edges[0].is_after)) &&
                      (number < high || (number == high && edges[1].is_after));
    return is_between != test->starts_inside;
  }
  return (pq_condition_place(test, value) & 1) != test->starts_inside;
}

static pq_status test_row(const pq_lookup *self, const pq_run *run, uint32_t row, bool *passes,
                          pq_error *error) {
  *passes = true;
  for (uint32_t i = 0; *passes && i < self->tests.count; i++) {
    const pq_condition *test = &self->tests.items[i];
    if (test->needle_size > 0) continue;
    pq_value cell;
    pq_literal value;
    pq_status status = pq_store_subject(self->store, run, row, test, &cell, &value, error);
    if (status != PQ_OK) return status;
    *passes = holds(test, &value);
  }
  return PQ_OK;
}

/* An index leads to rows at random. Asking for all of a row's cells at once overlaps the waits.
 * Unless it is inlined, GCC takes this for a routine with no effect and drops the call. */
static inline __attribute__((always_inline)) void prefetch_row(const pq_store *store,
                                                               const pq_run *run, size_t row) {
  for (uint32_t i = 0; i < PQ_MIN(store->shape.column_count, MOST_PREFETCHED); i++) {
    const pq_vector *vector = &run->vectors[i];
    if (vector->is_constant) continue;
    if (vector->array.values) {
      __builtin_prefetch(vector->array.values +
                         row * (vector->array.offsets ? sizeof(uint32_t) : vector->rule.width));
    } else if (vector->array.offsets) {
      __builtin_prefetch(vector->array.offsets + row);
    }
  }
}

static inline __attribute__((always_inline)) void prefetch_strings(const pq_store *store,
                                                                   const pq_run *run, size_t row) {
  for (uint32_t i = 0; i < PQ_MIN(store->shape.column_count, MOST_PREFETCHED); i++) {
    const pq_array *array = &run->vectors[i].array;
    if (!array->offsets || array->values || run->vectors[i].is_constant) continue;
    __builtin_prefetch(array->bytes + array->offsets[row]);
    __builtin_prefetch(array->bytes + array->offsets[row + 1]);
  }
}

/* While SQLite works on a row, fetch the cells of the next two in its chain, and the strings that
 * the nearer one's cells lead to. The first row looks only one ahead, since its links are cold. */
static inline __attribute__((always_inline)) void prefetch_chain(const pq_lookup *self,
                                                                 uint32_t row, bool is_first) {
  const pq_store *store = self->store;
  const uint32_t *links = self->hash->links;
  uint32_t next = links[row + 1];
  if (!next) return;
  uint32_t place = pq_store_find(store, next - 1);
  if (is_first) {
    prefetch_row(store, store->runs[place], next - 1 - store->starts[place]);
    return;
  }
  uint32_t after = links[next];
  if (after) {
    uint32_t later = pq_store_find(store, after - 1);
    __builtin_prefetch(&links[after]);
    prefetch_row(store, store->runs[later], after - 1 - store->starts[later]);
  }
  prefetch_strings(store, store->runs[place], next - 1 - store->starts[place]);
}

pq_status pq_lookup_next(pq_lookup *self, pq_found *out, pq_error *error) {
  const pq_store *store = self->store;
  pq_status status = PQ_OK;
  out->run = NULL;
  for (bool passes = false; status == PQ_OK && !passes;) {
    uint32_t row = self->next_row;
    if (self->access == PQ_ACCESS_HASH) {
      row = next_hashed(self);
    } else if (self->access == PQ_ACCESS_SORTED) {
      status = next_sorted(self, &row, error);
    }
    if (status != PQ_OK || row >= store->row_count) break;
    uint32_t place = pq_store_find(store, row);
    const pq_run *run = store->runs[place];
    uint32_t start = row - store->starts[place];
    uint32_t end = self->tests.count > 0 ? start + 1 : run->rows.count;
    if (self->access != PQ_ACCESS_PASS) prefetch_row(store, run, start);
    if (self->access == PQ_ACCESS_HASH) prefetch_chain(self, row, self->next_row == 0);
    self->next_row = row + (end - start);
    self->rows_tested += end - start;
    status = test_row(self, run, start, &passes, error);
    if (status == PQ_OK && passes) *out = (pq_found){run, start, end};
  }
  return status;
}

void pq_lookup_count(const pq_lookup *self, pq_stats *stats) {
  if (!self->store) return;
  if (self->hash_count + self->sorted_count > 0) stats->index_rows = self->store->row_count;
  stats->rows_tested += self->rows_tested;
  stats->bytes_spilled += self->store->spill.size;
  stats->peak_host_memory = PQ_MAX(stats->peak_host_memory, self->store->account.used);
}

void pq_lookup_close(pq_lookup *self) {
  pq_store_close(self->store);
  pq_free(self->heap);
  *self = (pq_lookup){0};
}
