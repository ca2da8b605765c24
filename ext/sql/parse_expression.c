/* Expressions, by precedence climbing, with SQLite's levels. */
#include <string.h>

#include "base/memory.h"
#include "sql/parser.h"
#include "sql/query_limits.h"

enum {
  OR_LEVEL = 1,
  AND_LEVEL,
  NOT_LEVEL,
  EQUALITY,
  ORDERING,
  BITS,
  SUM,
  PRODUCT,
  CONCATENATION,
  UNARY
};

typedef struct infix {
  const char *spelling;
  int level;
  pq_syntax_kind kind;
} infix;

static const infix infixes[] = {
    {"OR", OR_LEVEL, PQ_SYNTAX_OR},
    {"AND", AND_LEVEL, PQ_SYNTAX_AND},
    {"=", EQUALITY, PQ_SYNTAX_EQUAL},
    {"==", EQUALITY, PQ_SYNTAX_EQUAL},
    {"!=", EQUALITY, PQ_SYNTAX_NOT_EQUAL},
    {"<>", EQUALITY, PQ_SYNTAX_NOT_EQUAL},
    {"<", ORDERING, PQ_SYNTAX_LESS},
    {"<=", ORDERING, PQ_SYNTAX_LESS_EQUAL},
    {">", ORDERING, PQ_SYNTAX_GREATER},
    {">=", ORDERING, PQ_SYNTAX_GREATER_EQUAL},
    {"&", BITS, PQ_SYNTAX_BIT_AND},
    {"|", BITS, PQ_SYNTAX_BIT_OR},
    {"<<", BITS, PQ_SYNTAX_SHIFT_LEFT},
    {">>", BITS, PQ_SYNTAX_SHIFT_RIGHT},
    {"||", CONCATENATION, PQ_SYNTAX_CONCATENATE},
    {"+", SUM, PQ_SYNTAX_ADD},
    {"-", SUM, PQ_SYNTAX_SUBTRACT},
    {"*", PRODUCT, PQ_SYNTAX_MULTIPLY},
    {"/", PRODUCT, PQ_SYNTAX_DIVIDE},
    {"%", PRODUCT, PQ_SYNTAX_REMAINDER},
};

static void parse_from_level(pq_parser *self, int level);

/* Gives the new syntax node, or NULL after a failure. */
static pq_syntax_node *add(pq_parser *self, pq_syntax_kind kind, const pq_token *token,
                           uint32_t count) {
  pq_syntax *syntax = self->syntax;
  if (syntax->node_count == PQ_QUERY_MOST_TERMS) {
    pq_report_limit(&self->report, token->text, "terms", PQ_QUERY_MOST_TERMS);
  }
  if (!pq_report_is_clean(&self->report) ||
      !pq_report_allocation(&self->report,
                            pq_grow((void *)&syntax->nodes, &self->node_capacity,
                                    syntax->node_count + 1, sizeof(pq_syntax_node)))) {
    return NULL;
  }
  pq_syntax_node *node = &syntax->nodes[syntax->node_count++];
  *node = (pq_syntax_node){.token = *token, .count = count, .kind = (uint8_t)kind};
  return node;
}

/* ---- Operands */

static const char digits[] = "0123456789";
static const char hex_digits[] = "0123456789abcdefABCDEF";

static bool is_number(pq_token token) {
  const char *at = token.text;
  if (token.size > 2 && at[0] == '0' && (at[1] | 0x20) == 'x') {
    return strspn(at + 2, hex_digits) == token.size - 2;
  }
  at += strspn(at, digits);
  if (*at == '.') at += 1 + strspn(at + 1, digits);
  if ((*at | 0x20) == 'e') {
    at += at[1] == '+' || at[1] == '-' ? 2 : 1;
    if (strspn(at, digits) == 0) return false;
    at += strspn(at, digits);
  }
  return at == token.text + token.size;
}

static bool is_blob(pq_token token) {
  return token.size % 2 == 1 && strspn(token.text + 2, hex_digits) == token.size - 3;
}

static uint32_t parse_list(pq_parser *self) {
  uint32_t count = 0;
  if (pq_parser_take(self, ")")) return 0;
  do {
    parse_from_level(self, OR_LEVEL);
    count++;
  } while (pq_parser_take(self, ","));
  if (pq_token_is(self->token, "ORDER")) {
    pq_report_refusal(&self->report, self->token.text, "ORDER BY");
  }
  pq_parser_expect(self, ")");
  return count;
}

