#include "sqlite/vtab/vtab.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "sql/token.h"
#include "sqlite/collations.h"

static pq_extra first_extra(const pq_vtab *vtab) {
  return vtab->has_arguments ? PQ_EXTRA_PATH : PQ_EXTRA_FILE;
}

pq_vtab *pq_vtab_new(pq_connection *connection, pq_vtab_kind kind, bool is_query) {
  pq_vtab *vtab = pq_calloc(1, sizeof *vtab);
  if (!vtab) return NULL;
  vtab->connection = pq_connection_retain(connection);
  vtab->kind = kind;
  vtab->is_query = is_query;
  vtab->has_arguments = kind == PQ_VTAB_CALL;
  pq_connection_table_connected(connection);
  return vtab;
}

pq_extra pq_vtab_column(const pq_vtab *vtab, uint32_t index, uint32_t *column) {
  if (index >= vtab->visible_count && index < vtab->visible_count + vtab->extra_count) {
    return (pq_extra)(first_extra(vtab) + index - vtab->visible_count);
  }
  *column = index < vtab->visible_count ? index : index - vtab->extra_count;
  return PQ_EXTRA_NONE;
}

const pq_table_column *pq_vtab_own_column(const pq_vtab *vtab, int index) {
  uint32_t number = 0;
  if (index < 0 || pq_vtab_column(vtab, (uint32_t)index, &number) != PQ_EXTRA_NONE) return NULL;
  return &vtab->inputs[0]->columns[number];
}

/* A column of the file keeps its name, and ours gives way with _1, _2, ... */
static void append_extra(sqlite3_str *sql, const pq_vtab_source *input, pq_extra extra) {
  const char *const names[] = {
      [PQ_EXTRA_PATH] = input->table ? "parquet_gpu_path" : "parquet_gpu_sql",
      [PQ_EXTRA_OPTIONS] = "parquet_gpu_options",
      [PQ_EXTRA_FILE] = "_file"};
  char name[48];
  (void)snprintf(name, sizeof name, "%s", names[extra]);
  for (unsigned suffix = 1; pq_table_columns_have(input->columns, input->column_count, name);
       suffix++) {
    (void)snprintf(name, sizeof name, "%s_%u", names[extra], suffix);
  }
  sqlite3_str_appendf(sql, "\"%w\" TEXT HIDDEN", name);
}

static pq_status append_columns(pq_vtab *vtab, sqlite3_str *sql, pq_error *error) {
  const pq_vtab_source *input = vtab->inputs[0];
  while (vtab->visible_count < input->column_count && !input->columns[vtab->visible_count].hidden) {
    vtab->visible_count++;
  }
  vtab->extra_count = (vtab->is_query ? PQ_EXTRA_FILE : PQ_EXTRA_NONE) - first_extra(vtab);

  /* The table's own hidden columns, which come last, are left out where they do not fit. */
  int limit = sqlite3_limit(vtab->connection->db, SQLITE_LIMIT_COLUMN, -1);
  vtab->column_count = PQ_MIN(input->column_count + vtab->extra_count, (uint32_t)limit);
  if (vtab->visible_count + vtab->extra_count > (uint32_t)limit) {
    return pq_fail(error, PQ_TOO_BIG,
                   "%s: too many columns: %u and %u hidden, where SQLite allows %d in all; choose "
                   "some with the option columns=(a, b)",
                   pq_vtab_source_name(input), vtab->visible_count, vtab->extra_count, limit);
  }
  for (uint32_t i = 0; i < vtab->column_count; i++) {
    uint32_t number = 0;
    pq_extra extra = pq_vtab_column(vtab, i, &number);
    if (i > 0) sqlite3_str_appendall(sql, ",");
    if (extra == PQ_EXTRA_NONE) {
      const pq_table_column *column = &input->columns[number];
      sqlite3_str_appendf(sql, "\"%w\" ", column->name);
      pq_table_column_declare(column, pq_vtab_source_collation(input, number), sql);
    } else {
      append_extra(sql, input, extra);
    }
  }
  return PQ_OK;
}

pq_status pq_vtab_describe(pq_vtab *vtab, char **out, pq_error *error) {
  sqlite3_str *sql = sqlite3_str_new(NULL);
  pq_status status = PQ_OK;
  sqlite3_str_appendall(sql, "CREATE TABLE x(");
  if (vtab->failure) {
    sqlite3_str_appendall(sql, "unreadable");
  } else {
    status = append_columns(vtab, sql, error);
  }
  sqlite3_str_appendall(sql, ")");
  *out = sqlite3_str_finish(sql);
  return status == PQ_OK && !*out ? pq_no_memory(error) : status;
}

