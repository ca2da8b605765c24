#include "sqlite/prepare/result_cursor.h"

#include <string.h>

#include "base/memory.h"
#include "base/workers.h"
#include "scan/scan.h"
#include "sqlite/prepare/results.h"
#include "sqlite/query/query_run.h"
#include "sqlite/statement_text.h"
#include "sqlite/statements.h"

/* The hidden columns, which follow the others. */
enum { SELECT_ARGUMENT, VALUES_ARGUMENT, ARGUMENT_COUNT };

typedef struct result_vtab {
  sqlite3_vtab base;
  pq_connection *connection;
  pq_result_table *table; /* it lasts while a statement names it, but may get other columns */
  char *declaration;      /* those that SQLite was told of */
  uint32_t column_count;
} result_vtab;

typedef struct result_cursor {
  sqlite3_vtab_cursor base;
  const pq_cell *row; /* NULL after the last */
  size_t rows_left;   /* of those in hand, with that one */
  uint32_t width;
  unsigned fork_count;
  uint64_t row_count;
  bool ends_texts; /* with a NUL, and leaves their lengths for SQLite to find */

  pq_connection *connection;
  char *select;
  pq_parameters values;
  pq_selection selection;
  pq_query_run *run;
} result_cursor;

/* ---- The table */

static int connect_result(sqlite3 *db, void *data, int count, const char *const *arguments,
                          sqlite3_vtab **out, char **message) {
  (void)count, (void)arguments, (void)message;
  pq_result_table *table = data;
  char *sql = sqlite3_mprintf("CREATE TABLE x(%s, \"" PQ_SLOT_PREFIX
                              "select\" HIDDEN, "
                              "\"" PQ_SLOT_PREFIX "values\" HIDDEN)",
                              table->declaration);
  int code = sql ? sqlite3_declare_vtab(db, sql) : SQLITE_NOMEM;
  sqlite3_free(sql);
  if (code == SQLITE_OK) code = sqlite3_vtab_config(db, SQLITE_VTAB_DIRECTONLY);
  if (code != SQLITE_OK) return code;
  result_vtab *self = pq_calloc(1, sizeof *self);
  if (self) self->declaration = pq_strdup(table->declaration);
  if (!self || !self->declaration) {
    pq_free(self);
    return SQLITE_NOMEM;
  }
  self->connection = pq_connection_retain(table->connection);
  self->table = table;
  self->column_count = table->column_count;
  pq_connection_table_connected(self->connection);
  *out = &self->base;
  return SQLITE_OK;
}

static int disconnect_result(sqlite3_vtab *base) {
  result_vtab *self = (result_vtab *)base;
  pq_connection_table_disconnected(self->connection);
  pq_connection_release(self->connection);
  pq_free(self->declaration);
  pq_free(self);
  return SQLITE_OK;
}

/* The plan's text is only for EXPLAIN QUERY PLAN. */
static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *info) {
  const result_vtab *self = (result_vtab *)base;
  int taken = 0;
  pq_recent_note_prepare(pq_results_recent(self->connection), self->connection->db);
  for (int i = 0; i < info->nConstraint && taken < ARGUMENT_COUNT; i++) {
    const struct sqlite3_index_constraint *term = &info->aConstraint[i];
    if (term->usable && term->op == SQLITE_INDEX_CONSTRAINT_EQ &&
        term->iColumn == (int)self->column_count + taken) {
      info->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){++taken, 1};
    }
  }
  if (!self->table->outline) return SQLITE_OK;
  info->idxStr = sqlite3_mprintf("%s", self->table->outline);
  info->needToFreeIdxStr = 1;
  return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

/* ---- Rows */

static void read_stats(const sqlite3_vtab_cursor *base, pq_run_stats *out) {
  const result_cursor *self = (const result_cursor *)base;
  pq_query_run_add_stats(self->run, out);
  out->stats.scans = 1;
  out->stats.rows_returned = self->row_count;
}

static void end_run(result_cursor *self) {
  pq_connection_unfollow(self->connection, &self->base);
  pq_query_run_close(self->run);
  pq_selection_close(&self->selection);
  pq_parameters_free(&self->values);
  pq_free(self->select);
  self->select = NULL;
  self->run = NULL;
  self->row = NULL;
}

static pq_status check_fork(const result_cursor *self, pq_error *error) {
  static const pq_table named = {.path = "parquet_gpu_prepare"};
  return self->fork_count == pq_fork_count() ? PQ_OK : pq_scan_fail_inherited(&named, error);
}