/* Gives whether there was a FILTER clause. Without a parenthesis after it, the word is an alias. */
static bool parse_filter(pq_parser *self) {
  if (!pq_token_is(pq_token_next(self->token), "(") || !pq_parser_take(self, "FILTER"))
    return false;
  pq_parser_expect(self, "(");
  pq_parser_expect(self, "WHERE");
  parse_from_level(self, OR_LEVEL);
  pq_parser_expect(self, ")");
  return true;
}

/* OVER may also be an alias. */
static void refuse_window(pq_parser *self, const pq_token *name) {
  pq_token next = pq_token_next(self->token);
  if (pq_token_is(self->token, "OVER") && (pq_token_is(next, "(") || pq_token_is_name(next))) {
    pq_report_refusal(&self->report, name->text, "a window function");
  }
}

static void parse_call(pq_parser *self, const pq_token *name) {
  bool is_distinct = pq_parser_take(self, "DISTINCT");
  uint32_t count = 0;
  if (!is_distinct && !pq_parser_take(self, "ALL") && pq_parser_take(self, "*")) {
    pq_parser_expect(self, ")");
  } else {
    count = parse_list(self);
  }
  bool has_filter = parse_filter(self);
  refuse_window(self, name);
  pq_syntax_node *call = add(self, PQ_SYNTAX_CALL, name, count + has_filter);
  if (!call) return;
  call->is_distinct = is_distinct;
  call->has_filter = has_filter;
}

static void parse_case(pq_parser *self, const pq_token *token) {
  uint32_t count = 1;
  if (!pq_token_is(self->token, "WHEN")) {
    parse_from_level(self, OR_LEVEL);
    count++;
  }
  pq_parser_expect(self, "WHEN");
  do {
    parse_from_level(self, OR_LEVEL);
    pq_parser_expect(self, "THEN");
    parse_from_level(self, OR_LEVEL);
    count += 2;
  } while (pq_parser_take(self, "WHEN"));
  if (pq_parser_take(self, "ELSE")) {
    parse_from_level(self, OR_LEVEL);
  } else {
    add(self, PQ_SYNTAX_NULL, token, 0);
  }
  pq_parser_expect(self, "END");
  add(self, PQ_SYNTAX_CASE, token, count);
}

/* The size of a type, as in DECIMAL(10, 2), means nothing to SQLite. */
static void pass_type_size(pq_parser *self) {
  if (!pq_parser_take(self, "+")) pq_parser_take(self, "-");
  pq_token size = pq_parser_advance(self);
  if (size.kind != PQ_TOKEN_NUMBER || !is_number(size))
    pq_report_expected(&self->report, size, "a number");
}

/* A type is one quoted name, or one or more words. */
static void parse_cast(pq_parser *self) {
  parse_from_level(self, OR_LEVEL);
  pq_parser_expect(self, "AS");
  pq_token type = pq_parser_advance(self);
  if (!pq_token_is_name(type) && type.kind != PQ_TOKEN_STRING)
    pq_report_expected(&self->report, type, "a type");
  while (type.kind == PQ_TOKEN_WORD && self->token.kind == PQ_TOKEN_WORD &&
         pq_token_is_name(self->token)) {
    pq_token word = pq_parser_advance(self);
    type.size = (size_t)(word.text + word.size - type.text);
  }
  if (pq_parser_take(self, "(")) {
    pass_type_size(self);
    if (pq_parser_take(self, ",")) pass_type_size(self);
    pq_parser_expect(self, ")");
  }
  pq_parser_expect(self, ")");
  add(self, PQ_SYNTAX_CAST, &type, 1);
}

static void parse_name(pq_parser *self, const pq_token *first) {
  if (!pq_parser_take(self, ".")) {
    add(self, PQ_SYNTAX_NAME, first, 0);
    return;
  }
  if (!pq_token_is_name(self->token)) pq_report_expected(&self->report, self->token, "a name");
  pq_syntax_node *name = add(self, PQ_SYNTAX_NAME, &self->token, 0);
  if (name) name->qualifier = first->text;
  pq_parser_advance(self);
}

