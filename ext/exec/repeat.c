#include "exec/repeat.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "exec/hash_index.h"
#include "format/arena.h"

enum {
  FREE_SCANS = 2,      /* it takes two to see which conditions change */
  START_ROWS = 100000, /* as many rows as could be decoded while a scan starts */
  SPILL_PATIENCE = 8,  /* how many times dearer it is to keep rows in a file */
  MOST_INDEXES = 4,
  /* With no index to use, a scan in bulk is faster than kept rows beyond these. */
  MOST_TESTED_ROWS = 1 << 15,
  MOST_PLAIN_ROWS = 1 << 20,
};

struct pq_repeat {
  pq_feed feed;
  pq_condition *steady; /* copies of those that every request has had */
  uint32_t steady_count;
  pq_arena arena; /* holds them */
  bool has_begun;

  uint64_t scans, spent; /* the caller's, and their cost in rows */
  bool must_spill, is_too_large_to_pass, has_given_up;
  pq_store *store;
  pq_hash_index indexes[MOST_INDEXES];
  uint32_t index_count;
  pq_stats stats;

  /* The request being served. */
  const pq_condition **tests;
  size_t test_count, test_capacity;
  const pq_hash_index *index; /* NULL for a pass over all rows */
  uint32_t *chains;           /* where each has got to: a heap, with the earliest row first */
  size_t chain_count, chain_capacity;
  uint32_t last_row; /* from 1 */
};

/* ---- Which conditions change */

static bool is_same(const pq_condition *a, const pq_condition *b) {
  if (a->column != b->column || a->keeps_null != b->keeps_null || a->affinity != b->affinity ||
      a->collation != b->collation || a->starts_inside != b->starts_inside ||
      a->edge_count != b->edge_count || a->needle_size != b->needle_size ||
      a->folds_case != b->folds_case) {
    return false;
  }
  for (uint32_t i = 0; i < a->edge_count; i++) {
    if (a->edges[i].is_after != b->edges[i].is_after) return false;
    if (pq_literal_compare(&a->edges[i].value, &b->edges[i].value) != 0) return false;
  }
  return a->needle_size == 0 || memcmp(a->needle, b->needle, a->needle_size) == 0;
}

static bool is_among(const pq_condition *condition, const pq_condition *list, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    if (is_same(condition, &list[i])) return true;
  }
  return false;
}

static void *duplicate(pq_arena *arena, const void *from, size_t size, bool *failed) {
  void *copy = pq_arena_alloc(arena, size + 1, 1);
  if (copy && size > 0) memcpy(copy, from, size);
  *failed |= !copy;
  return copy;
}

static pq_status begin(pq_repeat *self, const pq_scan_request *request, pq_error *error) {
  bool failed = false;
  pq_arena *arena = &self->arena;
  self->steady = duplicate(arena, request->conditions,
                           request->condition_count * sizeof *self->steady, &failed);
  for (uint32_t i = 0; !failed && i < request->condition_count; i++) {
    pq_condition *copy = &self->steady[i];
    pq_edge *edges = duplicate(arena, copy->edges, copy->edge_count * sizeof *edges, &failed);
    copy->edges = edges;
    copy->needle = duplicate(arena, copy->needle, copy->needle_size, &failed);
    for (uint32_t k = 0; !failed && k < copy->edge_count; k++) {
      pq_literal *value = &edges[k].value;
      if (value->type != PQ_VALUE_TEXT && value->type != PQ_VALUE_BLOB) continue;
      value->bytes = duplicate(arena, value->bytes, value->size, &failed);
    }
  }
  if (failed) return pq_no_memory(error);
  self->steady_count = request->condition_count;
  self->has_begun = true;
  return PQ_OK;
}

static void drop_store(pq_repeat *self) {
  pq_store_close(self->store);
  self->store = NULL;
  self->index_count = 0;
}

/* Sort the request's conditions into the steady ones and the tests. */
static pq_status compare(pq_repeat *self, const pq_scan_request *request, pq_error *error) {
  for (uint32_t i = self->steady_count; i-- > 0;) {
    if (is_among(&self->steady[i], request->conditions, request->condition_count)) continue;
    self->steady[i] = self->steady[--self->steady_count];
    drop_store(self);
  }
  if (!pq_grow((void *)&self->tests, &self->test_capacity, request->condition_count + 1,
               sizeof(const pq_condition *))) {
    return pq_no_memory(error);
  }
  self->test_count = 0;
  for (uint32_t i = 0; i < request->condition_count; i++) {
    const pq_condition *condition = &request->conditions[i];
    if (condition->needle_size == 0 && !is_among(condition, self->steady, self->steady_count)) {
      self->tests[self->test_count++] = condition;
    }
  }
  return PQ_OK;
}

