#include "sqlite/vtab/query_result.h"

#include "base/memory.h"
#include "sqlite/query/query_run.h"
#include "sqlite/statements.h"

enum {
  BUDGET_SHARE = 4,
  MOST_KEPT_ON_A_GUESS = 16 << 20, /* bytes, by a first pass */
  MOST_RUN_ROWS = 1 << 16,
};

struct pq_result {
  pq_feed feed;
  pq_connection *connection;
  uint32_t width;
  pq_watch watch;

  pq_query_run *run;
  bool is_running;        /* it has started, and has more rows */
  const pq_cell *pending; /* the rows that it has given and that no pass has had */
  size_t pending_count;
  uint64_t row_count; /* of those that a pass has had */
  pq_run_shape shape; /* shows them */
  uint64_t runs, passes, lookups;

  pq_lookup kept;    /* it has no store once the rows have been let go */
  uint32_t next_run; /* of the store, in this pass */
  bool keeps_all;
  bool is_numbered; /* SQLite has seen rowids, which a second run of the query would change */
};

void pq_result_keep_all(pq_result *self) { self->keeps_all = true; }

void pq_result_note_rowid(pq_result *self) { self->keeps_all = self->is_numbered = true; }

bool pq_result_uses_sqlite(const pq_result *self) { return pq_query_run_uses_sqlite(self->run); }

void pq_result_add_stats(const pq_result *self, pq_run_stats *out) {
  pq_run_stats own = {0};
  pq_query_run_add_stats(self->run, &own);
  pq_lookup_count(&self->kept, &own.stats);
  own.stats.scans = self->runs;
  own.stats.cached_scans += self->passes - self->runs;
  own.stats.index_lookups += self->lookups;
  pq_run_stats_add(out, &own);
  pq_run_stats_clear(&own);
}

static pq_status run_query(pq_result *self, pq_error *error) {
  if (self->is_numbered) {
    return pq_fail(error, PQ_TOO_BIG,
                   "parquet_gpu_query: the result is too large for this join; read it into a table "
                   "first, or through WITH r AS MATERIALIZED (...)");
  }
  self->row_count = self->pending_count = 0;
  self->runs++;
  pq_connection *connection = self->connection;
  uint32_t width = self->width;
  static const pq_table named = {.path = "parquet_gpu_query"}; /* for messages */
  pq_store *store = pq_store_create(&named, &connection->settings, BUDGET_SHARE);
  if (!store) return pq_no_memory(error);
  self->kept.store = store;
  store->may_spill = true;
  pq_status status = pq_run_shape_init_all(&store->shape, width, error);
  if (status == PQ_OK && self->runs == 1)
    status = pq_run_shape_init_all(&self->shape, width, error);
  if (status != PQ_OK) return status;
  self->is_running = true;
  return pq_query_run_start(self->run, error);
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
  if (self->is_running && self->pending_count == 0) {
    pq_status status = pq_query_run_next(self->run, &self->pending, &self->pending_count, error);
    if (status != PQ_OK) return status;
  }
  if (self->pending_count == 0) {
    self->is_running = false;
    return PQ_OK;
  }
  uint32_t count = (uint32_t)PQ_MIN(self->pending_count, MOST_RUN_ROWS);
  *rows = pq_cells_show(&self->shape, self->pending, self->width, count);
  rows->first_rowid = (int64_t)self->row_count + 1;
  self->pending += (size_t)count * self->width;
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

static pq_status read_all(pq_result *self, pq_error *error) {
  pq_status status = PQ_OK;
  self->keeps_all = true;
  while (status == PQ_OK && self->is_running) {
    pq_rows rows;
    status = read_answer(self, &rows, error);
  }
  return status;
}

/* SQLite does not know that INSERT INTO t SELECT * FROM q reads t, if the query does. So all the
 * rows are read before any is given. */
static bool may_see_own_writes(const pq_result *self) {
  return pq_result_uses_sqlite(self) && pq_statements_activity(self->connection->db).writing;
}

pq_status pq_result_start(pq_result *self, pq_tests tests, pq_lookup **lookup, pq_feed **feed,
                          pq_error *error) {
  bool is_repeat = self->passes++ > 0;
  self->keeps_all |= is_repeat;
  self->next_run = 0;
  pq_status status = self->kept.store ? PQ_OK : run_query(self, error);
  if (status == PQ_OK && !is_repeat && may_see_own_writes(self)) status = read_all(self, error);
  if (status != PQ_OK) return status;
  if (!is_repeat || pq_lookup_access(tests) == PQ_ACCESS_PASS) {
    *feed = &self->feed;
    return PQ_OK;
  }
  status = read_all(self, error);
  if (status == PQ_OK)
    status = pq_lookup_start(&self->kept, tests, &self->connection->settings, &self->watch, error);
  if (status != PQ_OK) return status;
  self->lookups += self->kept.access != PQ_ACCESS_PASS;
  *lookup = &self->kept;
  return PQ_OK;
}

static void end_pass(pq_feed *feed) { (void)feed; }

pq_status pq_result_open(pq_connection *connection, pq_vtab_source *source, pq_result **out,
                         pq_error *error) {
  pq_result *self = pq_malloc(sizeof *self);
  *out = NULL;
  if (!self) return pq_no_memory(error);
  *self = (pq_result){
      .feed = {.next = next_rows, .close = end_pass},
      .connection = connection,
      .width = source->column_count,
      .watch = {pq_connection_interrupted, pq_connection_warn, connection},
  };
  pq_status status = pq_query_run_open(connection, source, &self->run, error);
  if (status == PQ_OK) {
    *out = self;
  } else {
    pq_free(self);
  }
  return status;
}

void pq_result_free(pq_result *self) {
  if (!self) return;
  pq_lookup_close(&self->kept);
  pq_run_shape_free(&self->shape);
  pq_query_run_close(self->run);
  pq_free(self);
}
