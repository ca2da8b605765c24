/* SQLite names the table and the column behind a bare result column, if it was built with
 * SQLITE_ENABLE_COLUMN_METADATA. Otherwise there is only the declared type. */
#include "sqlite/arrow/origins.h"

#include <string.h>

#include "plan/forecast.h"
#include "sqlite/query/nested.h"
#include "sqlite/query/part.h"

static void look_up(const pq_vtab_source *source, const char *name, pq_forecast *out) {
  const pq_query *plan = source->part ? source->part->plan : NULL;
  for (uint32_t i = 0; i < source->column_count; i++) {
    const pq_table_column *column = &source->columns[i];
    if (strcmp(column->name, name) != 0) continue;
    if (plan && i < plan->column_count) {
      *out = plan->columns[i].forecast;
    } else if (column->type.kind != PQ_TYPE_NULL) {
      *out = pq_forecast_of_type(&column->type);
    }
  }
}

/* Leaves *out alone unless the table is one of ours, which shows when it is asked for a plan. */
static pq_status ask_table(pq_connection *connection, sqlite3_stmt *statement, int column,
                           pq_arena *arena, pq_forecast *out, pq_error *error) {
  const char *schema = sqlite3_column_database_name(statement, column);
  const char *table = sqlite3_column_table_name(statement, column);
  const char *name = sqlite3_column_origin_name(statement, column);
  if (!schema || !table || !name) return PQ_OK;
  sqlite3_stmt *reading = NULL;
  connection->nesting.judged = NULL;
  char *sql = sqlite3_mprintf(PQ_MARK_STORED "SELECT 1 FROM \"%w\".\"%w\"", schema, table);
  pq_status status = pq_nested_judge_owned(connection, sql, &reading, error);
  const pq_vtab *vtab = status == PQ_OK ? connection->nesting.judged : NULL;
  if (vtab && !vtab->may_be_redeclared && vtab->input_count > 0)
    look_up(vtab->inputs[0], name, out);
  if (out->type) {
    pq_type *copy = pq_arena_alloc(arena, 1, sizeof *copy);
    out->type = copy ? memcpy(copy, out->type, sizeof *copy) : NULL;
    if (!copy) status = pq_no_memory(error);
  }
  pq_nested_finalize(connection, reading);
  return pq_is_fatal(status) ? status : PQ_OK;
}

pq_status pq_origins_forecast(pq_connection *connection, const char *sql, pq_arena *arena,
                              pq_result_column *columns, uint32_t count, pq_error *error) {
  sqlite3_stmt *statement = NULL;
  pq_status status = pq_nested_judge(connection, sql, &statement, error);
  for (uint32_t i = 0; status == PQ_OK && i < count; i++) {
    const char *declared = sqlite3_column_decltype(statement, (int)i);
    pq_forecast *forecast = &columns[i].forecast;
    *forecast = pq_forecast_of_declared(declared ? declared : "");
    if (sqlite3_api->column_table_name)
      status = ask_table(connection, statement, (int)i, arena, forecast, error);
    forecast->is_guess = true;
  }
  pq_nested_finalize(connection, statement);
  return status;
}
