#include "sqlite/workarounds/keywords.h"

#include <string.h>

#include "base/mix.h"
#include "sql/token.h"
#include "sqlite/statement_text.h"
#include "sqlite/statements.h"

/* ---- Views and triggers */

static unsigned find_reached(const pq_view *views, const char *sql) {
  unsigned found = 0;
  for (const pq_view *view = views; view; view = view->next) {
    if (!(view->found & ~found)) continue;
    if (strpbrk(view->name, "'\"`") || pq_text_has_name(sql, view->name)) found |= view->found;
  }
  return found;
}

static void follow_names(pq_view *views) {
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (pq_view *view = views; view; view = view->next) {
      unsigned found = view->found | find_reached(views, view->sql);
      has_grown |= found != view->found;
      view->found = found;
    }
  }
}

/* Copies the row. Gives SQLITE_ROW, or why it could not. */
static int add_view(pq_views *self, sqlite3_stmt *row) {
  const char *texts[2];
  for (int i = 0; i < 2; i++) {
    if (sqlite3_column_type(row, i) == SQLITE_NULL) return SQLITE_AUTH;
    const char *text = (const char *)sqlite3_column_text(row, i);
    texts[i] = text ? pq_arena_text(&self->arena, text, strlen(text)) : NULL;
    if (!texts[i]) return SQLITE_NOMEM;
    self->hash = pq_mix_bytes(self->hash, text, strlen(text));
  }
  pq_view *view = pq_arena_alloc(&self->arena, 1, sizeof *view);
  if (!view) return SQLITE_NOMEM;
  *view = (pq_view){.next = self->first, .name = texts[0], .sql = texts[1]};
  self->first = view;
  return SQLITE_ROW;
}

/* An authorizer may make any column NULL. */
int pq_views_refresh(pq_views *self, sqlite3 *db, bool is_needed) {
  static const char select[] =
      "SELECT tbl_name, sql FROM temp.sqlite_master WHERE type IS NOT 'table' AND type IS NOT "
      "'index'";
  self->last_sql = NULL; /* the statement being prepared may get its address */
  if (!is_needed) return SQLITE_OK;
  pq_views now = {0};
  sqlite3_stmt *row = NULL;
  int code = sqlite3_db_filename(db, "temp") ? sqlite3_prepare_v2(db, select, -1, &row, NULL)
                                             : SQLITE_DONE;
  while (row && (code = sqlite3_step(row)) == SQLITE_ROW &&
         (code = add_view(&now, row)) == SQLITE_ROW) {
  }
  sqlite3_finalize(row);
  now.are_hidden = code != SQLITE_DONE;
  bool has_failed = code == SQLITE_NOMEM || code == SQLITE_INTERRUPT;
  if (has_failed || (now.hash == self->hash && now.are_hidden == self->are_hidden)) {
    pq_views_free(&now);
    return has_failed ? code : SQLITE_OK;
  }
  for (pq_view *view = now.first; view; view = view->next) view->found = pq_keywords_in(view->sql);
  follow_names(now.first);
  pq_views_free(self);
  *self = now;
  return SQLITE_OK;
}

void pq_views_free(pq_views *self) { pq_arena_free(&self->arena); }

/* ---- Statements */

/* Any statement that writes may fire any trigger: through a stored one, or a foreign key. */
static unsigned find_in_statement(const pq_views *views, sqlite3_stmt *statement) {
  const char *sql = sqlite3_sql(statement);
  unsigned reached = find_reached(views->first, sql);
  unsigned found = pq_keywords_in(sql) | reached;
  if (reached & PQ_HAS_OR && found & PQ_HAS_RIGHT_JOIN) found |= PQ_HAS_OR_BEFORE_RIGHT_JOIN;
  if (sqlite3_stmt_readonly(statement)) return found;
  for (const pq_view *view = views->first; view; view = view->next) {
    if (pq_token_is(pq_token_next(pq_token_first(view->sql)), "trigger")) found |= view->found;
  }
  return found;
}

unsigned pq_keywords_running(pq_views *views, sqlite3 *db) {
  if (views->are_hidden) return PQ_HAS_ANYTHING;
  unsigned found = 0;
  for (sqlite3_stmt *at = pq_statements_next(db, NULL); at; at = pq_statements_next(db, at)) {
    if (sqlite3_sql(at) != views->last_sql) views->last_found = find_in_statement(views, at);
    views->last_sql = sqlite3_sql(at);
    found |= views->last_found;
  }
  return found;
}
