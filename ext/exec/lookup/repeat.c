#include "exec/lookup/repeat.h"

#include "base/memory.h"

enum {
  START_ROWS = 100000, /* as many rows as could be decoded while a scan starts */
  SPILL_PATIENCE = 8,  /* how many times dearer it is to keep rows in a file */
  BUDGET_SHARE = 2,
  /* With no index to use, a scan in bulk is faster than kept rows beyond these. */
  MOST_TESTED_ROWS = 1 << 15,
  MOST_PLAIN_ROWS = 1 << 20,
  MOST_SORTED_ROWS = 1 << 22,
};

static uint32_t most_rows(pq_tests tests) {
  if (pq_lookup_access(tests) != PQ_ACCESS_PASS) return UINT32_MAX;
  for (uint32_t i = 0; i < tests.count; i++) {
    if (tests.items[i].needle_size == 0) return MOST_TESTED_ROWS;
  }
  return MOST_PLAIN_ROWS;
}

bool pq_repeat_should_keep(const pq_repeat *self, const pq_table *table, pq_tests tests) {
  if (self->lookup.store || self->has_given_up) return false;
  if (self->is_too_large_to_pass && pq_lookup_access(tests) == PQ_ACCESS_PASS) return false;
  return self->spent / (self->must_spill ? SPILL_PATIENCE : 1) >= table->row_count;
}

void pq_repeat_drop(pq_repeat *self) {
  self->stats.rows_tested += self->lookup.rows_tested;
  pq_lookup_close(&self->lookup);
}

/* The caller's own scan reports a fault in the file, if it is in rows that are wanted. */
static pq_status recover(pq_repeat *self, pq_tests tests, pq_status status) {
  pq_repeat_drop(self);
  if (status == PQ_STOPPED || status == PQ_NO_MEMORY) return status;
  if (status == PQ_TOO_BIG && pq_lookup_access(tests) == PQ_ACCESS_PASS) {
    self->is_too_large_to_pass = true;
  } else if (status == PQ_TOO_BIG && !self->must_spill) {
    self->must_spill = true;
  } else {
    self->has_given_up = true;
  }
  return PQ_OK;
}

pq_status pq_repeat_keep(pq_repeat *self, const pq_scan_request *request, pq_tests tests,
                         pq_error *error) {
  pq_store *store = pq_store_create(request->table, &request->settings, BUDGET_SHARE);
  if (!store) return pq_no_memory(error);
  self->lookup.store = store;
  store->may_spill = self->must_spill && pq_lookup_access(tests) != PQ_ACCESS_PASS;

  uint32_t most = self->is_sorted && tests.count == 0 ? MOST_SORTED_ROWS : most_rows(tests);
  pq_scan *scan = NULL;
  pq_status status = pq_run_shape_init(&store->shape, request, error);
  if (status == PQ_OK) status = pq_scan_open(request, &scan, error);
  while (status == PQ_OK) {
    pq_rows rows;
    status = pq_scan_next(scan, &rows, error);
    if (status != PQ_OK || rows.count == 0) break;
    status = rows.count <= most - store->row_count
                 ? pq_store_add(store, &rows, error)
                 : pq_fail(error, PQ_TOO_BIG, "too many rows to keep");
    if (status == PQ_OK) status = pq_watch_check(&request->watch, error);
  }
  if (scan) {
    pq_stats stats;
    pq_scan_stats(scan, &stats);
    pq_feed_count(&self->stats, &stats, store->account.used);
  }
  pq_scan_close(scan);
  return status == PQ_OK ? PQ_OK : recover(self, tests, status);
}

pq_status pq_repeat_find(pq_repeat *self, pq_tests tests, const pq_settings *settings,
                         const pq_watch *watch, pq_lookup **out, pq_error *error) {
  pq_lookup *lookup = &self->lookup;
  *out = NULL;
  if (!lookup->store) return PQ_OK;
  pq_status status = pq_lookup_start(lookup, tests, settings, watch, error);
  if (status != PQ_OK) return recover(self, tests, status);
  if (lookup->access != PQ_ACCESS_PASS) {
    self->stats.index_lookups++;
  } else if (tests.count > 0 &&
             lookup->store->row_count > PQ_MIN(most_rows(tests), MOST_PLAIN_ROWS)) {
    return PQ_OK;
  } else {
    self->stats.cached_scans++;
  }
  *out = lookup;
  return PQ_OK;
}

void pq_repeat_charge(pq_repeat *self, const pq_stats *scan) {
  pq_feed_count(&self->stats, scan, 0);
  self->spent += START_ROWS + scan->rows_decoded;
}

void pq_repeat_stats(const pq_repeat *self, pq_stats *out) {
  *out = self->stats;
  pq_lookup_count(&self->lookup, out);
}
