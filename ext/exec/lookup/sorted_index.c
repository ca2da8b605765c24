#include "exec/lookup/sorted_index.h"

#include <string.h>

#include "base/memory.h"

enum { ROWS_BETWEEN_CHECKS = 1 << 18 };

static bool ends_inside(const pq_condition *condition) {
  return condition->starts_inside != condition->edge_count % 2;
}

bool pq_condition_is_range(const pq_condition *condition) {
  return condition->needle_size == 0 && condition->edge_count > 0 && !condition->keeps_null &&
         !(condition->starts_inside && ends_inside(condition));
}

/* ---- Sorting */

/* Text that was made for the occasion is copied. Other text is in the store already. */
static pq_status keep_value(pq_store *store, const pq_value *cell, pq_literal value, pq_cell *out,
                            pq_error *error) {
  *out = value.type == PQ_VALUE_INTEGER ? pq_cell_integer(value.integer)
         : value.type == PQ_VALUE_REAL  ? pq_cell_real(value.real)
                                        : pq_cell_null();
  if (value.type != PQ_VALUE_TEXT && value.type != PQ_VALUE_BLOB) return PQ_OK;
  if ((uintptr_t)value.bytes - (uintptr_t)cell->text < sizeof cell->text) {
    void *copy = NULL;
    pq_status status = pq_store_take(store, value.size, &copy, error);
    if (status != PQ_OK) return status;
    value.bytes = memcpy(copy, value.bytes, value.size);
  }
  *out = pq_cell_bytes(value.type == PQ_VALUE_TEXT ? PQ_CELL_TEXT : PQ_CELL_BLOB, value.bytes,
                       (uint32_t)value.size);
  return PQ_OK;
}

static pq_status read_values(pq_sorted_key *self, pq_store *store, const pq_condition *condition,
                             const pq_watch *watch, pq_error *error) {
  pq_status status = PQ_OK;
  for (uint32_t place = 0; status == PQ_OK && place < store->run_count; place++) {
    const pq_run *run = store->runs[place];
    pq_cell *values = self->values + store->starts[place];
    for (uint32_t row = 0; status == PQ_OK && row < run->rows.count; row++) {
      pq_value cell;
      pq_literal value;
      status = pq_store_subject(store, run, row, condition, &cell, &value, error);
      if (status != PQ_OK) break;
      self->null_count += value.type == PQ_VALUE_NULL;
      status = keep_value(store, &cell, value, &values[row], error);
    }
    if (status == PQ_OK) status = pq_watch_check(watch, error);
  }
  return status;
}

static bool is_before(const pq_cell *a, const pq_cell *b) {
  if (a->type == PQ_CELL_INTEGER && b->type == PQ_CELL_INTEGER) return a->integer < b->integer;
  if (a->type == PQ_CELL_NULL || b->type == PQ_CELL_NULL) return b->type != PQ_CELL_NULL;
  pq_literal left = pq_literal_of_cell(a);
  pq_literal right = pq_literal_of_cell(b);
  return pq_literal_compare(&left, &right) < 0;
}

/* A merge sort. Unlike qsort(), it can be interrupted, and its scratch is within the budget. */
static pq_status sort(const pq_cell *values, uint32_t *rows, uint32_t *scratch, uint32_t count,
                      const pq_watch *watch, pq_error *error) {
  if (count < 2) return PQ_OK;
  uint32_t half = count / 2;
  pq_status status = sort(values, rows, scratch, half, watch, error);
  if (status == PQ_OK) status = sort(values, rows + half, scratch, count - half, watch, error);
  if (status != PQ_OK || !is_before(&values[rows[half]], &values[rows[half - 1]])) return status;
  memcpy(scratch, rows, half * sizeof *rows);
  for (uint32_t left = 0, right = half, to = 0; left < half; to++) {
    bool takes_right = right < count && is_before(&values[rows[right]], &values[scratch[left]]);
    rows[to] = takes_right ? rows[right++] : scratch[left++];
  }
  return count < ROWS_BETWEEN_CHECKS ? PQ_OK : pq_watch_check(watch, error);
}

