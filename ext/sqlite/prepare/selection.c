#include "sqlite/prepare/selection.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/prepare/temp_views.h"
#include "sqlite/query/nested.h"
#include "sqlite/query/query_table.h"
#include "sqlite/query/references.h"
#include "sqlite/query/texts.h"
#include "sqlite/split/edits.h"

/* ---- Parameters */

static pq_status append_argument(const pq_parameters *values, size_t number, sqlite3_str *out,
                                 pq_error *error) {
  sqlite3_value *value = number <= values->count ? values->values[number - 1] : NULL;
  bool is_text = value && sqlite3_value_type(value) == SQLITE_TEXT;
  const char *text = is_text ? (const char *)sqlite3_value_text(value) : "";
  if (!text) return pq_no_memory(error);
  if (!is_text || strlen(text) != (size_t)sqlite3_value_bytes(value)) {
    return pq_fail(error, PQ_INVALID,
                   "parquet_gpu: parameter %d gives a path or options, so it must be text with no "
                   "NUL",
                   (int)number);
  }
  sqlite3_str_appendf(out, "%Q", text);
  return PQ_OK;
}

/* Note the arguments of our calls that are just a parameter. */
static pq_status find_arguments(const char *text, pq_edits *out, pq_error *error) {
  pq_mention mention;
  for (pq_mentions all = pq_mentions_start(text); pq_mentions_next(&all, &mention);) {
    if (!pq_mention_is_our_call(&mention)) continue;
    pq_token after = pq_token_next(mention.name);
    do {
      pq_token argument = pq_token_next(after);
      after = pq_token_next(argument);
      if (argument.kind == PQ_TOKEN_PARAMETER &&
          (pq_token_is(after, ",") || pq_token_is(after, ")")) &&
          !pq_edits_add(out, (pq_extent){argument.text, after.text}, "")) {
        return pq_no_memory(error);
      }
    } while (pq_token_is(after, ","));
  }
  return PQ_OK;
}

static pq_status write_texts(pq_selection *self, const char *text, pq_error *error) {
  const pq_parameters *values = self->scope.parameters;
  sqlite3_str *named = sqlite3_str_new(NULL), *numbered = sqlite3_str_new(NULL);
  pq_edits arguments = {0};
  pq_status status = find_arguments(text, &arguments, error);
  self->awaits_paths = arguments.count > 0 && !values;
  for (pq_token at = pq_token_first(text); status == PQ_OK && at.kind != PQ_TOKEN_END;
       at = pq_token_next(at)) {
    if (at.kind != PQ_TOKEN_PARAMETER) continue;
    size_t number = 0;
    pq_extent place = {at.text, at.text + at.size};
    pq_append_extent(named, (pq_extent){text, place.start});
    pq_append_extent(numbered, (pq_extent){text, place.start});
    text = place.end;
    status = pq_numbering_next(&self->numbering, at, &number, error);
    if (status == PQ_OK && values && pq_edits_touch(&arguments, place)) {
      status = append_argument(values, number, named, error);
      if (status == PQ_OK) status = append_argument(values, number, numbered, error);
    } else {
      pq_append_extent(named, place);
      sqlite3_str_appendf(numbered, "?%d ", (int)number);
    }
  }
  pq_free(arguments.items);
  sqlite3_str_appendall(named, text);
  sqlite3_str_appendall(numbered, text);
  self->named = pq_keep_finished(&self->arena, named);
  self->numbered = pq_keep_finished(&self->arena, numbered);
  return status != PQ_OK || (self->named && self->numbered) ? status : pq_no_memory(error);
}

/* A subquery's column is named by its text, so "x + ?" would no longer find it. */
static pq_status check_quoted_names(const pq_selection *self, pq_error *error) {
  for (pq_token at = pq_token_first(self->named);
       self->numbering.count > 0 && at.kind != PQ_TOKEN_END; at = pq_token_next(at)) {
    for (size_t i = 0; at.kind == PQ_TOKEN_NAME && i < self->numbering.count; i++) {
      pq_token name = self->numbering.names[i];
      if (memmem(at.text, at.size, name.size ? name.text : "?", PQ_MAX(name.size, 1)))
        return pq_fail(error, PQ_DECLINED, "a column that may be named after a parameter");
    }
  }
  return PQ_OK;
}

