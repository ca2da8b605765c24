/* The clauses of a SELECT. */
#include "base/memory.h"
#include "sql/parser.h"
#include "sql/query_limits.h"

static const char *const join_words[] = {"JOIN",    "CROSS", "FULL",  "INNER", "LEFT",
                                         "NATURAL", "OUTER", "RIGHT", NULL};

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

const char *pq_token_among(pq_token token, const char *const *words) {
  while (*words && !pq_token_is(token, *words)) words++;
  return *words;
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
         (token.kind == PQ_TOKEN_WORD && !pq_token_among(token, reserved));
}

bool pq_token_starts_query(pq_token token) {
  return pq_token_is(token, "SELECT") || pq_token_is(token, "WITH") || pq_token_is(token, "VALUES");
}

/* WINDOW is a keyword only in `WINDOW name AS`. */
static bool starts_window(pq_token token) {
  return pq_token_is(token, "WINDOW") && pq_token_is(pq_token_next(pq_token_next(token)), "AS");
}

static pq_token parse_alias(pq_parser *self) {
  bool is_announced = pq_parser_take(self, "AS");
  pq_token token = self->token;
  bool is_name = token.kind == PQ_TOKEN_STRING || pq_token_is_name(token);
  if (is_name && (is_announced || !(pq_token_among(token, join_words) || starts_window(token)))) {
    return pq_parser_advance(self);
  }
  if (is_announced) pq_report_expected(&self->report, token, "a name");
  return (pq_token){.kind = PQ_TOKEN_END};
}

static pq_select_item parse_item(pq_parser *self) {
  pq_select_item item = {.expression.start = self->token.text};
  pq_token second = pq_token_next(self->token);
  if (pq_token_is_name(self->token) && pq_token_is(second, ".") &&
      pq_token_is(pq_token_next(second), "*")) {
    item.name = pq_parser_advance(self);
    pq_parser_advance(self);
  }
  if (pq_parser_take(self, "*")) return item;
  item.expression = pq_parse_expression(self);
  item.end = self->token.text;
  item.name = parse_alias(self);
  return item;
}

/* Make room for one more in a list of `count`. */
static bool extend(pq_parser *self, void *items, size_t *capacity, uint32_t count, size_t item_size,
                   const char *things) {
  if (count == PQ_QUERY_MOST_COLUMNS) {
    pq_report_limit(&self->report, self->token.text, things, PQ_QUERY_MOST_COLUMNS);
    return false;
  }
  return pq_report_allocation(&self->report, pq_grow(items, capacity, count + 1, item_size));
}

static void parse_select_list(pq_parser *self) {
  pq_syntax *syntax = self->syntax;
  const char *at = self->token.text;
  if (pq_parser_take(self, "WITH")) pq_report_refusal(&self->report, at, "WITH");
  pq_parser_expect(self, "SELECT");
  syntax->is_distinct = pq_parser_take(self, "DISTINCT");
  if (!syntax->is_distinct) pq_parser_take(self, "ALL");
  size_t capacity = 0;
  while (extend(self, (void *)&syntax->items, &capacity, syntax->item_count, sizeof *syntax->items,
                "result columns")) {
    syntax->items[syntax->item_count++] = parse_item(self);
    if (!pq_parser_take(self, ",")) break;
  }
}

static void parse_from(pq_parser *self) {
  pq_parser_expect(self, "FROM");
  pq_token path = pq_parser_advance(self);
  if (pq_token_is(path, "(") && pq_token_starts_query(self->token)) {
    pq_report_refusal(&self->report, path.text, "a subquery");
  }
  if (path.kind != PQ_TOKEN_STRING) {
    pq_report_expected(&self->report, path, "a path in single quotes");
  }
  self->syntax->path = path;
  self->syntax->alias = parse_alias(self);
  if (pq_token_is(self->token, ",") || pq_token_among(self->token, join_words)) {
    pq_report_refusal(&self->report, self->token.text, "a join");
  }
}

static void parse_keys(pq_parser *self) {
  pq_syntax *syntax = self->syntax;
  size_t capacity = 0;
  pq_parser_expect(self, "BY");
  while (extend(self, (void *)&syntax->keys, &capacity, syntax->key_count, sizeof *syntax->keys,
                "GROUP BY terms")) {
    syntax->keys[syntax->key_count++] = pq_parse_expression(self);
    if (!pq_parser_take(self, ",")) break;
  }
}

static pq_order_item parse_order_item(pq_parser *self) {
  pq_order_item item = {.expression = pq_parse_expression(self)};
  item.is_descending = !pq_parser_take(self, "ASC") && pq_parser_take(self, "DESC");
  if (!pq_parser_take(self, "NULLS")) return item;
  bool is_first = pq_parser_take(self, "FIRST");
  if (!is_first && !pq_parser_take(self, "LAST")) {
    pq_report_expected(&self->report, self->token, "FIRST or LAST");
  }
  item.moves_nulls = is_first == item.is_descending;
  return item;
}

static void parse_order(pq_parser *self) {
  pq_syntax *syntax = self->syntax;
  size_t capacity = 0;
  pq_parser_expect(self, "BY");
  while (extend(self, (void *)&syntax->order, &capacity, syntax->order_count, sizeof *syntax->order,
                "ORDER BY terms")) {
    syntax->order[syntax->order_count++] = parse_order_item(self);
    if (!pq_parser_take(self, ",")) break;
  }
}

/* In `LIMIT m, n` the offset comes first. */
static void parse_limit(pq_parser *self) {
  pq_syntax *syntax = self->syntax;
  syntax->limit = pq_parse_expression(self);
  if (pq_parser_take(self, "OFFSET")) {
    syntax->offset = pq_parse_expression(self);
  } else if (pq_parser_take(self, ",")) {
    syntax->offset = syntax->limit;
    syntax->limit = pq_parse_expression(self);
  }
}

static void parse_end(pq_parser *self) {
  static const char *const clauses[] = {"WINDOW", "UNION", "INTERSECT", "EXCEPT", NULL};
  const char *clause = pq_token_among(self->token, clauses);
  if (clause) pq_report_refusal(&self->report, self->token.text, "%s", clause);
  pq_parser_take(self, ";");
  if (self->token.kind != PQ_TOKEN_END) {
    pq_report_expected(&self->report, self->token, "the end of the query");
  }
}

pq_status pq_syntax_parse(const char *text, pq_syntax *out, pq_error *error) {
  *out = (pq_syntax){.text = text};
  pq_parser self = {
      .syntax = out, .report = {.text = text, .error = error}, .token = pq_token_first(text)};
  parse_select_list(&self);
  parse_from(&self);
  if (pq_parser_take(&self, "WHERE")) out->where = pq_parse_expression(&self);
  if (pq_parser_take(&self, "GROUP")) parse_keys(&self);
  if (pq_parser_take(&self, "HAVING")) out->having = pq_parse_expression(&self);
  if (pq_parser_take(&self, "ORDER")) parse_order(&self);
  if (pq_parser_take(&self, "LIMIT")) parse_limit(&self);
  parse_end(&self);
  return self.report.status;
}

void pq_syntax_free(pq_syntax *syntax) {
  pq_free(syntax->nodes);
  pq_free(syntax->items);
  pq_free(syntax->keys);
  pq_free(syntax->order);
  *syntax = (pq_syntax){0};
}