/* The order has as much free room just before it. */
static pq_status sort_key(pq_sorted_key *self, pq_store *store, const pq_condition *condition,
                          const pq_watch *watch, pq_error *error) {
  uint32_t count = store->row_count;
  void *memory = NULL;
  pq_status status =
      pq_store_take(store, count * (sizeof(pq_cell) + 2 * sizeof(uint32_t)), &memory, error);
  if (status != PQ_OK) return status;
  *self = (pq_sorted_key){.key = pq_key_of(condition), .values = memory};
  uint32_t *scratch = (uint32_t *)(void *)(self->values + count);
  self->order = scratch + count;
  for (uint32_t row = 0; row < count; row++) self->order[row] = row;
  status = read_values(self, store, condition, watch, error);
  return status == PQ_OK ? sort(self->values, self->order, scratch, count, watch, error) : status;
}

/* ---- The tree */

static pq_status add_bounds(pq_sorted_index *index, pq_store *store, pq_error *error) {
  size_t count = index->row_count;
  void *memory = NULL;
  pq_status status = pq_store_take(store, 2 * count * sizeof *index->bounds, &memory, error);
  if (status != PQ_OK) return status;
  pq_places *bounds = index->bounds = memory;
  uint32_t *place_of_row = index->keys[1].order - count;
  for (uint32_t place = 0; place < count; place++)
    place_of_row[index->keys[1].order[place]] = place;
  for (size_t leaf = count; leaf < 2 * count; leaf++) {
    uint32_t place = place_of_row[index->earliest[leaf]];
    bounds[leaf] = (pq_places){place, place + 1};
  }
  for (size_t node = count; node-- > 1;) {
    const pq_places *below = &bounds[2 * node];
    bounds[node] =
        (pq_places){PQ_MIN(below[0].start, below[1].start), PQ_MAX(below[0].end, below[1].end)};
  }
  return PQ_OK;
}

pq_status pq_sorted_index_build(pq_sorted_index *index, pq_store *store, const pq_keys *keys,
                                const pq_watch *watch, pq_error *error) {
  *index = (pq_sorted_index){.key_count = keys->count, .row_count = store->row_count};
  pq_status status = PQ_OK;
  for (uint32_t i = 0; status == PQ_OK && i < keys->count; i++) {
    status = sort_key(&index->keys[i], store, keys->items[i], watch, error);
  }
  if (status != PQ_OK) return status;
  uint32_t *earliest = index->earliest = index->keys[0].order - index->row_count;
  for (size_t node = index->row_count; node-- > 1;) {
    earliest[node] = PQ_MIN(earliest[2 * node], earliest[2 * node + 1]);
  }
  return keys->count > 1 ? add_bounds(index, store, error) : PQ_OK;
}

/* ---- Searching */

bool pq_sorted_index_serves(const pq_sorted_index *index, const pq_keys *keys) {
  bool serves = keys->count == index->key_count;
  for (uint32_t i = 0; serves && i < keys->count; i++) {
    serves = pq_key_serves(&index->keys[i].key, keys->items[i]);
  }
  return serves;
}

/* The first place whose value reaches the edge. */
static uint32_t find_edge(const pq_sorted_key *key, uint32_t count, const pq_edge *edge) {
  uint32_t low = key->null_count;
  for (uint32_t high = count; low < high;) {
    uint32_t middle = low + (high - low) / 2;
    pq_literal value = pq_literal_of_cell(&key->values[key->order[middle]]);
    if (pq_literal_reaches(&value, edge)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

pq_places pq_sorted_index_find(const pq_sorted_index *index, uint32_t key,
                               const pq_condition *condition) {
  const pq_sorted_key *sorted = &index->keys[key];
  pq_places places = {sorted->null_count, index->row_count};
  if (!condition->starts_inside) places.start = find_edge(sorted, places.end, condition->edges);
  if (!ends_inside(condition)) {
    places.end = find_edge(sorted, places.end, &condition->edges[condition->edge_count - 1]);
  }
  return places;
}
