#include "sqlite/query/schema.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/query/nested.h"
#include "sqlite/query/texts.h"

/* A copy of a text in the current row. PQ_DECLINED for NULL, which an authorizer may give. */
static pq_status read_text(sqlite3_stmt *row, int column, pq_arena *arena, const char **out,
                           pq_error *error) {
  if (sqlite3_column_type(row, column) == SQLITE_NULL) return PQ_DECLINED;
  const char *text = (const char *)sqlite3_column_text(row, column);
  *out = text && arena ? pq_keep(arena, text) : text;
  return *out ? PQ_OK : pq_no_memory(error);
}

static pq_status decline(pq_status status, const char *name, pq_error *error) {
  if (status == PQ_OK || pq_is_fatal(status)) return status;
  return pq_fail(error, PQ_DECLINED, "the table \"%s\", whose definition cannot be read", name);
}

/* ---- Finding */

static pq_object_kind kind_of(const char *sql) {
  pq_token word = pq_token_next(pq_token_first(sql));
  if (pq_token_is(word, "table")) return PQ_OBJECT_TABLE;
  if (pq_token_is(word, "virtual")) return PQ_OBJECT_VIRTUAL;
  return pq_token_is(word, "view") ? PQ_OBJECT_VIEW : PQ_OBJECT_NONE;
}

/* The database may be someone else's, so each row is read as SQLite reads it, and a name that two
 * rows define is not trusted. */
static pq_status read_object(sqlite3_stmt *row, const char *name, pq_arena *arena, pq_object *out,
                             pq_error *error) {
  enum { NAME, TYPE, SQL };
  const char *text = NULL;
  pq_status status = read_text(row, NAME, NULL, &text, error);
  if (status != PQ_OK || pq_name_compare(text, name) != 0) return status;
  status = read_text(row, TYPE, NULL, &text, error);
  if (status != PQ_OK || pq_name_compare(text, "trigger") == 0 ||
      pq_name_compare(text, "index") == 0) {
    return status;
  }
  if (out->kind != PQ_OBJECT_NONE) return PQ_DECLINED;
  status = read_text(row, NAME, arena, &out->name, error);
  if (status == PQ_OK) status = read_text(row, SQL, arena, &out->sql, error);
  if (status != PQ_OK) return status;
  out->kind = kind_of(out->sql);
  return out->kind == PQ_OBJECT_NONE ? PQ_DECLINED : PQ_OK;
}

static pq_status find_in(pq_connection *connection, const char *schema, const char *name,
                         pq_arena *arena, pq_object *out, pq_error *error) {
  /* To read the first would open it, and to lock the second would call the hook. */
  bool is_temp = pq_name_compare(schema, "temp") == 0;
  if ((is_temp && !sqlite3_db_filename(connection->db, "temp")) ||
      (connection->binding.hook.inner && pq_name_compare(schema, PQ_HOOK_SCHEMA) == 0)) {
    return PQ_OK;
  }
  sqlite3_stmt *row = NULL;
  char *sql =
      sqlite3_mprintf(PQ_MARK_STORED "SELECT name, type, sql FROM \"%w\".sqlite_master", schema);
  pq_status status = pq_nested_prepare_owned(connection, sql, &row, error);
  for (bool has_row = true; status == PQ_OK && has_row;) {
    status = pq_nested_step(connection, row, &has_row, error);
    if (has_row) status = read_object(row, name, arena, out, error);
  }
  pq_nested_finalize(connection, row);
  if (status != PQ_OK || out->kind == PQ_OBJECT_NONE) return status;
  out->schema = is_temp ? "temp" : pq_keep(arena, schema);
  out->quoted = pq_keep_format(arena, "\"%w\".\"%w\"", schema, out->name);
  return out->schema && out->quoted ? PQ_OK : pq_no_memory(error);
}

static pq_status find_in_attached(pq_connection *connection, const char *name, pq_arena *arena,
                                  pq_object *out, pq_error *error) {
  enum { NUMBER, NAME, FIRST_ATTACHED = 2 };
  sqlite3_stmt *row = NULL;
  pq_status status =
      pq_nested_prepare(connection, PQ_MARK_STORED "PRAGMA database_list", &row, error);
  for (bool has_row = true; status == PQ_OK && has_row && out->kind == PQ_OBJECT_NONE;) {
    const char *schema = NULL;
    status = pq_nested_step(connection, row, &has_row, error);
    if (!has_row || sqlite3_column_int(row, NUMBER) < FIRST_ATTACHED) continue;
    status = read_text(row, NAME, NULL, &schema, error);
    if (status == PQ_OK) status = find_in(connection, schema, name, arena, out, error);
  }
  pq_nested_finalize(connection, row);
  return status;
}

