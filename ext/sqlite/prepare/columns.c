#include "sqlite/prepare/columns.h"

#include <string.h>

#include "sqlite/query/nested.h"
#include "sqlite/query/texts.h"

static pq_status finish(pq_selection *selection, sqlite3_str *declaration, pq_result_columns *out,
                        pq_error *error) {
  out->declaration = pq_keep_finished(&selection->arena, declaration);
  return out->declaration && out->items ? PQ_OK : pq_no_memory(error);
}

pq_status pq_result_columns_invent(pq_selection *selection, uint32_t count, pq_result_columns *out,
                                   pq_error *error) {
  *out = (pq_result_columns){.count = count, .items = "*"};
  sqlite3_str *declaration = sqlite3_str_new(NULL);
  for (uint32_t i = 0; i < count; i++) sqlite3_str_appendf(declaration, "%sc%u", i ? "," : "", i);
  return finish(selection, declaration, out, error);
}

/* ---- For the caller */

static bool is_repeated(const pq_heading *headings, uint32_t count, const char *name) {
  uint32_t i = 0;
  while (i < count && pq_name_compare(headings[i].name, name) != 0) i++;
  return i < count;
}

static pq_status declare_headings(pq_selection *selection, pq_heading *headings,
                                  pq_columns_request request, pq_result_columns *out,
                                  pq_error *error) {
  bool uses_star = request.may_use_star;
  for (uint32_t i = 0; uses_star && i < out->count; i++) {
    const char *name = headings[i].name;
    for (unsigned k = 1; uses_star && is_repeated(headings, i, headings[i].name); k++) {
      uses_star = request.must_use_star;
      if (uses_star) headings[i].name = pq_keep_format(&selection->arena, "%s:%u", name, k);
      if (!headings[i].name) return pq_no_memory(error);
    }
  }
  for (uint32_t i = 0; i < out->count; i++) {
    if (strcasestr(headings[i].declared, "hidden")) /* would hide it */
      return pq_fail(error, PQ_DECLINED, "the type of column \"%s\"", headings[i].name);
  }
  sqlite3_str *declaration = sqlite3_str_new(NULL), *items = sqlite3_str_new(NULL);
  for (uint32_t i = 0; i < out->count; i++) {
    const char *comma = i ? ", " : "";
    if (uses_star) {
      sqlite3_str_appendf(declaration, "%s\"%w\"", comma, headings[i].name);
    } else {
      sqlite3_str_appendf(declaration, "%sc%u", comma, i);
      sqlite3_str_appendf(items, "%sc%u AS \"%w\"", comma, i, headings[i].name);
    }
    if (*headings[i].declared) sqlite3_str_appendf(declaration, " \"%w\"", headings[i].declared);
  }
  if (uses_star) sqlite3_str_appendall(items, "*");
  out->items = pq_keep_finished(&selection->arena, items);
  return finish(selection, declaration, out, error);
}

/* The rewrite's own headings have the parameters' numbers in them. */
static pq_status rename_headings(pq_selection *selection, const pq_resolved *text,
                                 pq_heading *headings, uint32_t count, pq_error *error) {
  pq_connection *connection = selection->scope.connection;
  sqlite3_stmt *statement = NULL;
  pq_status status = pq_nested_judge(connection, text->sql, &statement, error);
  for (uint32_t i = 0; status == PQ_OK && i < count; i++) {
    headings[i].name =
        pq_resolved_restore(text, sqlite3_column_name(statement, (int)i), &selection->arena);
    if (!headings[i].name) status = pq_no_memory(error);
  }
  pq_nested_finalize(connection, statement);
  return status;
}

pq_status pq_result_columns_name(pq_selection *selection, pq_rewrite *rewrite, pq_error *error) {
  if (selection->numbering.count == 0) return PQ_OK;
  pq_slots slots = {0};
  pq_resolved named;
  pq_status status = pq_scope_resolve(&selection->scope, selection->named, NULL, &slots,
                                      &selection->arena, &named, error);
  if (status == PQ_OK)
    status = rename_headings(selection, &named, rewrite->headings, rewrite->column_count, error);
  pq_slots_release(&slots, 0);
  return status;
}

