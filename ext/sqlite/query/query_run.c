#include "sqlite/query/query_run.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "exec/answer.h"
#include "sqlite/affinity.h"
#include "sqlite/fallback.h"
#include "sqlite/query/access.h"
#include "sqlite/query/nested.h"
#include "sqlite/query/query_table.h"
#include "sqlite/statements.h"

enum { MOST_CELLS = 4096, MOST_BYTES = 1 << 20 }; /* of the rows that SQLite gives at once */

struct pq_query_run {
  pq_connection *connection;
  pq_rewrite rewrite;
  pq_access access;
  pq_watch watch;
  pq_settings settings;
  unsigned affinity_failures;
  bool stays_on_gpu;

  pq_answer *answer;       /* the engine's, until its last row */
  sqlite3_stmt *statement; /* or SQLite's, likewise */
  pq_cursor_group cursors; /* of that statement, or of those that read tables for the engine */
  uint64_t row_count, ns;
  pq_status failure; /* of that statement, which comes after the rows before it */
  pq_error error;

  pq_cell *cells;
  size_t cell_capacity;
  pq_arena strings;
  bool moves_columns;
  uint32_t width;
  uint32_t places[]; /* see pq_query_table_compile() */
};

/* ---- The engine's rows */

static void add_answer_stats(const pq_query_run *self, pq_run_stats *out) {
  pq_run_stats own = {0};
  pq_answer_stats(self->answer, &own.stats);
  pq_run_stats_add(out, &own);
  uint32_t count = 0;
  const pq_operator_stats *operators = pq_answer_operators(self->answer, &count);
  for (uint32_t i = 0; i < count; i++)
    pq_run_stats_add_operator(out, operators[i].description, operators[i].rows_out,
                              operators[i].ns);
}

static void stop(pq_query_run *self) {
  if (self->answer) add_answer_stats(self, &self->cursors.closed);
  pq_answer_close(self->answer);
  pq_nested_finalize(self->connection, self->statement);
  self->answer = NULL;
  self->statement = NULL;
}

static pq_status start_answer(pq_query_run *self, pq_error *error) {
  const pq_part *part = self->rewrite.whole;
  pq_table_access tables = pq_access_methods(&self->access);
  self->settings = self->connection->settings;
  if (part->options.has_device) self->settings.device = part->options.device;
  return pq_answer_open(part->plan, &tables, !self->stays_on_gpu, &self->settings,
                        (uint64_t)sqlite3_limit(self->connection->db, SQLITE_LIMIT_LENGTH, -1),
                        pq_sqlite_fallback(), &self->watch, &self->answer, error);
}

static pq_status read_answer(pq_query_run *self, const pq_cell **cells, size_t *count,
                             pq_error *error) {
  pq_status status = pq_answer_next(self->answer, cells, count, error);
  if (status != PQ_OK) return status;
  if (pq_affinity_failures() != self->affinity_failures) return pq_no_memory(error);
  if (!self->moves_columns || *count == 0) return PQ_OK;
  if (!pq_grow((void *)&self->cells, &self->cell_capacity, *count * self->width, sizeof(pq_cell)))
    return pq_no_memory(error);
  for (size_t row = 0; row < *count; row++) {
    const pq_cell *from = *cells + row * self->rewrite.column_count;
    for (uint32_t i = 0; i < self->width; i++)
      self->cells[row * self->width + i] = from[self->places[i]];
  }
  *cells = self->cells;
  return PQ_OK;
}

void pq_query_run_stay_on_gpu(pq_query_run *self) { self->stays_on_gpu = true; }

pq_status pq_query_run_next_chunks(pq_query_run *self, bool on_host, pq_chunk **out,
                                   pq_error *error) {
  pq_nesting *nesting = &self->connection->nesting;
  pq_cursor_group *outer_group = nesting->group;
  nesting->group = &self->cursors;
  pq_status status = pq_answer_next_chunks(self->answer, on_host, out, error);
  nesting->group = outer_group;
  return pq_affinity_failures() == self->affinity_failures ? status : pq_no_memory(error);
}

/* ---- SQLite's rows */

