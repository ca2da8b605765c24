/* The stream is to its connection as an open cursor is. A statement of its own, the anchor, is
 * running from the start to the last row. So sqlite3_interrupt() reaches the query between calls
 * too, and sqlite3_close_v2() leaves the connection's memory and mutex in place. */
#include "sqlite/arrow/query_stream.h"

#include <string.h>

#include "arrow/result.h"
#include "base/memory.h"
#include "exec/answer.h"
#include "plan/stages/outline.h"
#include "sqlite/arrow/origins.h"
#include "sqlite/arrow/values.h"
#include "sqlite/prepare/columns.h"
#include "sqlite/query/nested.h"
#include "sqlite/query/query_run.h"
#include "sqlite/query/texts.h"

typedef struct query_stream {
  pq_stream base;
  unsigned fork_count;
  pq_arrow_field root;
  bool is_settled;
  char *json; /* the statistics, from sqlite3_malloc() */
  pq_arena arena;
  pq_shard_step *step; /* NULL if this process runs all of the statement */

  /* All of these go when the query ends. */
  sqlite3 *db;
  bool owns_db;
  sqlite3_stmt *anchor;
  pq_connection *connection;
  pq_parameters values;
  pq_selection selection;
  pq_query_run *run;
  bool has_started;
  pq_result_exporter *exporter;
} query_stream;

/* ---- The rows */

static pq_status start(query_stream *self, pq_error *error) {
  if (self->has_started) return PQ_OK;
  self->has_started = true;
  return pq_query_run_start(self->run, error);
}

static pq_status next_cells(void *context, const pq_cell **cells, size_t *count, pq_error *error) {
  query_stream *self = context;
  pq_status status = start(self, error);
  return status == PQ_OK ? pq_query_run_next(self->run, cells, count, error) : status;
}

static pq_status next_chunks(void *context, bool on_host, pq_chunk **out, pq_error *error) {
  query_stream *self = context;
  pq_status status = start(self, error);
  return status == PQ_OK ? pq_query_run_next_chunks(self->run, on_host, out, error) : status;
}

/* Chunks will not do if a column's late text is wanted, as that of strftime() is. */
static bool can_read_chunks(const pq_query *plan) {
  for (uint32_t i = 0; i < plan->late_text_count; i++) {
    const pq_late_text *text = &plan->late_texts[i];
    pq_tick tick = pq_tick_of(plan->columns[text->column].forecast.type);
    if (tick == PQ_TICK_NONE || tick != text->step.index) return false;
  }
  return true;
}

/* ---- The connection */

/* One that has been closed refuses even an empty text. */
static bool is_closed(const query_stream *self) {
  return sqlite3_exec(self->db, "", NULL, NULL, NULL) == SQLITE_MISUSE;
}

static void read_stats(query_stream *self) {
  pq_run_stats run_stats = {0};
  if (self->has_started) {
    pq_query_run_add_stats(self->run, &run_stats);
    pq_result_exporter_count(self->exporter, &run_stats.stats);
    run_stats.stats.scans = 1;
  }
  sqlite3_free(self->json);
  self->json = pq_run_stats_to_json(self->has_started ? &run_stats : NULL);
  pq_run_stats_clear(&run_stats);
}

/* Let go of the connection. The anchor goes last, since a closed connection is freed with it. */
static void end_query(query_stream *self) {
  if (!self->db) return;
  sqlite3_mutex *mutex = sqlite3_db_mutex(self->db);
  sqlite3_mutex_enter(mutex);
  read_stats(self);
  pq_result_exporter_close(self->exporter);
  pq_query_run_close(self->run);
  pq_selection_close(&self->selection);
  pq_parameters_free(&self->values);
  if (self->connection) {
    pq_connection_cursor_closed(self->connection);
    if (self->connection->nesting.depth == 0 && !is_closed(self)) pq_slots_trim(self->connection);
    pq_connection_release(self->connection);
  }
  sqlite3_mutex_leave(mutex);
  (void)sqlite3_finalize(self->anchor);
  if (self->owns_db) (void)sqlite3_close_v2(self->db);
  self->db = NULL;
}

/* Settle the schema, and with `out` read the next batch. */
static pq_status advance(query_stream *self, struct ArrowArray *out, pq_error *error) {
  pq_status status = pq_answer_check_fork(self->fork_count, error);
  if (status != PQ_OK || !self->db) return status;
  sqlite3_mutex *mutex = sqlite3_db_mutex(self->db);
  sqlite3_mutex_enter(mutex);
  if (is_closed(self))
    status = pq_fail(error, PQ_INVALID, "the query's connection has been closed");
  if (status == PQ_OK && !self->is_settled) {
    status = pq_result_exporter_settle(self->exporter, self->root.children, error);
    self->is_settled = status == PQ_OK;
  }
  if (status == PQ_OK && out) status = pq_result_exporter_next(self->exporter, out, error);
  sqlite3_mutex_leave(mutex);
  if (status != PQ_OK || (out && !out->release)) end_query(self);
  return status;
}