pq_status pq_schema_find(pq_connection *connection, const char *schema, const char *name,
                         pq_arena *arena, pq_object *out, pq_error *error) {
  *out = (pq_object){0};
  pq_status status = find_in(connection, schema ? schema : "temp", name, arena, out, error);
  if (!schema && status == PQ_OK && out->kind == PQ_OBJECT_NONE)
    status = find_in(connection, "main", name, arena, out, error);
  if (!schema && status == PQ_OK && out->kind == PQ_OBJECT_NONE)
    status = find_in_attached(connection, name, arena, out, error);
  return decline(status, name, error);
}

pq_token pq_object_module(const pq_object *self) {
  pq_token at = pq_token_first(self->sql);
  while (at.kind != PQ_TOKEN_END && !pq_token_is(at, "using")) at = pq_token_next(at);
  return pq_token_next(at);
}

/* ---- Views */

pq_status pq_object_describe_view(const pq_object *self, pq_arena *arena, pq_base_table *out,
                                  pq_error *error) {
  pq_token at = pq_token_first(self->sql), list = {0};
  uint32_t count = 0;
  for (; at.kind != PQ_TOKEN_END && !pq_token_is(at, "as"); at = pq_token_next(at)) {
    if (pq_token_is(at, "(")) list = at;
    count += pq_token_is(at, "(") || pq_token_is(at, ",");
  }
  pq_ordinary_column *columns = pq_arena_alloc(arena, count, sizeof *columns);
  if (!columns) return pq_no_memory(error);
  for (uint32_t i = 0; i < count; i++) {
    pq_token name = pq_token_next(list);
    columns[i] = (pq_ordinary_column){pq_keep_token(arena, name), "", "BINARY", false};
    if (!columns[i].name) return pq_no_memory(error);
    list = pq_token_next(name);
    if (!pq_token_is(list, i + 1 < count ? "," : ")"))
      return decline(PQ_DECLINED, self->name, error);
  }
  *out = (pq_base_table){.kind = PQ_BASE_VIEW,
                         .columns = columns,
                         .column_count = count,
                         .select = pq_token_next(at).text};
  return PQ_OK;
}

/* ---- Ordinary tables */

/* Whether the word follows the list of columns. */
static bool has_table_option(const char *sql, const char *word) {
  bool is_found = false;
  for (pq_token at = pq_token_first(sql); at.kind != PQ_TOKEN_END; at = pq_token_next(at)) {
    is_found = !pq_token_is(at, ")") && (is_found || pq_token_is(at, word));
  }
  return is_found;
}

static pq_status read_column(const pq_object *self, sqlite3_stmt *row, pq_arena *arena,
                             pq_ordinary_column *out, pq_error *error) {
  enum { NAME = 1, TYPE };
  *out = (pq_ordinary_column){0};
  pq_status status = read_text(row, NAME, arena, &out->name, error);
  if (status == PQ_OK) status = read_text(row, TYPE, arena, &out->declared, error);
  if (status != PQ_OK) return status;
  if (pq_name_compare(out->declared, "any") == 0 && has_table_option(self->sql, "strict"))
    out->declared = "";
  sqlite3 *db = sqlite3_db_handle(row);
  const char *collation = NULL;
  int code = sqlite3_table_column_metadata(db, self->schema, self->name, out->name, NULL,
                                           &collation, NULL, NULL, NULL);
  if (code != SQLITE_OK) return pq_sqlite_status(db, code, error);
  out->collation = pq_keep(arena, collation);
  return out->collation ? PQ_OK : pq_no_memory(error);
}