static __attribute__((noinline)) int fetch_rows(result_cursor *self) {
  pq_error error;
  pq_status status = check_fork(self, &error);
  if (status == PQ_OK) status = pq_query_run_next(self->run, &self->row, &self->rows_left, &error);
  if (status != PQ_OK) pq_recent_free(pq_results_recent(self->connection));
  if (status != PQ_OK || self->rows_left == 0) self->row = NULL;
  self->row_count += self->row != NULL;
  return pq_sqlite_report(status, &error, &self->base.pVtab->zErrMsg);
}

static int next_row(sqlite3_vtab_cursor *base) {
  result_cursor *self = (result_cursor *)base;
  if (--self->rows_left == 0 || self->fork_count != pq_fork_count()) return fetch_rows(self);
  self->row += self->width;
  self->row_count++;
  return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *base) { return ((result_cursor *)base)->row == NULL; }

static void give_text(const result_cursor *self, sqlite3_context *context, const pq_cell *cell) {
  char text[256];
  if (self->ends_texts && cell->size < sizeof text && !memchr(cell->bytes, 0, cell->size)) {
    memcpy(text, cell->bytes, cell->size);
    text[cell->size] = '\0';
    sqlite3_result_text(context, text, -1, SQLITE_TRANSIENT);
  } else {
    sqlite3_result_text64(context, (const char *)cell->bytes, cell->size, SQLITE_TRANSIENT,
                          SQLITE_UTF8);
  }
}

static int give_cell(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
  const result_cursor *self = (result_cursor *)base;
  if ((uint32_t)column >= self->width) return SQLITE_OK;
  const pq_cell *cell = &self->row[column];
  if (cell->type == PQ_CELL_INTEGER) {
    sqlite3_result_int64(context, cell->integer);
  } else if (cell->type == PQ_CELL_REAL) {
    sqlite3_result_double(context, cell->real);
  } else if (cell->type == PQ_CELL_TEXT) {
    give_text(self, context, cell);
  } else if (cell->type == PQ_CELL_BLOB) {
    sqlite3_result_blob64(context, cell->bytes, cell->size, SQLITE_TRANSIENT);
  }
  return SQLITE_OK;
}

static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *out) {
  *out = (sqlite3_int64)((result_cursor *)base)->row_count;
  return SQLITE_OK;
}

/* ---- Starting a run */

/* The statement has given no row and has inserted none, so SQLite can prepare it again and start
 * over. But CREATE TABLE has begun to write, and needs a journal to take that back. */
static pq_status start_over(const result_vtab *vtab, pq_error *error) {
  int failure = SQLITE_OK;
  if (vtab->table->destination != PQ_TO_NEW_TABLE ||
      pq_statements_have_journals(vtab->connection->db, &failure)) {
    return pq_fail(error, PQ_REPLAN, "the statement must be prepared again");
  }
  if (failure != SQLITE_OK) return pq_sqlite_failure_status(failure, error);
  return pq_fail(error, PQ_INVALID,
                 "parquet_gpu: CREATE TABLE AS cannot start over with other columns while a "
                 "journal_mode is OFF");
}

/* A text from parquet_gpu_rewrite() may be prepared when its result serves another by now. That has
 * the same columns, so it still works for as long as those stay. */
static bool is_own(const result_cursor *self, const result_vtab *vtab) {
  return strcmp(self->select, vtab->table->select) == 0;
}

static pq_status follow_columns(result_cursor *self, const result_vtab *vtab,
                                const pq_rewrite *rewrite, pq_error *error) {
  pq_selection *selection = &self->selection;
  pq_result_table *table = vtab->table;
  bool uses_star = strcmp(table->items, "*") == 0;
  pq_result_columns now;
  pq_status status = pq_result_columns_find(
      selection, rewrite, (pq_columns_request){table->destination, uses_star, uses_star}, &now,
      error);
  if (status != PQ_OK) return status;
  bool is_same = strcmp(now.declaration, vtab->declaration) == 0;
  if ((now.count != vtab->column_count && !uses_star) || (!is_same && !is_own(self, vtab)))
    status = PQ_INVALID;
  if (strcmp(now.items, table->items) != 0 && pq_text_may_read_all(selection->named))
    status = PQ_INVALID;
  if (status != PQ_OK)
    return pq_fail(error, status,
                   "parquet_gpu: the result has other columns now; prepare it again");
  if (is_same) return PQ_OK;

  status = pq_result_table_redeclare(table, &pq_result_methods, &now, error);
  if (status != PQ_OK) return status;
  pq_recent_keep(pq_results_recent(vtab->connection), table->key, selection, NULL, true);
  return start_over(vtab, error);
}