/* ---- The methods of a stream */

static pq_status schema(pq_stream *base, const pq_arrow_field **out, pq_error *error) {
  query_stream *self = (query_stream *)base;
  *out = &self->root;
  if (self->is_settled) return PQ_OK;
  return base->failure != PQ_OK ? base->failure : advance(self, NULL, error);
}

static pq_status next(pq_stream *base, struct ArrowArray *out, pq_error *error) {
  return advance((query_stream *)base, out, error);
}

static const char *stats(pq_stream *base) {
  query_stream *self = (query_stream *)base;
  if (self->db && self->fork_count == pq_fork_count()) {
    sqlite3_mutex_enter(sqlite3_db_mutex(self->db));
    read_stats(self);
    sqlite3_mutex_leave(sqlite3_db_mutex(self->db));
  }
  return self->json;
}

/* A forked child must not use its parent's connection. */
static void close_stream(pq_stream *base) {
  query_stream *self = (query_stream *)base;
  if (self->fork_count != pq_fork_count()) return;
  end_query(self);
  sqlite3_free(self->json);
  pq_arena_free(&self->arena);
  pq_free(self);
}

/* ---- Opening */

static pq_status open_own_connection(query_stream *self, pq_error *error) {
  enum { FLAGS = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_FULLMUTEX };
  char *message = NULL;
  self->owns_db = true;
  int code = sqlite3_open_v2(":memory:", &self->db, FLAGS, NULL);
  if (code == SQLITE_OK) code = sqlite3_parquetgpu_init(self->db, &message, sqlite3_api);
  pq_status status = code == SQLITE_OK      ? PQ_OK
                     : code == SQLITE_NOMEM ? pq_no_memory(error)
                                            : pq_fail(error, PQ_INVALID, "%s",
                                                      message ? message : sqlite3_errstr(code));
  sqlite3_free(message);
  return status;
}

static pq_status hold_connection(query_stream *self, pq_error *error) {
  pq_connection *connection = pq_connection_find(self->db);
  if (!connection) return pq_fail(error, PQ_INVALID, "the connection has not loaded parquet_gpu");
  self->connection = pq_connection_retain(connection);
  bool has_row = false;
  pq_status status = pq_nested_prepare(connection, PQ_MARK_OWN "SELECT 1", &self->anchor, error);
  if (status != PQ_OK) return status;
  connection->binding.left_tables = false; /* the prepare began by disconnecting them */
  if (!self->anchor || sqlite3_column_count(self->anchor) == 0)
    return pq_fail(error, PQ_INVALID, "not authorized");
  return pq_nested_step(connection, self->anchor, &has_row, error);
}

static pq_status check_options(query_stream *self, const char *text, bool wants_gpu,
                               pq_result_request *request, pq_error *error) {
  const pq_settings *settings = request->settings;
  pq_options options = {0};
  pq_gpu_info gpu;
  pq_status status = pq_options_parse(text, &options, error);
  pq_device device = options.has_device ? options.device : settings->device;
  pq_options_free(&options);
  if (status != PQ_OK || !wants_gpu) return status;
  status = pq_stream_choose_device(device, settings->gpu, &gpu, error);
  self->base.is_on_gpu = !gpu.error[0];
  if (self->base.is_on_gpu) request->gpu_memory = pq_settings_gpu_budget(settings, gpu.memory);
  return status;
}

static pq_status compile(query_stream *self, const char *sql, const char *options, pq_rewrite *out,
                         pq_error *error) {
  pq_selection *selection = &self->selection;
  pq_status status = pq_selection_open(self->connection, sql, &self->values, selection, error);
  selection->scope.options = options;
  selection->scope.takes_ticks = true;
  if (status == PQ_OK) status = pq_selection_compile(selection, out, error);
  return status == PQ_OK ? pq_result_columns_name(selection, out, error) : status;
}

static pq_status apply_step(pq_shard_step *step, const pq_rewrite *rewrite, pq_error *error) {
  pq_status status = rewrite->whole ? pq_shard_step_apply(step, rewrite->whole->plan, error)
                                    : pq_fail(error, PQ_DECLINED, "the engine leaves to SQLite %s",
                                              rewrite->split.reason_count ? *rewrite->split.reasons
                                                                          : "some of it");
  if (status != PQ_DECLINED) return status;
  step->is_refused = true;
  pq_error_prefix(error, "the query cannot be split: ");
  return PQ_UNSUPPORTED;
}