pq_status pq_selection_open(pq_connection *connection, const char *select,
                            const pq_parameters *values, pq_selection *out, pq_error *error) {
  *out = (pq_selection){.scope = {.connection = connection,
                                  .options = "",
                                  .is_prepared = true,
                                  .parameters = values,
                                  .open_query = pq_query_table_open}};
  const char *expanded = NULL;
  pq_status status = pq_temp_views_expand(&out->scope, select, &out->arena, &expanded,
                                          &out->has_short_forms, error);
  out->has_views = expanded != select;
  if (status == PQ_OK) status = write_texts(out, expanded, error);
  return status == PQ_OK ? check_quoted_names(out, error) : status;
}

void pq_selection_close(pq_selection *self) {
  pq_scope_free(&self->scope);
  pq_free(self->numbering.names);
  pq_arena_free(&self->arena);
  *self = (pq_selection){0};
}

/* ---- The authorizer */

/* The authorizer knows a short form by its path or its function, but a slot has another name. So it
 * is asked about a table of the first name, in a CREATE TABLE that is never run. A column that it
 * blanks becomes an expression, which UNIQUE refuses. */
static pq_status ask_authorizer(pq_connection *connection, const char *table,
                                const pq_vtab_source *source, pq_error *error) {
  static const char *const others[] = {"rowid", "_file"};
  sqlite3_str *names = sqlite3_str_new(NULL);
  for (uint32_t i = 0; i < source->column_count; i++)
    sqlite3_str_appendf(names, "%s\"%w\"", i ? "," : "", source->columns[i].name);
  uint32_t count = source->column_count;
  uint32_t limit = (uint32_t)sqlite3_limit(connection->db, SQLITE_LIMIT_COLUMN, -1);
  for (size_t i = 0; i < PQ_COUNT(others) && count < limit; i++) {
    if (pq_table_columns_have(source->columns, source->column_count, others[i])) continue;
    sqlite3_str_appendf(names, "%s%s", count++ ? "," : "", i == 0 ? "ROWID" : others[i]);
  }
  char *list = sqlite3_str_finish(names);
  char *sql = list ? sqlite3_mprintf(PQ_MARK_STORED "CREATE TABLE main.\"%w\"(%s, UNIQUE(%s))",
                                     table, list, list)
                   : NULL;
  sqlite3_free(list);
  sqlite3_stmt *statement = NULL;
  pq_status status = pq_nested_judge_owned(connection, sql, &statement, error);
  bool is_clear = status == PQ_OK && !sqlite3_stmt_readonly(statement);
  pq_nested_finalize(connection, statement);
  if (is_clear || pq_is_fatal(status)) return status;
  return pq_fail(error, PQ_DECLINED, "the authorizer may restrict \"%s\"", table);
}

static pq_status check_short_forms(pq_selection *self, pq_error *error) {
  pq_references references;
  pq_status status = pq_references_find(self->numbered, &references, error);
  for (size_t i = 0; status == PQ_OK && i < references.count; i++) {
    const pq_mention *mention = &references.items[i].mention;
    pq_vtab_source *source = NULL;
    if (references.items[i].kind == PQ_REFERS_TO_TABLE)
      status = pq_scope_source(&self->scope, mention, &source, error);
    if (status != PQ_OK || !source) continue;
    const char *call = source->query ? "parquet_gpu_query" : "parquet_gpu";
    status = ask_authorizer(self->scope.connection, mention->is_call ? call : source->text, source,
                            error);
  }
  pq_free(references.items);
  return status;
}

pq_status pq_selection_compile(pq_selection *self, pq_rewrite *out, pq_error *error) {
  *out = (pq_rewrite){0};
  pq_status status = self->has_short_forms ? check_short_forms(self, error) : PQ_OK;
  return status == PQ_OK ? pq_rewrite_make(&self->scope, self->numbered, out, error) : status;
}
