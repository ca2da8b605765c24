#include "sqlite/query/rewrite.h"

#include <string.h>

#include "sqlite/fallback.h"
#include "sqlite/query/nested.h"
#include "sqlite/query/texts.h"
#include "sqlite/query/trust.h"

#define ONLY_SELECT "parquet_gpu_query takes one SELECT"

/* SQLite is not shown any other statement, since merely to prepare a PRAGMA can have an effect. A
 * text that starts with no keyword at all is left for it to refuse. */
static pq_status check_kind(const char *text, pq_error *error) {
  static const char *const starts[] = {"select", "values", "with", NULL};
  pq_token at = pq_token_first(text);
  if (at.kind == PQ_TOKEN_END) return pq_fail(error, PQ_INVALID, ONLY_SELECT ", but got none");
  if (!pq_token_is_any(at, starts) &&
      (pq_token_is(at, ";") || sqlite3_keyword_check(at.text, (int)at.size))) {
    return pq_fail(error, PQ_INVALID, ONLY_SELECT ", but the text starts with %.*s", (int)at.size,
                   at.text);
  }
  while (at.kind != PQ_TOKEN_END && !pq_token_is(at, ";")) at = pq_token_next(at);
  while (pq_token_is(at, ";")) at = pq_token_next(at);
  if (at.kind == PQ_TOKEN_END) return PQ_OK;
  return pq_fail(error, PQ_INVALID, ONLY_SELECT ", but another statement follows it");
}

static pq_status read_headings(pq_rewrite *self, sqlite3_stmt *statement, pq_error *error) {
  if (!sqlite3_stmt_readonly(statement))
    return pq_fail(error, PQ_INVALID, ONLY_SELECT ", but this statement writes");
  self->column_count = (uint32_t)sqlite3_column_count(statement);
  if (self->column_count == 0) return pq_fail(error, PQ_INVALID, "not authorized");
  self->headings = pq_arena_alloc(&self->arena, self->column_count, sizeof *self->headings);
  if (!self->headings) return pq_no_memory(error);
  for (int i = 0; i < (int)self->column_count; i++) {
    const char *declared = sqlite3_column_decltype(statement, i);
    pq_heading *heading = &self->headings[i];
    heading->declared = declared ? pq_keep(&self->arena, declared) : "";
    heading->name =
        pq_resolved_restore(&self->original, sqlite3_column_name(statement, i), &self->arena);
    if (!heading->name || !heading->declared) return pq_no_memory(error);
  }
  return PQ_OK;
}

/* Leaves *error alone unless it fails. */
static pq_status judge(pq_rewrite *self, pq_error *error) {
  pq_connection *connection = self->host->connection;
  sqlite3_stmt *statement = NULL;
  pq_status status = pq_nested_judge(connection, self->original.sql, &statement, error);
  if (status != PQ_OK) pq_resolved_restore_message(&self->original, error);
  if (status == PQ_OK) status = read_headings(self, statement, error);
  pq_nested_finalize(connection, statement);
  return status;
}

static pq_status check_calls(pq_host *host, pq_error *error) {
  const pq_function_list *functions = NULL;
  pq_status status = pq_host_functions(host, &functions, error);
  return status == PQ_OK ? pq_trust_check_calls(host->connection->db, functions, host->text, error)
                         : status;
}

/* The engine has no need of SQLite's limits on an expression, nor of a version that knows IS
 * DISTINCT FROM. Users' databases hold queries over one table that rely on that. */
static bool is_only_too_much(const pq_rewrite *self, const pq_error *error) {
  static const char *const messages[] = {"Expression tree is too large",
                                         "too many arguments on function", "parser stack overflow",
                                         "Recursion limit"};
  if (self->whole->plan->query_count > 1 || self->host->scope->is_prepared) return false;
  for (size_t i = 0; i < sizeof messages / sizeof *messages; i++) {
    if (strncmp(error->message, messages[i], strlen(messages[i])) == 0) return true;
  }
  return sqlite3_libversion_number() < 3039000 &&
         sqlite3_stricmp(error->message, "near \"DISTINCT\": syntax error") == 0;
}