pq_status pq_vtab_declare(pq_vtab *vtab, pq_error *error) {
  sqlite3 *db = vtab->connection->db;
  char *text = NULL;
  pq_status status = pq_vtab_describe(vtab, &text, error);
  if (status == PQ_OK) {
    vtab->usable_count = vtab->column_count;
    int code = sqlite3_declare_vtab(db, text);
    if (code == SQLITE_OK) code = sqlite3_vtab_config(db, SQLITE_VTAB_DIRECTONLY);
    if (code == SQLITE_NOMEM) {
      status = pq_no_memory(error);
    } else if (code != SQLITE_OK) {
      status = pq_fail(error, PQ_INVALID, "%s: SQLite refused its columns: %s",
                       vtab->input_count ? pq_vtab_source_name(vtab->inputs[0]) : "parquet_gpu",
                       sqlite3_errmsg(db));
    }
  }
  sqlite3_free(text);
  return status;
}

pq_status pq_vtab_advise_create(const pq_vtab *vtab, const char *why, pq_error *error) {
  const char *name = vtab->is_query ? "parquet_gpu_query" : "parquet_gpu";
  return pq_fail(
      error, PQ_INVALID,
      "%s(...) cannot be used as a table %s; use CREATE VIRTUAL TABLE temp.t USING %s(%s)", name,
      why, name, vtab->is_query ? "SELECT ..." : "'path'");
}

/* Append the arguments from this token on as they would stand within one string. */
static void quote_options(sqlite3_str *out, pq_token at) {
  bool starts_argument = true;
  for (int depth = 0; at.kind != PQ_TOKEN_END; at = pq_token_next(at)) {
    depth += pq_token_is(at, "(") - pq_token_is(at, ")");
    if (depth < 0) break;
    if (at.kind == PQ_TOKEN_STRING && starts_argument) {
      sqlite3_str_append(out, at.text + 1, (int)at.size - 2);
    } else {
      sqlite3_str_appendf(out, "%.*q%s", (int)at.size, at.text, pq_token_is(at, ",") ? " " : "");
    }
    starts_argument = depth == 0 && pq_token_is(at, ",");
  }
}

pq_status pq_vtab_refuse_call(const pq_vtab *vtab, pq_token name, pq_error *error) {
  pq_token first = pq_token_next(pq_token_next(name)), comma = pq_token_next(first);
  pq_token second = pq_token_next(comma), after = pq_token_next(second);
  bool has_second = first.kind == PQ_TOKEN_STRING && pq_token_is(comma, ",");
  bool has_more_strings = has_second && second.kind == PQ_TOKEN_STRING && pq_token_is(after, ",");
  if (has_more_strings && !vtab->is_query && !memchr(second.text, '=', second.size)) {
    return pq_refuse_two_paths("parquet_gpu(...) takes one path", first.text + 1, first.size - 2,
                               second.text + 1, second.size - 2, error);
  }
  if (!has_more_strings && !(has_second && second.kind == PQ_TOKEN_WORD && pq_token_is(after, "=")))
    return pq_vtab_advise_create(vtab, PQ_NOT_LITERAL, error);

  sqlite3_str *text = sqlite3_str_new(NULL);
  quote_options(text, second);
  char *options = sqlite3_str_finish(text);
  if (!options) return pq_no_memory(error);
  const char *function = vtab->is_query ? "parquet_gpu_query" : "parquet_gpu";
  if (vtab->is_query) first = pq_token_first("'SELECT ...'");
  pq_error_set(error, "%s(...) takes its options in one string; write %s(%.*s, '%s')", function,
               function, (int)first.size, first.text, options);
  sqlite3_free(options);
  return PQ_INVALID;
}

pq_status pq_vtab_refuse_spelling(const char *path, pq_error *error) {
  return pq_fail(error, PQ_INVALID,
                 "FROM '%s' cannot be used in a view, or beside a path that differs only in letter "
                 "case; use CREATE VIRTUAL TABLE",
                 path);
}

pq_status pq_vtab_refuse_slot(const char *name, pq_error *error) {
  return pq_fail(error, PQ_INVALID, "the table \"%s\" is only for parquet_gpu_query's own use",
                 name);
}
