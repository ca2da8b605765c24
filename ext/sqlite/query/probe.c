#include "sqlite/query/probe.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/query/nested.h"

#define PROBE "parquet_gpu_probe"

enum { WIDTH = 60 }; /* of the table, whose columns are c0, c1 and so on */

/* What xBestIndex has been told during one prepare. */
typedef struct pq_probe {
  uint64_t used_columns;
  const char **collations; /* NULL, or of the constraint on each column */
  pq_arena *arena;
} pq_probe;

typedef struct probe_table {
  sqlite3_vtab base;
  pq_connection *connection;
} probe_table;

static int connect_probe(sqlite3 *db, void *connection, int count, const char *const *arguments,
                         sqlite3_vtab **out, char **message) {
  (void)count, (void)arguments, (void)message;
  sqlite3_str *sql = sqlite3_str_new(NULL);
  for (int i = 0; i < WIDTH; i++) sqlite3_str_appendf(sql, "%sc%d", i ? "," : "CREATE TABLE x(", i);
  sqlite3_str_appendall(sql, ")");
  char *text = sqlite3_str_finish(sql);
  int code = text ? sqlite3_declare_vtab(db, text) : SQLITE_NOMEM;
  sqlite3_free(text);
  if (code != SQLITE_OK) return code;
  probe_table *table = pq_calloc(1, sizeof *table);
  if (!table) return SQLITE_NOMEM;
  table->connection = connection;
  *out = &table->base;
  return SQLITE_OK;
}

static int disconnect_probe(sqlite3_vtab *table) {
  pq_free(table);
  return SQLITE_OK;
}

static int note_plan(sqlite3_vtab *table, sqlite3_index_info *info) {
  pq_probe *probe = ((probe_table *)table)->connection->nesting.probe;
  if (!probe) return SQLITE_OK;
  probe->used_columns |= info->colUsed;
  for (int i = 0; probe->collations && i < info->nConstraint; i++) {
    int column = info->aConstraint[i].iColumn;
    const char *name = sqlite3_vtab_collation(info, i);
    if (column < 0 || sqlite3_stricmp(name, "BINARY") == 0) continue;
    probe->collations[column] = pq_arena_text(probe->arena, name, strlen(name));
    if (!probe->collations[column]) return SQLITE_NOMEM;
  }
  return SQLITE_OK;
}

static int refuse_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **out) {
  (void)table, (void)out;
  return SQLITE_ERROR;
}

static pq_status ask(pq_connection *connection, sqlite3_str *sql, pq_probe *probe,
                     pq_error *error) {
  static const sqlite3_module methods = {.xConnect = connect_probe,
                                         .xBestIndex = note_plan,
                                         .xDisconnect = disconnect_probe,
                                         .xOpen = refuse_cursor};
  char *text = sqlite3_str_finish(sql);
  if (!connection->has_probe_table) {
    connection->has_probe_table =
        sqlite3_create_module(connection->db, PROBE, &methods, connection) == SQLITE_OK;
  }
  pq_probe *outer = connection->nesting.probe;
  connection->nesting.probe = probe;
  sqlite3_stmt *statement = NULL;
  pq_status status = connection->has_probe_table
                         ? pq_nested_judge(connection, text, &statement, error)
                         : pq_no_memory(error);
  connection->nesting.probe = outer;
  pq_nested_finalize(connection, statement);
  sqlite3_free(text);
  return status;
}

/* The authorizer is told the name of a common table as it is told that of a view. */
static sqlite3_str *start_select(const char *view) {
  sqlite3_str *sql = sqlite3_str_new(NULL);
  sqlite3_str_appendall(sql, PQ_MARK_STORED);
  if (view) sqlite3_str_appendf(sql, "WITH \"%w\" AS (", view);
  sqlite3_str_appendall(sql, "SELECT ");
  return sql;
}

static void end_select(sqlite3_str *sql, const char *view) {
  if (view) sqlite3_str_appendf(sql, ") SELECT * FROM \"%w\"", view);
}

/* A column that is blanked becomes the expression NULL. Its result has no declared type, and is
 * named by its text and not after the column. Through a common table only the first shows. */
