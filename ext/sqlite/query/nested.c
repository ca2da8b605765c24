#include "sqlite/query/nested.h"

enum { MOST_DEPTH = 16 };

pq_status pq_nested_check_depth(const pq_connection *connection, pq_error *error) {
  if (connection->nesting.depth < MOST_DEPTH) return PQ_OK;
  return pq_fail(error, PQ_INVALID,
                 "parquet_gpu_query: the query reads itself, or lies within more than %d others",
                 MOST_DEPTH);
}

static pq_status prepare(pq_connection *connection, const char *sql, bool is_judging,
                         sqlite3_stmt **out, pq_error *error) {
  *out = NULL;
  if (!sql) return pq_no_memory(error);
  pq_nesting *nesting = &connection->nesting;
  bool was_judging = nesting->is_judging;
  nesting->is_judging = is_judging;
  nesting->depth++;
  int code = sqlite3_prepare_v2(connection->db, sql, -1, out, NULL);
  nesting->depth--;
  nesting->is_judging = was_judging;
  return pq_sqlite_status(connection->db, code, error);
}

pq_status pq_nested_prepare(pq_connection *connection, const char *sql, sqlite3_stmt **out,
                            pq_error *error) {
  return prepare(connection, sql, false, out, error);
}

pq_status pq_nested_judge(pq_connection *connection, const char *sql, sqlite3_stmt **out,
                          pq_error *error) {
  return prepare(connection, sql, true, out, error);
}

pq_status pq_nested_prepare_owned(pq_connection *connection, char *sql, sqlite3_stmt **out,
                                  pq_error *error) {
  pq_status status = prepare(connection, sql, false, out, error);
  sqlite3_free(sql);
  return status;
}

pq_status pq_nested_judge_owned(pq_connection *connection, char *sql, sqlite3_stmt **out,
                                pq_error *error) {
  pq_status status = prepare(connection, sql, true, out, error);
  sqlite3_free(sql);
  return status;
}

pq_status pq_nested_step(pq_connection *connection, sqlite3_stmt *statement, bool *has_row,
                         pq_error *error) {
  connection->nesting.depth++;
  int code = sqlite3_step(statement);
  connection->nesting.depth--;
  *has_row = code == SQLITE_ROW;
  return *has_row || code == SQLITE_DONE ? PQ_OK : pq_sqlite_status(connection->db, code, error);
}

bool pq_value_to_cell(sqlite3_value *value, pq_cell *out) {
  int type = sqlite3_value_type(value);
  if (type == SQLITE_TEXT || type == SQLITE_BLOB) {
    uint32_t size = type == SQLITE_BLOB ? (uint32_t)sqlite3_value_bytes(value) : 0;
    const uint8_t *bytes = type == SQLITE_TEXT ? sqlite3_value_text(value)
                           : size > 0          ? sqlite3_value_blob(value)
                                               : (const uint8_t *)"";
    if (!bytes) return false;
    *out = type == SQLITE_BLOB
               ? pq_cell_bytes(PQ_CELL_BLOB, bytes, size)
               : pq_cell_bytes(PQ_CELL_TEXT, bytes, (uint32_t)sqlite3_value_bytes(value));
  } else {
    *out = type == SQLITE_INTEGER ? pq_cell_integer(sqlite3_value_int64(value))
           : type == SQLITE_FLOAT ? pq_cell_real(sqlite3_value_double(value))
                                  : pq_cell_null();
  }
  return true;
}

void pq_nested_finalize(pq_connection *connection, sqlite3_stmt *statement) {
  sqlite3_stmt *at = statement ? sqlite3_next_stmt(connection->db, NULL) : NULL;
  while (at && at != statement) at = sqlite3_next_stmt(connection->db, at);
  if (!at || !sqlite3_sql(at) || !pq_text_is_nested(sqlite3_sql(at))) return;
  connection->nesting.depth++;
  (void)sqlite3_finalize(statement);
  connection->nesting.depth--;
}
