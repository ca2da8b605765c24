#include "sql/parser.h"

#include <string.h>

#include "base/memory.h"
#include "sql/query_limits.h"

bool pq_parser_take(pq_parser *self, const char *spelling) {
  if (!pq_report_is_clean(&self->report) || !pq_token_is(self->token, spelling)) return false;
  pq_parser_advance(self);
  return true;
}

void pq_parser_expect(pq_parser *self, const char *spelling) {
  if (pq_parser_take(self, spelling)) return;
  const char quoted[] = {'"', spelling[0], '"', '\0'};
  pq_report_expected(&self->report, self->token, spelling[1] ? spelling : quoted);
}

pq_token pq_parser_name(pq_parser *self) {
  if (!pq_token_may_name(self->token)) pq_report_expected(&self->report, self->token, "a name");
  return pq_parser_advance(self);
}

bool pq_parser_enter(pq_parser *self) {
  if (self->depth > PQ_QUERY_MOST_DEPTH)
    pq_report_limit(&self->report, self->token.text, "levels of nesting", PQ_QUERY_MOST_DEPTH);
  self->depth += pq_report_is_clean(&self->report);
  return pq_report_is_clean(&self->report);
}

void *pq_parser_allocate(pq_parser *self, size_t size) {
  if (!pq_report_is_clean(&self->report)) return NULL;
  void *memory = pq_arena_alloc(self->arena, size, 1);
  return pq_report_allocation(&self->report, memory != NULL) ? memset(memory, 0, size) : NULL;
}

void *pq_parser_append(pq_parser *self, void *items, uint32_t *count, size_t item_size) {
  if (!pq_report_is_clean(&self->report)) return NULL;
  void *item = pq_arena_append(self->arena, items, count, item_size);
  pq_report_allocation(&self->report, item != NULL);
  return item;
}

bool pq_token_is_name(pq_token token) {
  /* clang-format off */
  static const char *const reserved[] = {
      "ADD", "ALL", "ALTER", "AND", "AS", "AUTOINCREMENT", "BETWEEN", "CASE", "CHECK", "COLLATE",
      "COMMIT", "CONSTRAINT", "CREATE", "DEFAULT", "DEFERRABLE", "DELETE", "DISTINCT", "DROP",
      "ELSE", "ESCAPE", "EXCEPT", "EXISTS", "FOREIGN", "FROM", "GROUP", "HAVING", "IN", "INDEX",
      "INSERT", "INTERSECT", "INTO", "IS", "ISNULL", "JOIN", "LIMIT", "NOT", "NOTHING", "NOTNULL",
      "NULL", "ON", "OR", "ORDER", "PRIMARY", "REFERENCES", "RETURNING", "SELECT", "SET", "TABLE",
      "THEN", "TO", "TRANSACTION", "UNION", "UNIQUE", "UPDATE", "USING", "VALUES", "WHEN", "WHERE",
      NULL};
  /* clang-format on */
  return token.kind == PQ_TOKEN_NAME ||
         (token.kind == PQ_TOKEN_WORD && !pq_token_is_any(token, reserved));
}

bool pq_token_starts_query(pq_token token) {
  return pq_token_is(token, "SELECT") || pq_token_is(token, "WITH") || pq_token_is(token, "VALUES");
}

pq_status pq_syntax_parse(const char *text, pq_syntax *out, pq_error *error) {
  *out = (pq_syntax){0};
  pq_parser self = {.arena = &out->arena,
                    .report = {.text = text, .error = error},
                    .token = pq_token_first(text),
                    .end = text,
                    .depth = -1}; /* the statement itself is no level */
  out->select = pq_parse_select(&self);
  while (pq_parser_take(&self, ";")) continue;
  if (self.token.kind != PQ_TOKEN_END)
    pq_report_expected(&self.report, self.token, "the end of the query");
  pq_free(self.nodes);
  return self.report.status;
}

void pq_syntax_free(pq_syntax *syntax) {
  pq_arena_free(&syntax->arena);
  syntax->select = NULL;
}