static pq_status take_headings(pq_rewrite *self, pq_error *error) {
  const pq_query *plan = self->whole->plan;
  self->column_count = plan->column_count;
  self->headings = pq_arena_alloc(&self->arena, self->column_count, sizeof *self->headings);
  if (!self->headings) return pq_no_memory(error);
  for (uint32_t i = 0; i < plan->column_count; i++)
    self->headings[i] =
        (pq_heading){.name = plan->columns[i].name, .declared = plan->columns[i].declared};
  return PQ_OK;
}

/* The engine goes first: by reading the schema, it makes SQLite notice another connection's changes
 * to it. */
static pq_status try_whole(pq_rewrite *self, const char *text, pq_error *error) {
  pq_status status = pq_part_compile(self->host, text, false, &self->whole, error);
  /* SQLite would find a broken table again, which at each level of nesting doubles the work. */
  if (pq_is_fatal(status) || pq_is_mistake(status, error)) return status;
  pq_status verdict = judge(self, error);
  if (status == PQ_OK && verdict != PQ_OK && is_only_too_much(self, error))
    return take_headings(self, error);
  if (verdict != PQ_OK || status != PQ_OK) return verdict != PQ_OK ? verdict : status;
  if (self->whole->plan->column_count == self->column_count) return PQ_OK;
  pq_part_release(self->whole);
  self->whole = NULL;
  return pq_fail(error, PQ_DECLINED, "a schema that is changing");
}

/* The splitter knows names only from the syntax. If SQLite finds that it has lost one, or the new
 * text passes one of SQLite's limits, SQLite runs the original. */
static pq_status adopt_split(pq_rewrite *self, pq_scope *scope, pq_error *error) {
  pq_resolved rewritten;
  sqlite3_stmt *statement = NULL;
  pq_status status = pq_scope_resolve(scope, self->split.text, &self->split.parts, &self->slots,
                                      &self->arena, &rewritten, error);
  if (status == PQ_OK)
    status = pq_nested_judge(scope->connection, rewritten.sql, &statement, error);
  bool is_sound = sqlite3_column_count(statement) == (int)self->column_count;
  pq_nested_finalize(scope->connection, statement);
  if (is_sound) {
    self->rewritten = rewritten;
  } else {
    pq_slots_release(&self->split.parts, 0);
  }
  return pq_is_fatal(status) ? status : PQ_OK;
}

static pq_status rewrite(pq_scope *scope, const char *text, pq_rewrite *out, pq_error *error) {
  pq_status status = pq_nested_check_depth(scope->connection, error);
  if (status == PQ_OK) status = check_kind(text, error);
  if (status == PQ_OK) status = pq_host_open(scope, &out->slots, text, &out->host, error);
  if (status == PQ_OK && scope->author.schema) status = check_calls(out->host, error);
  if (status == PQ_OK)
    status = pq_scope_resolve(scope, text, NULL, &out->slots, &out->arena, &out->original, error);
  if (status == PQ_OK) status = try_whole(out, text, error);
  if (status != PQ_DECLINED) return status;

  const char *reason = pq_keep(&out->arena, error->message);
  status = reason ? pq_split_make(out->host, reason, &out->arena, &out->split, error)
                  : pq_no_memory(error);
  out->rewritten = out->original;
  if (status != PQ_OK || out->split.parts.count == 0) return status;
  return adopt_split(out, scope, error);
}

pq_status pq_rewrite_make(pq_scope *scope, const char *text, pq_rewrite *out, pq_error *error) {
  *out = (pq_rewrite){0};
  pq_fallback_retain();
  pq_status status = rewrite(scope, text, out, error);
  pq_fallback_release();
  return status;
}

void pq_rewrite_free(pq_rewrite *self) {
  pq_part_release(self->whole);
  pq_split_free(&self->split);
  pq_slots_release(&self->slots, 0);
  pq_host_release(self->host);
  pq_arena_free(&self->arena);
  *self = (pq_rewrite){0};
}

bool pq_rewrite_outline(const pq_rewrite *self, sqlite3_str *out) {
  if (self->whole) return pq_part_outline(self->whole, 1, out);
  for (size_t i = 0; i < self->split.reason_count; i++)
    sqlite3_str_appendf(out, "\n  left to SQLite: %s", self->split.reasons[i]);
  for (size_t i = 0; i < self->split.parts.count; i++) {
    sqlite3_str_appendf(out, "\n  part %d", (int)i + 1);
    if (!pq_part_outline(self->split.parts.items[i]->source->part, 2, out)) return false;
  }
  return true;
}