/* The sign is part of a number, or the least integer could not be written. */
static void parse_negation(pq_parser *self, const pq_token *sign) {
  parse_from_level(self, UNARY);
  if (!pq_report_is_clean(&self->report)) return;
  pq_syntax_node *last = &self->syntax->nodes[self->syntax->node_count - 1];
  if (last->kind == PQ_SYNTAX_NUMBER && !last->is_negative) {
    last->is_negative = true;
  } else {
    add(self, PQ_SYNTAX_MINUS, sign, 1);
  }
}

/* Report what is wrong with an operand that starts with this token, which has been passed. */
static void check_operand(pq_parser *self, const pq_token *token) {
  static const char *const words[] = {"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", NULL};
  pq_report *report = &self->report;
  const char *word = pq_token_among(*token, words);
  if (token->kind == PQ_TOKEN_PARAMETER) word = "a parameter";
  if (pq_token_is(*token, "EXISTS") ||
      (pq_token_is(*token, "(") && pq_token_starts_query(self->token))) {
    word = "a subquery";
  }
  if (word) pq_report_refusal(report, token->text, "%s", word);
  if (token->kind == PQ_TOKEN_NUMBER && !is_number(*token)) {
    pq_report_expected(report, *token, "a number");
  }
  if (token->kind == PQ_TOKEN_BLOB && !is_blob(*token)) {
    pq_report_expected(report, *token, "pairs of hex digits");
  }
}

static void parse_operand(pq_parser *self) {
  pq_token token = pq_parser_advance(self);
  check_operand(self, &token);
  if (token.kind == PQ_TOKEN_NUMBER) {
    add(self, PQ_SYNTAX_NUMBER, &token, 0);
  } else if (token.kind == PQ_TOKEN_STRING) {
    add(self, PQ_SYNTAX_STRING, &token, 0);
  } else if (token.kind == PQ_TOKEN_BLOB) {
    add(self, PQ_SYNTAX_BLOB, &token, 0);
  } else if (pq_token_is(token, "NULL")) {
    add(self, PQ_SYNTAX_NULL, &token, 0);
  } else if (pq_token_is(token, "-")) {
    parse_negation(self, &token);
  } else if (pq_token_is(token, "+") || pq_token_is(token, "~")) {
    parse_from_level(self, UNARY);
    add(self, *token.text == '+' ? PQ_SYNTAX_PLUS : PQ_SYNTAX_BIT_NOT, &token, 1);
  } else if (pq_token_is(token, "CAST") && pq_parser_take(self, "(")) {
    parse_cast(self);
  } else if (pq_token_is(token, "NOT")) {
    parse_from_level(self, NOT_LEVEL);
    add(self, PQ_SYNTAX_NOT, &token, 1);
  } else if (pq_token_is(token, "(")) {
    parse_from_level(self, OR_LEVEL);
    if (pq_token_is(self->token, ",")) pq_report_refusal(&self->report, token.text, "a row value");
    pq_parser_expect(self, ")");
  } else if (pq_token_is(token, "CASE")) {
    parse_case(self, &token);
  } else if (!pq_token_is_name(token)) {
    pq_report_expected(&self->report, token, "an expression");
  } else if (pq_parser_take(self, "(")) {
    parse_call(self, &token);
  } else {
    parse_name(self, &token);
  }
}

/* ---- Operators */

static bool has_call(const pq_syntax *syntax, uint32_t first) {
  for (uint32_t i = first; i < syntax->node_count; i++) {
    uint8_t kind = syntax->nodes[i].kind;
    if (kind == PQ_SYNTAX_CALL || kind == PQ_SYNTAX_LIKE || kind == PQ_SYNTAX_GLOB) return true;
  }
  return false;
}

/* `first` is the left side's first syntax node. Gives whether a NOT must still follow. */
static bool parse_in(pq_parser *self, const pq_token *token, uint32_t first, bool is_negated) {
  const char *at = self->token.text;
  if (pq_token_is_name(self->token)) pq_report_refusal(&self->report, at, "a subquery");
  pq_parser_expect(self, "(");
  if (pq_token_starts_query(self->token)) pq_report_refusal(&self->report, at, "a subquery");
  uint32_t count = parse_list(self);
  if (count > PQ_QUERY_MOST_ITEMS) {
    pq_report_limit(&self->report, at, "items in the list", PQ_QUERY_MOST_ITEMS);
  }
  pq_syntax_node *in = add(self, PQ_SYNTAX_IN, token, count + 1);
  if (!in || count > 0) return is_negated;
  in->is_negative = is_negated;
  in->has_call = has_call(self->syntax, first);
  return false;
}