static pq_keys choose_keys(const pq_repeat *self) {
  pq_keys keys = {0};
  const pq_condition *list = NULL;
  for (size_t i = 0; i < self->test_count; i++) {
    uint32_t points = pq_condition_points(self->tests[i]);
    if (points == 1 && keys.count + 1 < PQ_MOST_KEYS) {
      keys.items[keys.count++] = self->tests[i];
    } else if (points != UINT32_MAX && (!list || points == 0)) {
      list = self->tests[i];
    }
  }
  if (list) keys.items[keys.count++] = list;
  return keys;
}

/* ---- Serving */

static void filter_chain(pq_repeat *self, size_t at) {
  uint32_t *chains = self->chains;
  uint32_t moved = chains[at];
  for (size_t child = 2 * at + 1; child < self->chain_count; at = child, child = 2 * at + 1) {
    child += child + 1 < self->chain_count && chains[child + 1] < chains[child];
    if (chains[child] >= moved) break;
    chains[at] = chains[child];
  }
  chains[at] = moved;
}

/* Two values may share a chain, whose rows then come twice running. */
static bool advance(pq_repeat *self) {
  if (!self->index) return self->last_row < self->store->row_count && ++self->last_row;
  while (self->chain_count > 0) {
    uint32_t row = self->chains[0];
    uint32_t link = self->index->links[row];
    self->chains[0] = link ? link : self->chains[--self->chain_count];
    filter_chain(self, 0);
    if (row == self->last_row) continue;
    self->last_row = row;
    return true;
  }
  return false;
}

static pq_status next_rows(pq_feed *feed, pq_rows *rows, pq_error *error) {
  pq_repeat *self = (pq_repeat *)feed;
  pq_store *store = self->store;
  *rows = (pq_rows){0};
  while (rows->count == 0 && advance(self)) {
    uint32_t place = pq_store_find(store, self->last_row - 1);
    const pq_run *run = store->runs[place];
    uint32_t row = self->last_row - 1 - store->starts[place];
    if (self->test_count == 0) {
      *rows = pq_run_show(&store->shape, run);
      self->last_row += rows->count - 1;
      break;
    }
    bool holds = true;
    for (size_t i = 0; holds && i < self->test_count; i++) {
      pq_value cell;
      uint32_t column = self->tests[i]->column;
      pq_status status = pq_rows_cell(store->table, &run->rows, column,
                                      pq_store_vector(store, run, column), row, &cell, error);
      if (status != PQ_OK) return status;
      holds = pq_condition_holds(self->tests[i], &cell);
    }
    if (holds) *rows = pq_run_show_row(&store->shape, run, row);
  }
  return PQ_OK;
}

static pq_status start_lookup(pq_repeat *self, const pq_keys *keys, pq_error *error) {
  uint32_t points = pq_condition_points(keys->items[keys->count - 1]);
  if (!pq_grow((void *)&self->chains, &self->chain_capacity, (size_t)points + 1,
               sizeof *self->chains)) {
    return pq_no_memory(error);
  }
  self->chain_count = 0;
  for (uint32_t i = 0; i < points; i++) {
    uint32_t head = pq_hash_index_find(self->index, keys, i);
    if (head) self->chains[self->chain_count++] = head;
  }
  for (size_t i = self->chain_count / 2; i-- > 0;) filter_chain(self, i);
  self->stats.index_lookups++;
  return PQ_OK;
}

/* ---- Keeping rows */

static uint32_t most_rows(const pq_repeat *self, const pq_keys *keys) {
  if (keys->count > 0) return UINT32_MAX - 1;
  return self->test_count > 0 ? MOST_TESTED_ROWS : MOST_PLAIN_ROWS;
}

static bool pays(const pq_repeat *self, const pq_table *table, const pq_keys *keys) {
  if (self->has_given_up || self->scans < FREE_SCANS) return false;
  if (keys->count == 0 && self->is_too_large_to_pass) return false;
  return self->spent / (self->must_spill ? SPILL_PATIENCE : 1) >= table->row_count;
}