static pq_status describe(query_stream *self, const pq_rewrite *rewrite, pq_result_request *request,
                          pq_error *error) {
  const pq_query *plan = rewrite->whole ? rewrite->whole->plan : NULL;
  uint32_t count = request->column_count = rewrite->column_count;
  pq_result_column *columns = request->columns =
      pq_arena_alloc(&self->arena, count, sizeof *columns);
  pq_arrow_field *fields = pq_arena_alloc(&self->arena, count, sizeof *fields);
  if (!columns || !fields) return pq_no_memory(error);
  self->root = (pq_arrow_field){.format = "+s", .children = fields, .child_count = count};
  for (uint32_t i = 0; i < count; i++) {
    columns[i] = (pq_result_column){.name = pq_keep(&self->arena, rewrite->headings[i].name),
                                    .has_ticks = plan != NULL};
    if (!columns[i].name) return pq_no_memory(error);
    if (plan) columns[i].forecast = plan->columns[i].forecast;
  }
  if (plan && (plan->partial_top || can_read_chunks(plan))) request->next_chunks = next_chunks;
  return plan ? PQ_OK
              : pq_origins_forecast(self->connection, rewrite->rewritten.sql, &self->arena, columns,
                                    count, error);
}

static pq_status set_up(query_stream *self, const parquet_gpu_select *select, bool wants_gpu,
                        pq_error *error) {
  const char *sql = pq_keep(&self->arena, select->sql);
  const char *options = pq_keep(&self->arena, select->options ? select->options : "");
  pq_status status = sql && options ? hold_connection(self, error) : pq_no_memory(error);
  if (status != PQ_OK) return status;
  pq_connection *connection = self->connection;
  pq_result_request request = {.settings = &connection->settings,
                               .watch = {pq_connection_interrupted, pq_connection_warn, connection},
                               .next_cells = next_cells,
                               .context = self};
  pq_rewrite rewrite = {0};
  status = check_options(self, options, wants_gpu, &request, error);
  if (status == PQ_OK) status = pq_values_bind(connection, select, &self->values, error);
  if (status == PQ_OK && self->step)
    status = pq_shard_step_start(self->step, &connection->settings, error);
  if (status == PQ_OK) status = compile(self, sql, options, &rewrite, error);
  if (status == PQ_OK && self->step) status = apply_step(self->step, &rewrite, error);
  if (status == PQ_OK) status = describe(self, &rewrite, &request, error);
  if (status == PQ_OK) status = pq_query_run_adopt(connection, &rewrite, &self->run, error);
  pq_rewrite_free(&rewrite);
  if (status == PQ_DECLINED) {
    pq_error_prefix(error, "the SELECT cannot become an Arrow stream: ");
    return PQ_UNSUPPORTED;
  }
  if (status != PQ_OK) return status;
  if (self->base.is_on_gpu && request.next_chunks) pq_query_run_stay_on_gpu(self->run);
  return pq_result_exporter_open(&request, &self->exporter, error);
}

pq_status pq_query_stream_open(sqlite3 *db, const parquet_gpu_select *select, pq_shard_step *step,
                               bool wants_gpu, pq_stream **out, pq_error *error) {
  *out = NULL;
  if (!select || !select->sql) return pq_fail(error, PQ_INVALID, "the SELECT is NULL");
  if (!sqlite3_api) return pq_fail(error, PQ_INVALID, "no connection has loaded parquet_gpu");
  query_stream *self = pq_malloc(sizeof *self);
  if (!self) return pq_no_memory(error);
  *self = (query_stream){
      .base = {.schema = schema, .next = next, .stats = stats, .close = close_stream},
      .fork_count = pq_fork_count(),
      .step = step,
      .db = db};
  pq_status status = db ? PQ_OK : open_own_connection(self, error);
  if (status == PQ_OK) {
    sqlite3_mutex_enter(sqlite3_db_mutex(self->db));
    status = set_up(self, select, wants_gpu, error);
    sqlite3_mutex_leave(sqlite3_db_mutex(self->db));
  }
  if (status == PQ_OK) {
    *out = &self->base;
  } else {
    close_stream(&self->base);
  }
  return status;
}

/* ---- The public calls */

static int open_public(sqlite3 *db, const parquet_gpu_select *select, bool wants_gpu,
                       pq_stream **out, char *message, size_t message_size) {
  pq_error error = {0};
  pq_status status = out ? pq_query_stream_open(db, select, NULL, wants_gpu, out, &error)
                         : pq_fail(&error, PQ_INVALID, "the stream is NULL");
  return pq_stream_report(status, &error, message, message_size);
}

int parquet_gpu_arrow_query(sqlite3 *db, const parquet_gpu_select *select,
                            struct ArrowArrayStream *out, char *error, size_t error_size) {
  pq_stream *stream = NULL;
  int result = open_public(db, select, false, out ? &stream : NULL, error, error_size);
  pq_stream_export(stream, out);
  return result;
}

int parquet_gpu_arrow_device_query(sqlite3 *db, const parquet_gpu_select *select,
                                   struct ArrowDeviceArrayStream *out, char *error,
                                   size_t error_size) {
  pq_stream *stream = NULL;
  int result = open_public(db, select, true, out ? &stream : NULL, error, error_size);
  pq_stream_export_device(stream, out);
  return result;
}