/* Gives the bytes of its strings, or SIZE_MAX if memory is short. */
static size_t copy_row(pq_query_run *self, pq_cell *cells) {
  size_t size = 0;
  for (uint32_t i = 0; i < self->width; i++) {
    pq_cell *cell = &cells[i];
    if (!pq_nested_cell(self->statement, (int)self->places[i], cell)) return SIZE_MAX;
    if (!pq_cell_has_bytes(*cell)) continue;
    uint8_t *bytes = pq_arena_alloc(&self->strings, (size_t)cell->size + PQ_CELL_PADDING, 1);
    if (!bytes) return SIZE_MAX;
    cell->bytes = memcpy(bytes, cell->bytes, cell->size);
    memset(bytes + cell->size, 0, PQ_CELL_PADDING);
    size += cell->size;
  }
  return size;
}

static pq_status step_rows(pq_query_run *self, size_t most, size_t *count, pq_error *error) {
  for (size_t bytes = 0; *count < most && bytes < MOST_BYTES; ++*count) {
    bool has_row = false;
    pq_status status = pq_nested_step(self->connection, self->statement, &has_row, error);
    if (!has_row) {
      stop(self);
      return status;
    }
    if (sqlite3_column_count(self->statement) != (int)self->rewrite.column_count)
      return pq_fail(error, PQ_INVALID, "parquet_gpu_query: the schema has changed; run it again");
    size_t size = copy_row(self, self->cells + *count * self->width);
    if (size == SIZE_MAX) return pq_no_memory(error);
    bytes += size;
  }
  return PQ_OK;
}

/* The caller may want only the first rows, and the next may be long in coming. So the statement
 * never runs far ahead of it. */
static pq_status read_statement(pq_query_run *self, size_t *count, pq_error *error) {
  size_t most = PQ_MIN(self->row_count / 8, MOST_CELLS / self->width) + 1;
  if (!pq_grow((void *)&self->cells, &self->cell_capacity, most * self->width, sizeof(pq_cell)))
    return pq_no_memory(error);
  if (self->row_count > 0 && !sqlite3_stmt_busy(self->statement))
    return pq_fail(error, PQ_INVALID, "parquet_gpu_query: its own statement has been reset");
  pq_arena_reset(&self->strings);

  /* The statement has its own answers to the questions of sqlite/workarounds/suspect_terms.h. */
  pq_caution *caution = &self->connection->caution;
  pq_stepping outer = caution->stepping;
  uint64_t outer_replanned_at = caution->replanned_at;
  caution->stepping = (pq_stepping){0};
  caution->replanned_at = 0;
  if (self->row_count == 0)
    caution->stepping = (pq_stepping){self->statement, pq_statements_running(self->connection->db)};
  uint64_t start = pq_now_ns();
  self->failure = step_rows(self, most, count, &self->error);
  self->ns += pq_now_ns() - start;
  caution->stepping = outer;
  caution->replanned_at = outer_replanned_at;
  return PQ_OK;
}

/* ---- Either */

pq_status pq_query_run_next(pq_query_run *self, const pq_cell **cells, size_t *count,
                            pq_error *error) {
  *count = 0;
  pq_status status = PQ_OK;
  pq_nesting *nesting = &self->connection->nesting;
  pq_cursor_group *outer_group = nesting->group;
  nesting->group = &self->cursors;
  if (self->answer) {
    status = read_answer(self, cells, count, error);
    if (status == PQ_OK && *count == 0) stop(self);
  } else if (self->statement && self->failure == PQ_OK) {
    status = read_statement(self, count, error);
    *cells = self->cells;
  }
  nesting->group = outer_group;
  self->row_count += *count;
  if (status != PQ_OK || self->failure == PQ_OK || (*count > 0 && !pq_is_fatal(self->failure)))
    return status;
  *error = self->error;
  return self->failure;
}

pq_status pq_query_run_start(pq_query_run *self, pq_error *error) {
  stop(self);
  pq_group_free(&self->cursors);
  self->row_count = self->ns = 0;
  self->failure = PQ_OK;
  if (self->rewrite.whole) return start_answer(self, error);
  pq_status status =
      pq_nested_prepare(self->connection, self->rewrite.rewritten.sql, &self->statement, error);
  const pq_parameters *bound = self->rewrite.host->scope->parameters;
  size_t count =
      bound ? PQ_MIN(bound->count, (size_t)sqlite3_bind_parameter_count(self->statement)) : 0;
  for (size_t i = 0; status == PQ_OK && i < count; i++) {
    int code = sqlite3_bind_value(self->statement, (int)i + 1, bound->values[i]);
    status = pq_sqlite_status(self->connection->db, code, error);
  }
  return status;
}

bool pq_query_run_uses_sqlite(const pq_query_run *self) {
  const pq_part *part = self->rewrite.whole;
  for (const pq_base *at = part ? part->host->bases : NULL; at; at = at->next) {
    if (at->table.kind == PQ_BASE_ORDINARY) return true;
  }
  return !part;
}