static pq_status keep_rows(pq_repeat *self, const pq_scan_request *request, const pq_keys *keys,
                           pq_error *error) {
  pq_scan_request whole = *request;
  whole.conditions = self->steady;
  whole.condition_count = self->steady_count;
  whole.url_copies = NULL;
  whole.top.count = 0;
  return pq_store_open(&whole, most_rows(self, keys), self->must_spill && keys->count > 0,
                       &self->stats, &self->store, error);
}

static bool has_columns(const pq_store *store, const pq_scan_request *request) {
  for (uint32_t i = 0; i < request->column_count; i++) {
    if (store->shape.places[request->columns[i]] == UINT32_MAX) return false;
  }
  return true;
}

static pq_status find_index(pq_repeat *self, const pq_scan_request *request, const pq_keys *keys,
                            pq_error *error) {
  for (uint32_t i = 0; i < self->index_count; i++) {
    if (pq_hash_index_serves(&self->indexes[i], keys)) self->index = &self->indexes[i];
  }
  if (self->index || self->index_count == MOST_INDEXES) return PQ_OK;
  pq_hash_index *index = &self->indexes[self->index_count];
  pq_status status = pq_hash_index_build(index, self->store, keys, request, error);
  if (status != PQ_OK) return status;
  self->index = index;
  self->index_count++;
  self->stats.index_rows = self->store->row_count;
  self->stats.bytes_spilled = self->store->spilled;
  self->stats.peak_host_memory = PQ_MAX(self->stats.peak_host_memory, self->store->account.used);
  return PQ_OK;
}

/* The caller's own scan reports a fault in the file, if it is in rows that are wanted. */
static pq_status recover(pq_repeat *self, const pq_keys *keys, pq_status status) {
  drop_store(self);
  if (status == PQ_STOPPED || status == PQ_NO_MEMORY) return status;
  if (status == PQ_TOO_BIG && keys->count == 0) {
    self->is_too_large_to_pass = true;
  } else if (status == PQ_TOO_BIG && !self->must_spill) {
    self->must_spill = true;
  } else {
    self->has_given_up = true;
  }
  return PQ_OK;
}

pq_status pq_repeat_serve(pq_repeat *self, const pq_scan_request *request, pq_feed **out,
                          pq_error *error) {
  *out = NULL;
  if (self->scans == 0) return PQ_OK; /* most scans run once, and should copy nothing */
  pq_status status = self->has_begun ? compare(self, request, error) : begin(self, request, error);
  if (self->store && !has_columns(self->store, request)) drop_store(self);
  pq_keys keys = status == PQ_OK ? choose_keys(self) : (pq_keys){0};
  if (status != PQ_OK || (!self->store && !pays(self, request->table, &keys))) return status;

  self->index = NULL;
  self->last_row = 0;
  if (!self->store) status = keep_rows(self, request, &keys, error);
  if (status == PQ_OK && keys.count > 0) status = find_index(self, request, &keys, error);
  if (status != PQ_OK) return recover(self, &keys, status);
  if (self->index) {
    status = start_lookup(self, &keys, error);
  } else if (self->test_count > 0 && self->store->row_count > MOST_TESTED_ROWS) {
    return PQ_OK;
  } else {
    self->stats.cached_scans++;
  }
  if (status == PQ_OK) *out = &self->feed;
  return status;
}

void pq_repeat_charge(pq_repeat *self, pq_scan *scan) {
  uint64_t before = self->stats.rows_decoded;
  pq_feed_count(&self->stats, scan, 0);
  self->spent += START_ROWS + self->stats.rows_decoded - before;
  self->scans++;
}

uint64_t pq_repeat_scans(const pq_repeat *self) { return self->stats.scans; }

static void give_stats(pq_feed *feed, pq_stats *out) { *out = ((pq_repeat *)feed)->stats; }

static void close_feed(pq_feed *feed) { ((pq_repeat *)feed)->test_count = 0; }

pq_repeat *pq_repeat_create(void) {
  pq_repeat *self = pq_calloc(1, sizeof *self);
  if (self) self->feed = (pq_feed){next_rows, give_stats, close_feed};
  return self;
}

void pq_repeat_free(pq_repeat *self) {
  if (!self) return;
  drop_store(self);
  pq_arena_free(&self->arena);
  pq_free((void *)self->tests);
  pq_free(self->chains);
  pq_free(self);
}