static pq_status compile(result_cursor *self, const result_vtab *vtab, pq_error *error) {
  pq_rewrite rewrite = {0};
  pq_recent *recent = pq_results_recent(self->connection);
  pq_selection *selection = &self->selection;
  pq_status status =
      pq_selection_open(self->connection, self->select, &self->values, selection, error);
  pq_recent_give_paths(recent, &selection->scope);
  if (status == PQ_OK) status = pq_selection_compile(selection, &rewrite, error);
  if (status == PQ_OK) status = follow_columns(self, vtab, &rewrite, error);
  if (status == PQ_OK && is_own(self, vtab))
    pq_recent_keep(recent, vtab->table->key, selection, &rewrite, false);
  if (status == PQ_OK) status = pq_query_run_adopt(self->connection, &rewrite, &self->run, error);
  pq_rewrite_free(&rewrite);
  if (status == PQ_DECLINED) pq_error_prefix(error, "parquet_gpu: prepare the statement again: ");
  return status;
}

static pq_status open_run(result_cursor *self, const result_vtab *vtab, pq_error *error) {
  pq_recent *recent = pq_results_recent(self->connection);
  if (!is_own(self, vtab)) pq_recent_free(recent);
  pq_status status = pq_recent_check(recent, vtab->table->key, self->connection, error);
  if (status != PQ_OK) return status;
  if (!recent->plan || strcmp(vtab->declaration, vtab->table->declaration) != 0)
    return compile(self, vtab, error);
  pq_rewrite rewrite = {.whole = pq_part_retain(recent->plan), .column_count = vtab->column_count};
  status = pq_query_run_adopt(self->connection, &rewrite, &self->run, error);
  pq_rewrite_free(&rewrite);
  return status;
}

static pq_status start_run(result_cursor *self, int count, sqlite3_value **arguments,
                           pq_error *error) {
  const result_vtab *vtab = (result_vtab *)self->base.pVtab;
  pq_binding *binding = &self->connection->binding;
  if (count == 0 || sqlite3_value_type(arguments[SELECT_ARGUMENT]) != SQLITE_TEXT ||
      (count > VALUES_ARGUMENT && !pq_parameters_take(arguments[VALUES_ARGUMENT], &self->values))) {
    return pq_fail(error, PQ_INVALID, "this table is only for parquet_gpu_prepare()'s own use");
  }
  /* Our first prepare would expire the statement, which could then not open the table it writes. */
  if (binding->left_tables && vtab->table->destination != PQ_TO_CALLER &&
      pq_sqlite_expires_on_disconnect()) {
    binding->left_tables = false;
    return start_over(vtab, error);
  }
  const char *select = (const char *)sqlite3_value_text(arguments[SELECT_ARGUMENT]);
  self->select = select ? pq_strdup(select) : NULL;
  pq_status status = self->select ? open_run(self, vtab, error) : pq_no_memory(error);
  if (status != PQ_OK) return status;
  if (self->selection.named) binding->left_tables = false; /* compiling has disconnected them */
  return pq_query_run_start(self->run, error);
}

static int filter(sqlite3_vtab_cursor *base, int plan_number, const char *plan_text, int count,
                  sqlite3_value **arguments) {
  (void)plan_number, (void)plan_text;
  result_cursor *self = (result_cursor *)base;
  pq_error error;
  end_run(self);
  pq_connection_follow(self->connection, NULL, NULL);
  self->fork_count = pq_fork_count();
  self->row_count = 0;
  pq_status status = start_run(self, count, arguments, &error);
  if (status != PQ_OK) return pq_sqlite_report(status, &error, &base->pVtab->zErrMsg);
  pq_connection_follow(self->connection, base, read_stats);
  return fetch_rows(self);
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **out) {
  const result_vtab *vtab = (result_vtab *)base;
  result_cursor *self = pq_calloc(1, sizeof *self);
  if (!self) return SQLITE_NOMEM;
  self->connection = vtab->connection;
  self->width = vtab->column_count;
  self->ends_texts = pq_sqlite_reallocates_texts();
  *out = &self->base;
  return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base) {
  result_cursor *self = (result_cursor *)base;
  end_run(self);
  pq_connection_cursor_closed(self->connection);
  pq_free(self);
  return SQLITE_OK;
}

const sqlite3_module pq_result_methods = {
    .xConnect = connect_result,
    .xBestIndex = choose_plan,
    .xDisconnect = disconnect_result,
    .xOpen = open_cursor,
    .xClose = close_cursor,
    .xFilter = filter,
    .xNext = next_row,
    .xEof = is_at_end,
    .xColumn = give_cell,
    .xRowid = give_rowid,
};
