#include "sqlite/prepare/substitute.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/prepare/result_cursor.h"
#include "sqlite/prepare/results.h"
#include "sqlite/query/nested.h"
#include "sqlite/query/probe.h"
#include "sqlite/query/texts.h"
#include "sqlite/split/trial.h"

typedef struct substitution {
  pq_connection *connection;
  pq_statement_parts parts;
  const char *select;
  pq_selection selection;
  pq_rewrite rewrite; /* all zeros while the paths are unknown */
  pq_result_columns columns;
  pq_result_table *table;
  pq_arena arena;
} substitution;

/* ---- Deciding */

/* A module reads its own tables as 'schema'.'table', and ours must be able to refuse it. Any other
 * table-valued function may take a pointer from a parameter. */
static pq_status check_tables(const substitution *self, pq_error *error) {
  pq_mention mention;
  for (pq_mentions all = pq_mentions_start(self->select); pq_mentions_next(&all, &mention);) {
    if (mention.schema.kind == PQ_TOKEN_STRING)
      return pq_fail(error, PQ_DECLINED, "the statement of a virtual table");
    if (mention.is_call && self->selection.numbering.count > 0 &&
        !pq_mention_is_our_call(&mention) && !pq_token_names(mention.name, "json_each") &&
        !pq_token_names(mention.name, "json_tree") &&
        !pq_token_names(mention.name, "generate_series")) {
      return pq_fail(error, PQ_DECLINED, "a table-valued function beside parameters");
    }
  }
  return PQ_OK;
}

static bool gains(const pq_rewrite *rewrite) {
  if (rewrite->whole) return !pq_part_is_scan(rewrite->whole);
  for (size_t i = 0; i < rewrite->split.parts.count; i++) {
    if (!pq_part_is_scan(rewrite->split.parts.items[i]->source->part)) return true;
  }
  return false;
}

/* From SQLite 3.41 such a column has an affinity that no declared type gives. */
static bool has_cast_in_compound(const char *select) {
  return pq_text_has_name(select, "cast") &&
         (pq_text_has_name(select, "union") || pq_text_has_name(select, "except") ||
          pq_text_has_name(select, "intersect"));
}

/* How many columns the rest of the statement expects of a SELECT that cannot be read yet. */
static pq_status guess_width(substitution *self, uint32_t *out, pq_error *error) {
  const pq_statement_parts *parts = &self->parts;
  *out = PQ_MAX(parts->listed_columns, 1);
  if (parts->destination != PQ_TO_INSERT || parts->listed_columns > 0) return PQ_OK;
  sqlite3_stmt *columns = NULL;
  char *sql =
      sqlite3_mprintf(PQ_MARK_STORED "PRAGMA %.*s%stable_info(%.*s)", (int)parts->schema.size,
                      parts->schema.size ? parts->schema.text : "", parts->schema.size ? "." : "",
                      (int)parts->table.size, parts->table.text);
  pq_status status = pq_nested_prepare_owned(self->connection, sql, &columns, error);
  bool has_row = true;
  for (uint32_t count = 1; status == PQ_OK && has_row; count++) {
    status = pq_nested_step(self->connection, columns, &has_row, error);
    if (has_row) *out = count;
  }
  pq_nested_finalize(self->connection, columns);
  return status;
}

static pq_status find_columns(substitution *self, bool has_original, pq_error *error) {
  pq_selection *selection = &self->selection;
  if (!selection->has_short_forms && !has_original)
    return pq_fail(error, PQ_DECLINED, "a table is missing");
  if (selection->awaits_paths) {
    uint32_t count = 0;
    pq_status status = guess_width(self, &count, error);
    return status == PQ_OK ? pq_result_columns_invent(selection, count, &self->columns, error)
                           : status;
  }
  pq_status status = pq_selection_compile(selection, &self->rewrite, error);
  if (status != PQ_OK) return status;
  if (!selection->has_short_forms && !gains(&self->rewrite))
    return pq_fail(error, PQ_DECLINED, "the engine has nothing to add");
  pq_columns_request request = {.destination = self->parts.destination,
                                .may_use_star = pq_text_may_read_all(selection->named)};
  status = pq_result_columns_find(selection, &self->rewrite, request, &self->columns, error);
  if (status == PQ_OK && request.destination == PQ_TO_NEW_TABLE &&
      strstr(self->columns.declaration, "\" NUM") && has_cast_in_compound(selection->named)) {
    return pq_fail(error, PQ_DECLINED, "a CAST in a compound");
  }
  return status;
}