static pq_status check_columns(pq_connection *connection, const char *table, const char *view,
                               const pq_ordinary_column *columns, uint32_t count, pq_error *error) {
  static const char start[] = "(parquet_gpu_table.";
  sqlite3_str *sql = start_select(view);
  for (uint32_t i = 0; i < count; i++)
    sqlite3_str_appendf(sql, "%s%s\"%w\")", i ? "," : "", start, columns[i].name);
  sqlite3_str_appendf(sql, " FROM %s AS parquet_gpu_table", table);
  end_select(sql, view);
  sqlite3_stmt *statement = NULL;
  pq_status status = pq_nested_judge_owned(connection, sqlite3_str_finish(sql), &statement, error);
  if (status == PQ_OK && sqlite3_column_count(statement) != (int)count) status = PQ_DECLINED;
  for (uint32_t i = 0; status == PQ_OK && i < count; i++) {
    const char *name = sqlite3_column_name(statement, (int)i);
    if (!name) {
      status = pq_no_memory(error);
    } else if (view ? *columns[i].declared && !sqlite3_column_decltype(statement, (int)i)
                    : strncmp(name, start, strlen(start)) == 0) {
      status = PQ_DECLINED;
    }
  }
  pq_nested_finalize(connection, statement);
  return status;
}

pq_status pq_probe_columns(pq_connection *connection, const char *table, const char *view,
                           const pq_ordinary_column *columns, uint32_t count, pq_error *error) {
  if (count == 0) return PQ_OK;
  pq_status status = check_columns(connection, table, NULL, columns, count, error);
  if (status == PQ_OK && view)
    status = check_columns(connection, table, view, columns, count, error);
  if (status == PQ_OK || pq_is_fatal(status)) return status;
  return pq_fail(error, PQ_DECLINED, "a column of %s that the authorizer hides", table);
}

/* SQLite does not look at the arguments of a function that is blanked. */
pq_status pq_probe_function(pq_connection *connection, const char *name, int argument_count,
                            const char *view, pq_error *error) {
  sqlite3_str *sql = start_select(view);
  sqlite3_str_appendf(sql, "\"%w\"(", name);
  for (int i = 0; i < argument_count; i++) sqlite3_str_appendall(sql, i ? ", c0" : "c0");
  sqlite3_str_appendall(sql, argument_count > 0 ? ") FROM " PROBE : ")");
  end_select(sql, view);
  pq_probe probe = {0};
  pq_status status = PQ_OK;
  if (argument_count > 0) {
    status = ask(connection, sql, &probe, error);
  } else {
    sqlite3_stmt *statement = NULL;
    bool has_row = false;
    status = pq_nested_prepare_owned(connection, sqlite3_str_finish(sql), &statement, error);
    if (status == PQ_OK) status = pq_nested_step(connection, statement, &has_row, error);
    probe.used_columns = has_row && sqlite3_column_type(statement, 0) != SQLITE_NULL;
    pq_nested_finalize(connection, statement);
  }
  if (pq_is_fatal(status) || (status == PQ_OK && probe.used_columns)) return status;
  return pq_fail(error, PQ_DECLINED, "%s(), which the authorizer hides", name);
}

/* A comparison has the collation of the column on its left. */
pq_status pq_probe_collations(pq_connection *connection, const char *select, uint32_t count,
                              pq_arena *arena, const char **out, pq_error *error) {
  pq_status status = PQ_OK;
  for (uint32_t first = 0; status == PQ_OK && first < count; first += WIDTH) {
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendall(sql, PQ_MARK_STORED "WITH parquet_gpu_result(");
    for (uint32_t i = 0; i < count; i++) sqlite3_str_appendf(sql, "%sc%u", i ? "," : "", i);
    sqlite3_str_appendf(
        sql, ") AS MATERIALIZED (%s) SELECT 1 FROM parquet_gpu_result AS r, " PROBE " AS p",
        select);
    for (uint32_t i = first; i < PQ_MIN(count, first + WIDTH); i++) {
      sqlite3_str_appendf(sql, " %s r.c%u < p.c%u", i == first ? "WHERE" : "AND", i, i - first);
    }
    pq_probe probe = {.collations = out + first, .arena = arena};
    status = ask(connection, sql, &probe, error);
  }
  return status;
}