void pq_query_run_add_stats(pq_query_run *self, pq_run_stats *out) {
  if (!self->rewrite.whole) pq_run_stats_add_operator(out, "SQLite", self->row_count, self->ns);
  for (size_t i = 0; i < self->rewrite.split.reason_count; i++)
    pq_run_stats_add_reason(out, self->rewrite.split.reasons[i]);
  if (self->answer) add_answer_stats(self, out);
  pq_group_read(&self->cursors, out);
}

/* The cursors of SQLite's statement come and go, but the run sees one version of each file. */
static pq_status hold_sources(pq_query_run *self, pq_error *error) {
  pq_status status = PQ_OK;
  const pq_rewrite *rewrite = &self->rewrite;
  if (rewrite->whole || !rewrite->host) return PQ_OK;
  for (size_t i = 0; status == PQ_OK && i < rewrite->slots.count; i++) {
    pq_vtab_source *source = rewrite->slots.items[i]->source;
    if (source->table) status = pq_access_hold(&self->access, source, error);
  }
  for (const pq_base *at = rewrite->host->bases; status == PQ_OK && at; at = at->next) {
    if (at->table.table) status = pq_access_hold(&self->access, at->source, error);
  }
  return status;
}

/* If a short form has left tables behind, our first prepare has expired the user's statement, which
 * would abort when it next opened an ordinary table. So it starts again, if it still can. */
static pq_status recover_from_expiry(pq_connection *connection, pq_error *error) {
  int failure = SQLITE_OK;
  connection->binding.left_tables = false;
  if (!pq_sqlite_expires_on_disconnect()) return PQ_OK;
  if (pq_statements_can_restart(connection->db, &failure))
    return pq_fail(error, PQ_REPLAN, "the statement must be prepared again");
  return pq_sqlite_failure_status(failure, error);
}

static pq_status compile(pq_query_run *self, pq_vtab_source *source, pq_error *error) {
  pq_connection *connection = self->connection;
  bool had_left_tables = connection->binding.left_tables;
  pq_status status = pq_query_table_compile(source, &self->rewrite, self->places, error);
  bool has_prepared = self->rewrite.host != NULL;
  if (status == PQ_OK && had_left_tables && has_prepared)
    status = recover_from_expiry(connection, error);
  if (status != PQ_OK) return status;
  self->moves_columns = self->rewrite.column_count != self->width;
  for (uint32_t i = 0; i < self->width; i++) self->moves_columns |= self->places[i] != i;
  return hold_sources(self, error);
}

static pq_query_run *create(pq_connection *connection, uint32_t width) {
  pq_query_run *self = pq_calloc(1, sizeof *self + width * sizeof *self->places);
  if (!self) return NULL;
  pq_fallback_retain();
  self->connection = self->access.connection = connection;
  self->watch = (pq_watch){pq_connection_interrupted, pq_connection_warn, connection};
  self->affinity_failures = pq_affinity_failures();
  self->width = width;
  return self;
}

static pq_status finish_opening(pq_query_run *self, pq_status status, pq_query_run **out) {
  if (status != PQ_OK) pq_query_run_close(self);
  *out = status == PQ_OK ? self : NULL;
  return status;
}

pq_status pq_query_run_open(pq_connection *connection, pq_vtab_source *source, pq_query_run **out,
                            pq_error *error) {
  pq_query_run *self = create(connection, source->column_count);
  return finish_opening(self, self ? compile(self, source, error) : pq_no_memory(error), out);
}

pq_status pq_query_run_adopt(pq_connection *connection, pq_rewrite *rewrite, pq_query_run **out,
                             pq_error *error) {
  pq_query_run *self = create(connection, rewrite->column_count);
  if (!self) return finish_opening(NULL, pq_no_memory(error), out);
  self->rewrite = *rewrite;
  *rewrite = (pq_rewrite){0};
  for (uint32_t i = 0; i < self->width; i++) self->places[i] = i;
  return finish_opening(self, hold_sources(self, error), out);
}

void pq_query_run_close(pq_query_run *self) {
  if (!self) return;
  pq_answer_close(self->answer);
  pq_group_free(&self->cursors);
  pq_nested_finalize(self->connection, self->statement);
  pq_access_close(&self->access);
  pq_rewrite_free(&self->rewrite);
  pq_arena_free(&self->strings);
  pq_free(self->cells);
  pq_fallback_release();
  pq_free(self);
}