/* The operators that are words, all at the level of equality. False if none is next. */
static bool parse_test(pq_parser *self, uint32_t first) {
  bool is_negated = pq_parser_take(self, "NOT");
  pq_token token = self->token;
  if (pq_parser_take(self, is_negated ? "NULL" : "ISNULL") ||
      (!is_negated && pq_parser_take(self, "NOTNULL"))) {
    is_negated = !pq_token_is(token, "ISNULL");
    add(self, PQ_SYNTAX_NULL, &token, 0);
    add(self, PQ_SYNTAX_IS, &token, 2);
  } else if (!is_negated && pq_parser_take(self, "IS")) {
    is_negated = pq_parser_take(self, "NOT");
    if (pq_parser_take(self, "DISTINCT")) {
      pq_parser_expect(self, "FROM");
      is_negated = !is_negated;
    }
    parse_from_level(self, ORDERING);
    add(self, PQ_SYNTAX_IS, &token, 2);
  } else if (pq_parser_take(self, "BETWEEN")) {
    parse_from_level(self, NOT_LEVEL);
    pq_parser_expect(self, "AND");
    parse_from_level(self, ORDERING);
    add(self, PQ_SYNTAX_BETWEEN, &token, 3);
  } else if (pq_parser_take(self, "IN")) {
    is_negated = parse_in(self, &token, first, is_negated);
  } else if (pq_parser_take(self, "LIKE")) {
    parse_from_level(self, ORDERING);
    bool has_escape = pq_parser_take(self, "ESCAPE");
    if (has_escape) parse_from_level(self, ORDERING);
    add(self, PQ_SYNTAX_LIKE, &token, has_escape ? 3 : 2);
  } else if (pq_parser_take(self, "GLOB")) {
    parse_from_level(self, ORDERING);
    add(self, PQ_SYNTAX_GLOB, &token, 2);
  } else {
    if (pq_parser_take(self, "REGEXP")) pq_report_refusal(&self->report, token.text, "REGEXP");
    if (pq_parser_take(self, "MATCH")) pq_report_refusal(&self->report, token.text, "MATCH");
    if (is_negated) pq_report_expected(&self->report, token, "BETWEEN, GLOB, IN, LIKE or NULL");
    return false;
  }
  if (is_negated) add(self, PQ_SYNTAX_NOT, &token, 1);
  return true;
}

/* False if no operator of this level or a higher one is next. */
static bool parse_operator(pq_parser *self, int level, uint32_t first) {
  static const char *const refused[] = {"->", "->>", NULL};
  pq_token token = self->token;
  for (const infix *known = infixes; known < infixes + PQ_COUNT(infixes); known++) {
    if (known->level < level || !pq_parser_take(self, known->spelling)) continue;
    parse_from_level(self, known->level + 1);
    add(self, known->kind, &token, 2);
    return true;
  }
  const char *symbol = pq_token_among(token, refused);
  if (symbol) pq_report_refusal(&self->report, token.text, "the operator %s", symbol);
  if (pq_token_is(token, "COLLATE")) pq_report_refusal(&self->report, token.text, "COLLATE");
  return level <= EQUALITY && parse_test(self, first);
}

static void parse_from_level(pq_parser *self, int level) {
  if (self->depth > PQ_QUERY_MOST_DEPTH) {
    pq_report_limit(&self->report, self->token.text, "levels of nesting", PQ_QUERY_MOST_DEPTH);
  }
  if (!pq_report_is_clean(&self->report)) return;
  self->depth++;
  uint32_t first = self->syntax->node_count;
  parse_operand(self);
  while (parse_operator(self, level, first)) continue;
  self->depth--;
}

pq_expression pq_parse_expression(pq_parser *self) {
  pq_expression expression = {.first = self->syntax->node_count, .start = self->token.text};
  parse_from_level(self, OR_LEVEL);
  expression.count = self->syntax->node_count - expression.first;
  return expression;
}