static pq_status find_for_caller(pq_selection *selection, const pq_rewrite *rewrite,
                                 const pq_resolved *text, pq_columns_request request,
                                 pq_result_columns *out, pq_error *error) {
  pq_heading *headings = pq_arena_alloc(&selection->arena, out->count, sizeof *headings);
  if (!headings) return pq_no_memory(error);
  memcpy(headings, rewrite->headings, out->count * sizeof *headings);
  pq_status status = text == &rewrite->original
                         ? PQ_OK
                         : rename_headings(selection, text, headings, out->count, error);
  return status == PQ_OK ? declare_headings(selection, headings, request, out, error) : status;
}

/* ---- For a new table */

#define NEW_TABLE "\"parquet_gpu:columns\""

static pq_status read_definition(pq_selection *selection, const pq_resolved *text,
                                 const char *definition, pq_result_columns *out, pq_error *error) {
  pq_arena *arena = &selection->arena;
  sqlite3_str *declaration = sqlite3_str_new(NULL);
  pq_token at = pq_token_first(definition);
  bool has_names = true;
  for (uint32_t i = 0; i < out->count; i++) {
    pq_token name = pq_token_next(at);
    const char *restored = pq_resolved_restore(text, pq_keep_token(arena, name), arena);
    has_names &= restored != NULL;
    sqlite3_str_appendf(declaration, "%s\"%w\"", i ? "," : "", restored);
    at = pq_token_next(name);
    if (at.kind != PQ_TOKEN_WORD) continue;
    sqlite3_str_appendf(declaration, " %.*s", (int)at.size, at.text);
    at = pq_token_next(at);
  }
  out->items = has_names ? "*" : NULL;
  pq_status status = finish(selection, declaration, out, error);
  return status != PQ_OK || pq_token_is(at, ")") ? status : PQ_DECLINED;
}

/* SQLite types the columns by their affinities, for which it has no call. But the definition that
 * it would store is a string in the statement's program. */
static pq_status find_for_new_table(pq_selection *selection, const pq_resolved *text,
                                    pq_result_columns *out, pq_error *error) {
  enum { P4 = 5 };
  static const char start[] = "CREATE TABLE " NEW_TABLE;
  pq_connection *connection = selection->scope.connection;
  sqlite3_stmt *program = NULL;
  char *sql =
      sqlite3_mprintf(PQ_MARK_OWN "EXPLAIN CREATE TABLE temp." NEW_TABLE " AS %s", text->select);
  pq_status status = pq_nested_judge_owned(connection, sql, &program, error);
  for (bool has_row = true; status == PQ_OK && !out->declaration;) {
    status = pq_nested_step(connection, program, &has_row, error);
    if (status == PQ_OK && !has_row) status = PQ_DECLINED;
    if (status != PQ_OK || sqlite3_column_type(program, P4) == SQLITE_NULL) continue;
    const char *operand = (const char *)sqlite3_column_text(program, P4);
    if (!operand) {
      status = pq_no_memory(error);
    } else if (strncmp(operand, start, strlen(start)) == 0) {
      status = read_definition(selection, text, operand + strlen(start), out, error);
    }
  }
  pq_nested_finalize(connection, program);
  if (status == PQ_OK || pq_is_fatal(status)) return status;
  return pq_fail(error, PQ_DECLINED, "SQLite does not tell the columns of the new table");
}

pq_status pq_result_columns_find(pq_selection *selection, const pq_rewrite *rewrite,
                                 pq_columns_request request, pq_result_columns *out,
                                 pq_error *error) {
  if (request.destination == PQ_TO_INSERT)
    return pq_result_columns_invent(selection, rewrite->column_count, out, error);
  *out = (pq_result_columns){.count = rewrite->column_count};
  pq_slots slots = {0};
  pq_resolved named;
  const pq_resolved *text = selection->numbering.count > 0 ? &named : &rewrite->original;
  pq_status status = text == &named ? pq_scope_resolve(&selection->scope, selection->named, NULL,
                                                       &slots, &selection->arena, &named, error)
                                    : PQ_OK;
  if (status == PQ_OK) {
    status = request.destination == PQ_TO_CALLER
                 ? find_for_caller(selection, rewrite, text, request, out, error)
                 : find_for_new_table(selection, text, out, error);
  }
  pq_slots_release(&slots, 0);
  return status;
}
