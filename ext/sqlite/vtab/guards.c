#include "sqlite/vtab/guards.h"

#include "base/memory.h"
#include "sqlite/statement_text.h"
#include "sqlite/statements.h"
#include "sqlite/workarounds/compared_text.h"

typedef struct pq_guard {
  uint32_t column;
  pq_misjudged values;
} pq_guard;

bool pq_guards_add(pq_guards *self, uint32_t column, pq_misjudged values) {
  if (!pq_grow((void *)&self->items, &self->capacity, self->count + 1, sizeof *self->items))
    return false;
  self->items[self->count++] = (pq_guard){column, values};
  return true;
}

bool pq_guards_copy(pq_guards *self, const pq_guards *other) {
  bool ok = true;
  for (size_t i = 0; ok && i < other->count; i++)
    ok = pq_guards_add(self, other->items[i].column, other->items[i].values);
  return ok;
}

pq_status pq_guards_check(const pq_guards *self, const pq_vtab *vtab, uint32_t column,
                          const uint8_t *text, size_t size, pq_error *error) {
  pq_status status = PQ_OK;
  for (size_t i = 0; status == PQ_OK && i < self->count; i++) {
    if (self->items[i].column != column) continue;
    status = pq_misjudged_check(&self->items[i].values, vtab->inputs[0]->columns[column].name, text,
                                size, error);
  }
  return status;
}

void pq_guards_free(pq_guards *self) { pq_free(self->items); }

/* ---- The statement's text */

/* The search for one column. */
typedef struct search {
  pq_guards *guards;
  const pq_vtab *vtab;
  const pq_vtab_source *input;
  uint32_t column;
  bool may_fire_triggers;
} search;

static pq_view *first_view(const search *self) {
  return self->vtab->connection->caution.views.first;
}

static bool is_trigger(const pq_view *view) {
  return pq_token_is(pq_token_next(pq_token_first(view->sql)), "trigger");
}

/* A call is known by its first argument, whose quotes are doubled in the statement. */
static bool spells_argument(pq_token token, const char *text) {
  if (token.kind != PQ_TOKEN_STRING) return false;
  const char *at = token.text + 1, *end = token.text + token.size - 1;
  for (; at < end && *at == *text; text++) at += *at == '\'' ? 2 : 1;
  return at == end && *text == '\0';
}

static bool has_column(void *context, pq_token schema, pq_token token) {
  const search *self = context;
  bool is_elsewhere = self->vtab->kind == PQ_VTAB_CREATED && schema.kind != PQ_TOKEN_END &&
                      !pq_token_names(schema, self->vtab->schema);
  if (self->vtab->kind == PQ_VTAB_CALL ? spells_argument(token, self->input->text)
                                       : !is_elsewhere && pq_token_names(token, self->vtab->name)) {
    return true;
  }
  for (const pq_view *view = first_view(self); view; view = view->next) {
    if (view->has_column && pq_token_names(token, view->name)) return true;
  }
  return false;
}

static pq_status check(void *context, const pq_comparison *comparison, pq_error *error) {
  const search *self = context;
  const pq_table_column *column = &self->input->columns[self->column];
  pq_misjudged values;
  if (!pq_comparison_misjudges(&column->type, comparison, &values))
    return pq_comparison_check(&column->type, column->name, comparison, error);
  return pq_guards_add(self->guards, self->column, values) ? PQ_OK : pq_no_memory(error);
}

/* First the views and triggers that the text names, since it may take the column from a view. */
/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
static pq_status read_text(search *self, const char *sql, unsigned depth, bool *gives_column,
                           pq_error *error) {
  enum { MOST_DEPTH = 32 };
  pq_status status = PQ_OK;
  for (pq_view *view = first_view(self); status == PQ_OK && view; view = view->next) {
    if (view->is_visited || depth == MOST_DEPTH || (is_trigger(view) && !self->may_fire_triggers) ||
        !pq_text_has_name(sql, view->name)) {
      continue;
    }
    view->is_visited = true;
    status = read_text(self, view->sql, depth + 1, &view->has_column, error);
    view->has_column &= !is_trigger(view);
  }
  pq_compared_column column = {self->input->columns[self->column].name, self, has_column, check};
  return status == PQ_OK ? pq_compared_find(&column, sql, gives_column, error) : status;
}

/* SQLite can write a statement with the values of its parameters, unless it is too long, or runs
 * within another. That rounds a REAL to 15 digits, so the terms that it offers are checked too. */
static pq_status read_statement(search *self, sqlite3_stmt *statement, pq_error *error) {
  const char *sql = sqlite3_sql(statement);
  const char *name = self->input->columns[self->column].name;
  if (!first_view(self) && !pq_text_has_name(sql, name)) return PQ_OK;
  for (pq_view *view = first_view(self); view; view = view->next)
    view->is_visited = view->has_column = false;
  self->may_fire_triggers = !sqlite3_stmt_readonly(statement);
  char *bound = sqlite3_bind_parameter_count(statement) ? sqlite3_expanded_sql(statement) : NULL;
  bool is_usable = bound && pq_token_first(bound).kind != PQ_TOKEN_END;
  bool gives_column = false;
  pq_status status = read_text(self, is_usable ? bound : sql, 0, &gives_column, error);
  sqlite3_free(bound);
  return status;
}

/* Whether some running statement has given no row yet. Those that have are then waiting for it. */
static bool has_starting_statement(sqlite3 *db) {
  sqlite3_stmt *at = pq_statements_next(db, NULL);
  while (at && sqlite3_data_count(at) > 0) at = pq_statements_next(db, at);
  return at != NULL;
}

pq_status pq_guards_read(pq_guards *self, const pq_vtab *vtab, int input, uint64_t used,
                         pq_error *error) {
  if (self->is_read) return PQ_OK;
  sqlite3 *db = vtab->connection->db;
  search each = {.guards = self, .vtab = vtab, .input = vtab->inputs[input]};
  pq_status status = PQ_OK;
  for (uint32_t i = 0; status == PQ_OK && i < vtab->column_count; i++) {
    if (!(used >> PQ_MIN(i, PQ_PLAN_COLUMNS) & 1) ||
        pq_vtab_column(vtab, i, &each.column) != PQ_EXTRA_NONE ||
        !pq_comparison_needs_check(&each.input->columns[each.column].type)) {
      continue;
    }
    bool skips_waiting = has_starting_statement(db);
    for (sqlite3_stmt *at = pq_statements_next(db, NULL); status == PQ_OK && at;
         at = pq_statements_next(db, at)) {
      if (!skips_waiting || sqlite3_data_count(at) == 0) status = read_statement(&each, at, error);
    }
  }
  self->is_read = status == PQ_OK;
  return status;
}