static pq_status read_columns(const pq_object *self, pq_connection *connection, pq_arena *arena,
                              pq_base_table *out, pq_error *error) {
  pq_ordinary_column *columns = NULL;
  size_t count = 0, capacity = 0;
  sqlite3_stmt *row = NULL;
  char *sql =
      sqlite3_mprintf(PQ_MARK_STORED "PRAGMA \"%w\".table_xinfo(%Q)", self->schema, self->name);
  pq_status status = pq_nested_prepare_owned(connection, sql, &row, error);
  for (bool has_row = true; status == PQ_OK && has_row;) {
    status = pq_nested_step(connection, row, &has_row, error);
    if (!has_row) continue;
    status = pq_grow((void *)&columns, &capacity, count + 1, sizeof *columns)
                 ? read_column(self, row, arena, &columns[count++], error)
                 : pq_no_memory(error);
  }
  pq_nested_finalize(connection, row);
  if (status == PQ_OK && count == 0) status = PQ_DECLINED;
  if (status == PQ_OK) {
    void *kept = pq_arena_alloc(arena, count, sizeof *columns);
    out->columns = kept ? memcpy(kept, columns, count * sizeof *columns) : NULL;
    out->column_count = (uint32_t)count;
    if (!kept) status = pq_no_memory(error);
  }
  pq_free(columns);
  return status;
}

const char *pq_rowid_name(const pq_base_table *table) {
  static const char *const names[] = {"rowid", "_rowid_", "oid"};
  for (size_t k = 0; k < PQ_COUNT(names); k++) {
    uint32_t i = 0;
    while (i < table->column_count && pq_name_compare(table->columns[i].name, names[k]) != 0) i++;
    if (i == table->column_count) return names[k];
  }
  return NULL;
}

/* Takes over `sql`. *out is left alone if the statement gives no number. */
static pq_status ask_number(pq_connection *connection, char *sql, double *out, pq_error *error) {
  sqlite3_stmt *row = NULL;
  bool has_row = false;
  pq_status status = pq_nested_prepare_owned(connection, sql, &row, error);
  if (status == PQ_OK) status = pq_nested_step(connection, row, &has_row, error);
  if (has_row && sqlite3_column_type(row, 0) != SQLITE_NULL) *out = sqlite3_column_double(row, 0);
  pq_nested_finalize(connection, row);
  return pq_is_fatal(status) ? status : PQ_OK;
}

/* To count a large table would take as long as many a query. It has no more rows than its rowids
 * span, nor than its database can hold. */
static pq_status estimate_rows(const pq_object *self, pq_connection *connection, const char *rowid,
                               uint64_t *out, pq_error *error) {
  enum { COUNTED = 1000, ROWS_IN_PAGE = 200 };
  double count = COUNTED, pages = 1e6, span = 1e18;
  char *sql = sqlite3_mprintf(PQ_MARK_STORED "SELECT count(*) FROM (SELECT 1 FROM %s LIMIT %d)",
                              self->quoted, COUNTED);
  pq_status status = ask_number(connection, sql, &count, error);
  *out = count >= 0 && count < COUNTED ? (uint64_t)count : COUNTED;
  if (status != PQ_OK || *out < COUNTED) return status;
  sql = sqlite3_mprintf(PQ_MARK_STORED "PRAGMA \"%w\".page_count", self->schema);
  status = ask_number(connection, sql, &pages, error);
  if (status == PQ_OK && rowid) {
    sql = sqlite3_mprintf(PQ_MARK_STORED
                          "SELECT 1.0 + (SELECT %s FROM %s ORDER BY 1 DESC) - "
                          "(SELECT %s FROM %s ORDER BY 1)",
                          rowid, self->quoted, rowid, self->quoted);
    status = ask_number(connection, sql, &span, error);
  }
  *out = (uint64_t)PQ_MAX(PQ_MIN(span, pages * ROWS_IN_PAGE), COUNTED);
  return status;
}

pq_status pq_object_describe_table(const pq_object *self, pq_connection *connection,
                                   pq_arena *arena, pq_base_table *out, const char **rowid,
                                   pq_error *error) {
  *out = (pq_base_table){.kind = PQ_BASE_ORDINARY};
  pq_status status = read_columns(self, connection, arena, out, error);
  if (status != PQ_OK) return decline(status, self->name, error);
  *rowid = has_table_option(self->sql, "without") ? NULL : pq_rowid_name(out);
  out->has_rowid = *rowid != NULL;
  return estimate_rows(self, connection, *rowid, &out->row_count, error);
}