/* ---- Writing */

static pq_status take_table(substitution *self, pq_error *error) {
  bool is_guess = self->selection.awaits_paths;
  pq_status status =
      pq_results_take(self->connection, &pq_result_methods, self->select, self->parts.destination,
                      &self->columns, is_guess, &self->table, error);
  if (status != PQ_OK) return status;
  sqlite3_str *outline = sqlite3_str_new(NULL);
  bool is_whole = pq_rewrite_outline(&self->rewrite, outline);
  if (is_guess) sqlite3_str_appendall(outline, "\n  planned once its paths are bound");
  sqlite3_free(self->table->outline);
  self->table->outline = sqlite3_str_finish(outline);
  return is_whole && self->table->outline ? PQ_OK : pq_no_memory(error);
}

/* SQLite can undo an INSERT that fails within a transaction only if it has seen a cause for
 * failure, such as a function. Those of the SELECT are hidden from it, so an INSERT always gets
 * this one. */
static bool has_call(const substitution *self) {
  return self->selection.numbering.count > 0 || self->parts.destination == PQ_TO_INSERT;
}

/* The authorizer must leave the table and the function alone. */
static pq_status check_authorizer(substitution *self, pq_error *error) {
  pq_status status =
      has_call(self) ? pq_probe_function(self->connection, "parquet_gpu_parameters", 1, NULL, error)
                     : PQ_OK;
  size_t count = 0;
  pq_ordinary_column *columns =
      pq_arena_alloc(&self->arena, self->table->column_count + 3, sizeof *columns);
  const char *table =
      pq_keep_format(&self->arena, "\"" PQ_RESULT_PREFIX "%u\"", self->table->number);
  if (!columns || !table) return pq_no_memory(error);
  columns[count++] = (pq_ordinary_column){.name = PQ_SLOT_PREFIX "select", .declared = ""};
  columns[count++] = (pq_ordinary_column){.name = PQ_SLOT_PREFIX "values", .declared = ""};
  if (self->parts.destination == PQ_TO_INSERT)
    columns[count++] = (pq_ordinary_column){.name = "rowid", .declared = ""};
  for (pq_token at = pq_token_first(self->table->declaration); at.kind != PQ_TOKEN_END;
       at = pq_token_next(at)) {
    columns[count] = (pq_ordinary_column){.name = pq_keep_token(&self->arena, at), .declared = ""};
    if (!columns[count++].name) return pq_no_memory(error);
    while (at.kind != PQ_TOKEN_END && !pq_token_is(at, ",")) at = pq_token_next(at);
  }
  return status == PQ_OK
             ? pq_probe_columns(self->connection, table, NULL, columns, (uint32_t)count, error)
             : status;
}

static void append_table(const substitution *self, sqlite3_str *sql) {
  sqlite3_str_appendf(sql, "SELECT %s FROM \"" PQ_RESULT_PREFIX "%u\"(%Q", self->columns.items,
                      self->table->number, self->select);
  if (has_call(self)) {
    sqlite3_str_appendall(sql, ", ");
    pq_numbering_append_call(&self->selection.numbering, sql);
  }
  sqlite3_str_appendall(sql, ")");
}

/* SQLite cannot see that the SELECT of an INSERT may read the table that it fills, so a sort makes
 * it take all the rows first. Drivers judge a statement by its first word, which therefore stays.
 */
