/* A cursor owns the result of its query from the first xFilter until it is closed, and each xFilter
 * is a pass over that: of every row, or of those that an index finds. */
#include "sqlite/vtab/query_cursor.h"

#include "base/memory.h"
#include "sqlite/statements.h"
#include "sqlite/vtab/guards.h"
#include "sqlite/vtab/literal.h"
#include "sqlite/vtab/query_plan.h"
#include "sqlite/vtab/terms.h"
#include "sqlite/vtab/vtab.h"
#include "sqlite/workarounds/redeclared.h"

typedef struct pq_query_cursor {
  sqlite3_vtab_cursor base;
  const pq_cell *row, *end; /* in `run`; the same once the pass is over */
  uint32_t width;           /* cells in a row */
  uint32_t usable_width;    /* see sqlite/workarounds/redeclared.h */
  pq_result_run run;
  size_t next_run;
  pq_query_lookup lookup;
  uint64_t rows_finished; /* by this pass, in the runs before this one */

  int input;
  uint64_t opened_at; /* by pq_statements_clock(), if there was a cursor to inherit from */
  pq_result *result;
  pq_query_index *indexes;
  pq_guards guards;
  struct pq_query_cursor *next; /* in the connection's list */
} pq_query_cursor;

static pq_vtab *vtab_of(const pq_query_cursor *cursor) { return (pq_vtab *)cursor->base.pVtab; }

/* The current row's place in the run. */
static uint64_t place_of(const pq_query_cursor *cursor) {
  return (uint64_t)(cursor->row - cursor->run.cells) / cursor->width;
}

static void read_stats(const sqlite3_vtab_cursor *base, pq_stats *out) {
  const pq_query_cursor *cursor = (const pq_query_cursor *)base;
  pq_result_stats(cursor->result, out);
  out->rows_returned = cursor->rows_finished + (cursor->run.count ? place_of(cursor) + 1 : 0);
}

static void enter(pq_query_cursor *cursor, pq_result_run run) {
  cursor->rows_finished += cursor->run.count;
  cursor->run = run;
  cursor->row = run.cells;
  cursor->end = run.count ? run.cells + run.count * cursor->width : run.cells;
}

static void drop_result(pq_query_cursor *cursor) {
  pq_connection_unfollow(vtab_of(cursor)->connection, &cursor->base);
  pq_result_free(cursor->result);
  cursor->result = NULL;
  cursor->indexes = NULL;
}

static int fail(pq_query_cursor *cursor, pq_status status, const pq_error *error) {
  enter(cursor, (pq_result_run){0});
  drop_result(cursor);
  return pq_sqlite_report(status, error, &cursor->base.pVtab->zErrMsg);
}

static __attribute__((noinline)) int next_rows(pq_query_cursor *cursor) {
  pq_error error;
  pq_result_run run = {0};
  if (cursor->lookup.entries) {
    run = pq_query_lookup_next(&cursor->lookup);
  } else if (cursor->result) {
    enter(cursor, run);
    pq_status status = pq_result_read(cursor->result, cursor->next_run++, &run, &error);
    if (status != PQ_OK) return fail(cursor, status, &error);
  }
  enter(cursor, run);
  return SQLITE_OK;
}

int pq_query_cursor_next(sqlite3_vtab_cursor *base) {
  pq_query_cursor *cursor = (pq_query_cursor *)base;
  cursor->row += cursor->width;
  return cursor->row < cursor->end ? SQLITE_OK : next_rows(cursor);
}

int pq_query_cursor_eof(sqlite3_vtab_cursor *base) {
  return ((pq_query_cursor *)base)->run.count == 0;
}

static __attribute__((cold, noinline)) int read_argument(const pq_query_cursor *cursor,
                                                         sqlite3_context *context, uint32_t index) {
  pq_vtab *vtab = vtab_of(cursor);
  pq_error error;
  if (index >= vtab->usable_count)
    return pq_sqlite_report(pq_redeclared_refuse(vtab, &error), &error, &vtab->base.zErrMsg);
  const pq_vtab_source *input = &vtab->inputs[cursor->input];
  sqlite3_result_text(context,
                      index - cursor->width == PQ_EXTRA_PATH ? input->text : input->options, -1,
                      SQLITE_TRANSIENT);
  return SQLITE_OK;
}

static __attribute__((cold, noinline)) int check_digits(const pq_query_cursor *cursor,
                                                        uint32_t index) {
  pq_vtab *vtab = vtab_of(cursor);
  const pq_cell *cell = &cursor->row[index];
  pq_error error;
  pq_status status = pq_guards_check(&cursor->guards, vtab, index, cell->bytes, cell->size, &error);
  return pq_sqlite_report(status, &error, &vtab->base.zErrMsg);
}

int pq_query_cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index) {
  const pq_query_cursor *cursor = (const pq_query_cursor *)base;
  if ((uint32_t)index >= cursor->usable_width)
    return read_argument(cursor, context, (uint32_t)index);
  const pq_cell *cell = &cursor->row[index];
  if (cell->type == PQ_CELL_INTEGER) {
    sqlite3_result_int64(context, cell->integer);
  } else if (cell->type == PQ_CELL_REAL) {
    sqlite3_result_double(context, cell->real);
  } else if (cell->type == PQ_CELL_TEXT) {
    sqlite3_result_text64(context, (const char *)cell->bytes, cell->size, SQLITE_TRANSIENT,
                          SQLITE_UTF8);
    if (cursor->guards.count) return check_digits(cursor, (uint32_t)index);
  } else if (cell->type == PQ_CELL_BLOB) {
    sqlite3_result_blob64(context, cell->bytes, cell->size, SQLITE_TRANSIENT);
  }
  return SQLITE_OK;
}

