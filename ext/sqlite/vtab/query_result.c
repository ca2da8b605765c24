#include "sqlite/vtab/query_result.h"

#include "base/memory.h"
#include "sqlite/affinity.h"
#include "sqlite/fallback.h"

enum {
  BUDGET_SHARE = 4,
  MOST_KEPT_ON_A_GUESS = 16 << 20, /* bytes, by a first pass */
  MOST_RUN_ROWS = 1 << 16,
};

struct pq_result {
  pq_feed feed;
  pq_connection *connection;
  const pq_query *query;
  pq_snapshot *snapshot;
  pq_watch watch;
  unsigned affinity_failures;

  pq_answer *answer;      /* NULL before it has started, and once all the rows have come */
  const pq_cell *pending; /* the rows that it has given and that no pass has had */
  size_t pending_count;
  uint64_t row_count; /* of those that a pass has had */
  pq_run_shape shape; /* shows them */
  pq_stats stats;     /* of the last answer that was closed */
  uint64_t runs, passes, lookups;

  pq_lookup kept;    /* it has no store once the rows have been let go */
  uint32_t next_run; /* of the store, in this pass */
  bool keeps_all;
  bool is_numbered; /* SQLite has seen rowids, which a second run of the query would change */
};

void pq_result_keep_all(pq_result *self) { self->keeps_all = true; }

void pq_result_note_rowid(pq_result *self) { self->keeps_all = self->is_numbered = true; }

void pq_result_stats(const pq_result *self, pq_stats *out) {
  *out = self->stats;
  if (self->answer) pq_answer_stats(self->answer, out);
  out->scans = self->runs;
  out->cached_scans = self->passes - self->runs;
  out->index_lookups = self->lookups;
  pq_lookup_count(&self->kept, out);
}

static void close_answer(pq_result *self) {
  if (self->answer) pq_answer_stats(self->answer, &self->stats);
  pq_answer_close(self->answer);
  self->answer = NULL;
}

static pq_status run_query(pq_result *self, pq_error *error) {
  if (self->is_numbered) {
    return pq_fail(error, PQ_TOO_BIG,
                   "parquet_gpu_query: the result is too large for this join; read it into a table "
                   "first, or through WITH r AS MATERIALIZED (...)");
  }
  close_answer(self);
  self->row_count = self->pending_count = 0;
  self->runs++;
  pq_connection *connection = self->connection;
  uint32_t width = self->query->column_count;
  pq_store *store = pq_store_create(self->query->table, &connection->settings, BUDGET_SHARE);
  if (!store) return pq_no_memory(error);
  self->kept.store = store;
  store->may_spill = true;
  pq_status status = pq_run_shape_init_all(&store->shape, width, error);
  if (status == PQ_OK && self->runs == 1)
    status = pq_run_shape_init_all(&self->shape, width, error);
  if (status != PQ_OK) return status;
  return pq_answer_open(self->query, self->snapshot, &connection->settings,
                        (uint64_t)sqlite3_limit(connection->db, SQLITE_LIMIT_LENGTH, -1),
                        pq_sqlite_fallback(), &self->watch, &self->answer, error);
}

/* Add the rows to the store, or give up keeping. */
static pq_status keep(pq_result *self, const pq_rows *rows, pq_error *error) {
  pq_store *store = self->kept.store;
  uint64_t most = PQ_MIN(store->room / 2, MOST_KEPT_ON_A_GUESS); /* a block may be larger */
  if (self->keeps_all || store->account.used + pq_run_size(&store->shape, rows) <= most) {
    return pq_store_add(store, rows, error);
  }
  pq_lookup_close(&self->kept);
  return PQ_OK;
}

/* The next rows that no pass has had. */
static pq_status read_answer(pq_result *self, pq_rows *rows, pq_error *error) {
  *rows = (pq_rows){0};
  if (self->answer && self->pending_count == 0) {
    pq_status status = pq_answer_next(self->answer, &self->pending, &self->pending_count, error);
    if (status != PQ_OK) return status;
    if (pq_affinity_failures() != self->affinity_failures) return pq_no_memory(error);
  }
  if (self->pending_count == 0) {
    close_answer(self);
    return PQ_OK;
  }
  uint32_t count = (uint32_t)PQ_MIN(self->pending_count, MOST_RUN_ROWS);
  *rows = pq_cells_show(&self->shape, self->pending, self->query->column_count, count);
  rows->first_rowid = (int64_t)self->row_count + 1;
  self->pending += (size_t)count * self->query->column_count;
  self->pending_count -= count;
  self->row_count += count;
  return self->kept.store ? keep(self, rows, error) : PQ_OK;
}

static pq_status next_rows(pq_feed *feed, pq_rows *rows, pq_error *error) {
  pq_result *self = (pq_result *)feed;
  pq_store *store = self->kept.store;
  uint32_t place = self->next_run++;
  if (!store || place >= store->run_count) return read_answer(self, rows, error);
  *rows = pq_run_show(&store->shape, store->runs[place]);
  return PQ_OK;
}

pq_status pq_result_start(pq_result *self, pq_tests tests, pq_lookup **lookup, pq_feed **feed,
                          pq_error *error) {
  bool is_repeat = self->passes++ > 0;
  self->keeps_all |= is_repeat;
  self->next_run = 0;
  pq_status status = self->kept.store ? PQ_OK : run_query(self, error);
  if (status != PQ_OK) return status;
  if (!is_repeat || pq_lookup_access(tests) == PQ_ACCESS_PASS) {
    *feed = &self->feed;
    return PQ_OK;
  }
  while (status == PQ_OK && self->answer) {
    pq_rows rows;
    status = read_answer(self, &rows, error);
  }
  if (status == PQ_OK)
    status = pq_lookup_start(&self->kept, tests, &self->connection->settings, &self->watch, error);
  if (status != PQ_OK) return status;
  self->lookups += self->kept.access != PQ_ACCESS_PASS;
  *lookup = &self->kept;
  return PQ_OK;
}

static void give_stats(pq_feed *feed, pq_stats *out) { pq_result_stats((pq_result *)feed, out); }

static void end_pass(pq_feed *feed) { (void)feed; }

pq_result *pq_result_create(pq_connection *connection, const pq_query *query,
                            pq_snapshot *snapshot) {
  pq_result *self = pq_malloc(sizeof *self);
  if (!self) return NULL;
  pq_fallback_retain();
  *self = (pq_result){
      .feed = {next_rows, give_stats, end_pass, NULL},
      .connection = connection,
      .query = query,
      .snapshot = snapshot,
      .watch = {pq_connection_interrupted, pq_connection_warn, connection},
      .affinity_failures = pq_affinity_failures(),
  };
  return self;
}

void pq_result_free(pq_result *self) {
  if (!self) return;
  pq_answer_close(self->answer);
  pq_lookup_close(&self->kept);
  pq_run_shape_free(&self->shape);
  pq_fallback_release();
  pq_free(self);
}