static const char *write_statement(substitution *self) {
  const pq_statement_parts *parts = &self->parts;
  bool is_insert = parts->destination == PQ_TO_INSERT;
  bool keeps_rows =
      is_insert && (self->selection.awaits_paths || self->rewrite.original.reads_schema);
  sqlite3_str *sql = sqlite3_str_new(NULL);
  pq_append_extent(sql, parts->start);
  if (parts->with.start != parts->with.end)
    sqlite3_str_appendall(sql, "WITH \"" PQ_SLOT_PREFIX "unused\" AS (SELECT 1) ");
  pq_append_extent(sql, parts->target);
  append_table(self, sql);
  if (is_insert) sqlite3_str_appendall(sql, keeps_rows ? " ORDER BY rowid " : " WHERE 1 ");
  pq_append_extent(sql, parts->rest);
  pq_append_extent(sql, (pq_extent){parts->rest.end, parts->tail});
  return pq_keep_finished(&self->arena, sql);
}

/* ---- Checking */

static bool texts_differ(const char *a, const char *b) {
  return a && b ? strcmp(a, b) != 0 : a != b;
}

static pq_status compare(sqlite3_stmt *original, sqlite3_stmt *ours, pq_error *error) {
  int count = sqlite3_column_count(original);
  int parameters = sqlite3_bind_parameter_count(original);
  bool differs =
      count != sqlite3_column_count(ours) || parameters != sqlite3_bind_parameter_count(ours);
  for (int i = 0; !differs && i < count; i++) {
    differs = texts_differ(sqlite3_column_name(original, i), sqlite3_column_name(ours, i)) ||
              texts_differ(sqlite3_column_decltype(original, i), sqlite3_column_decltype(ours, i));
  }
  return differs ? pq_fail(error, PQ_DECLINED, "the columns cannot be declared") : PQ_OK;
}

static pq_status substitute(substitution *self, sqlite3_stmt *original, unsigned flags,
                            pq_substitute *out, pq_error *error) {
  const pq_statement_parts *parts = &self->parts;
  self->select = pq_keep_format(
      &self->arena, "%.*s%.*s", (int)(parts->with.end - parts->with.start), parts->with.start,
      (int)(parts->select.end - parts->select.start), parts->select.start);
  if (!self->select) return pq_no_memory(error);
  if (strstr(self->select, PQ_SLOT_PREFIX))
    return pq_fail(error, PQ_DECLINED, "a statement that has been rewritten");
  pq_status status =
      pq_selection_open(self->connection, self->select, NULL, &self->selection, error);
  out->has_short_forms = self->selection.has_short_forms;
  if (status == PQ_OK) status = check_tables(self, error);
  if (status == PQ_OK) status = find_columns(self, original != NULL, error);
  if (status == PQ_OK) status = take_table(self, error);
  if (status == PQ_OK) status = check_authorizer(self, error);
  if (status != PQ_OK) return status;

  const char *sql = write_statement(self);
  if (!sql) return pq_no_memory(error);
  sqlite3 *db = self->connection->db;
  status =
      pq_sqlite_status(db, sqlite3_prepare_v3(db, sql, -1, flags, &out->statement, NULL), error);
  if (status == PQ_OK && !out->has_short_forms) status = compare(original, out->statement, error);
  if (status == PQ_OK) {
    pq_recent_keep(pq_results_recent(self->connection), self->table->key, &self->selection,
                   &self->rewrite, true);
  }
  return status;
}

pq_status pq_substitute_prepare(pq_connection *connection, const char *sql, sqlite3_stmt *original,
                                unsigned flags, pq_substitute *out, pq_error *error) {
  *out = (pq_substitute){0};
  substitution self = {.connection = connection};
  if (!pq_statement_divide(sql, &self.parts))
    return pq_fail(error, PQ_DECLINED, "a statement of another kind");
  out->original_size = (size_t)(self.parts.tail - sql);
  pq_status status = substitute(&self, original, flags, out, error);
  if (status != PQ_OK) {
    (void)sqlite3_finalize(out->statement);
    out->statement = NULL;
  }
  pq_rewrite_free(&self.rewrite);
  pq_selection_close(&self.selection);
  pq_arena_free(&self.arena);
  return status;
}