/* SQLite tells by rowid which rows a RIGHT JOIN or a side of an OR has seen. */
int pq_query_cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *out) {
  const pq_query_cursor *cursor = (const pq_query_cursor *)base;
  cursor->result->is_numbered = true;
  cursor->result->keeps_all = true;
  *out = (sqlite3_int64)(cursor->run.first + place_of(cursor)) + 1;
  return SQLITE_OK;
}

static pq_status check_key(pq_result *result, const pq_query_key *key, sqlite3_value **values,
                           pq_error *error) {
  pq_connection *connection = result->connection;
  pq_suspicion suspicion = {connection->db, &connection->caution, &result->keywords, 0};
  pq_status status = pq_suspect_check_start(suspicion, error);
  for (uint32_t k = 0; status == PQ_OK && k < key->count; k++) {
    if (key->matches_null[k]) continue;
    const pq_query_column *column = &result->query->columns[key->columns[k]];
    bool is_numeric = pq_declared_affinity(column->declared) == PQ_AFFINITY_NUMERIC;
    status =
        pq_suspect_check_equality(suspicion, (int)key->columns[k], is_numeric, values[k], error);
  }
  return status;
}

static pq_status start_pass(pq_query_cursor *cursor, int input, const char *plan, int count,
                            sqlite3_value **arguments, pq_error *error) {
  pq_vtab *vtab = vtab_of(cursor);
  if (input < 0) return pq_vtab_advise_create(vtab, PQ_NO_ARGUMENTS, error);
  if (cursor->input != input) drop_result(cursor);
  cursor->input = input;

  pq_query_key key = pq_query_plan_read(plan);
  for (uint32_t k = 0; k < key.count; k++) {
    if (key.columns[k] >= cursor->usable_width) return pq_redeclared_refuse(vtab, error);
  }
  bool is_repeat = cursor->result != NULL;
  if (!is_repeat) {
    cursor->result = pq_result_create(vtab->connection, vtab->inputs[input].query);
    if (!cursor->result) return pq_no_memory(error);
  }
  cursor->result->keeps_all |= is_repeat || key.count > 0;
  sqlite3_value **values = arguments + count - key.count;
  pq_status status = check_key(cursor->result, &key, values, error);
  for (uint32_t k = 0; status == PQ_OK && k < key.count; k++)
    status = pq_check_value(vtab, (int)key.columns[k], values[k], error);
  if (status == PQ_OK) status = pq_guards_read(&cursor->guards, vtab, input, UINT64_MAX, error);
  if (status == PQ_OK) status = pq_result_rewind(cursor->result, error);
  if (status != PQ_OK) return status;
  pq_connection_follow(vtab->connection, &cursor->base, read_stats);
  if (!is_repeat || key.count == 0) return PQ_OK;
  return pq_query_lookup_start(&cursor->indexes, cursor->result, &key, values, &cursor->lookup,
                               error);
}

int pq_query_cursor_filter(sqlite3_vtab_cursor *base, int input, const char *plan, int count,
                           sqlite3_value **arguments) {
  pq_query_cursor *cursor = (pq_query_cursor *)base;
  pq_error error;
  enter(cursor, (pq_result_run){0});
  cursor->lookup = (pq_query_lookup){0};
  cursor->next_run = 0;
  cursor->rows_finished = 0;
  pq_connection_scan_started(vtab_of(cursor)->connection);
  pq_status status = start_pass(cursor, input, plan, count, arguments, &error);
  return status == PQ_OK ? next_rows(cursor) : fail(cursor, status, &error);
}

int pq_query_cursor_open(sqlite3_vtab *base, sqlite3_vtab_cursor **out) {
  pq_vtab *vtab = (pq_vtab *)base;
  pq_query_cursor *cursor = pq_calloc(1, sizeof *cursor);
  if (!cursor) return SQLITE_NOMEM;
  cursor->width = vtab->visible_count;
  cursor->usable_width = PQ_MIN(cursor->width, vtab->usable_count);
  if (vtab->open_cursors++ > 0) cursor->opened_at = pq_statements_clock(vtab->connection->db);
  cursor->next = vtab->connection->query_cursors;
  vtab->connection->query_cursors = cursor;
  *out = &cursor->base;
  return SQLITE_OK;
}

/* Older SQLite opens a new cursor, and at once closes the last, for each run of a correlated
 * subquery, each side of an OR, and the end of a RIGHT JOIN. The new one gets the result. */
static void bequeath(pq_query_cursor *cursor) {
  pq_connection *connection = vtab_of(cursor)->connection;
  pq_query_cursor *successor = connection->query_cursors;
  if (!cursor->result || vtab_of(successor) != vtab_of(cursor) || successor->result) return;
  if (successor->opened_at != pq_statements_clock(connection->db)) return;
  pq_connection_unfollow(connection, &cursor->base);
  successor->input = cursor->input;
  successor->result = cursor->result;
  successor->indexes = cursor->indexes;
  cursor->result = NULL;
}

int pq_query_cursor_close(sqlite3_vtab_cursor *base) {
  pq_query_cursor *cursor = (pq_query_cursor *)base;
  pq_vtab *vtab = vtab_of(cursor);
  bequeath(cursor);
  drop_result(cursor);
  pq_query_cursor **link = &vtab->connection->query_cursors;
  while (*link != cursor) link = &(*link)->next;
  *link = cursor->next;
  pq_guards_free(&cursor->guards);
  pq_vtab_cursor_closed(vtab);
  pq_free(cursor);
  return SQLITE_OK;
}
