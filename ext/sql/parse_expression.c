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
  COLLATION,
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
    {"->", CONCATENATION, PQ_SYNTAX_CALL},
    {"->>", CONCATENATION, PQ_SYNTAX_CALL},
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
  if (self->term_count++ == PQ_QUERY_MOST_TERMS) {
    pq_report_limit(&self->report, token->text, "terms", PQ_QUERY_MOST_TERMS);
  }
  if (!pq_report_is_clean(&self->report) ||
      !pq_report_allocation(&self->report, pq_grow((void *)&self->nodes, &self->node_capacity,
                                                   self->node_count + 1, sizeof(pq_syntax_node)))) {
    return NULL;
  }
  pq_syntax_node *node = &self->nodes[self->node_count++];
  *node = (pq_syntax_node){
      .token = *token, .count = count, .argument_count = count, .kind = (uint8_t)kind};
  return node;
}

static void add_subquery(pq_parser *self, pq_syntax_kind kind, const pq_token *token,
                         const pq_select *select) {
  pq_syntax_node *node = add(self, kind, token, kind == PQ_SYNTAX_IN_SELECT);
  if (node) node->select = select;
}

/* After the opening parenthesis. */
static void parse_subquery(pq_parser *self, pq_syntax_kind kind, const pq_token *token) {
  add_subquery(self, kind, token, pq_parse_select(self));
  pq_parser_expect(self, ")");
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

/* Gives the number of expressions, which is at least 1. */
static uint32_t parse_list(pq_parser *self) {
  uint32_t count = 0;
  do {
    parse_from_level(self, OR_LEVEL);
    count++;
  } while (pq_parser_take(self, ","));
  return count;
}

void pq_parse_direction(pq_parser *self, pq_order_item *item) {
  item->is_descending = !pq_parser_take(self, "ASC") && pq_parser_take(self, "DESC");
  if (!pq_parser_take(self, "NULLS")) return;
  bool is_first = pq_parser_take(self, "FIRST");
  if (!is_first) pq_parser_expect(self, "LAST");
  item->moves_nulls = is_first == item->is_descending;
}

/* An ORDER BY in a call or a window, if there is one. Only its expressions are kept. */
static void parse_inner_order(pq_parser *self, pq_expression_list *terms) {
  if (!pq_parser_take(self, "ORDER")) return;
  pq_parser_expect(self, "BY");
  do {
    pq_expression *term = pq_parser_append(self, &terms->items, &terms->count, sizeof *term);
    if (term) *term = pq_parse_expression(self);
    pq_parse_direction(self, &(pq_order_item){0});
  } while (pq_parser_take(self, ","));
}

/* The frame, which holds only constants, is passed over. */
void pq_parse_window(pq_parser *self, pq_expression_list *terms) {
  static const char *const clauses[] = {"PARTITION", "ROWS", "RANGE", "GROUPS", NULL};
  pq_parser_expect(self, "(");
  if (pq_token_may_name(self->token) && !pq_token_is_any(self->token, clauses))
    pq_parser_advance(self);
  if (pq_parser_take(self, "PARTITION")) {
    pq_parser_expect(self, "BY");
    pq_parse_expression_list(self, terms);
  }
  parse_inner_order(self, terms);
  for (int depth = 0; self->token.kind != PQ_TOKEN_END; pq_parser_advance(self)) {
    depth += pq_token_is(self->token, "(") - pq_token_is(self->token, ")");
    if (depth < 0) break;
    if (pq_token_starts_query(self->token))
      pq_report_refusal(&self->report, self->token.text, "a subquery in a window's frame");
  }
  pq_parser_expect(self, ")");
}

/* Make operands of expressions that have been parsed apart, and give their number. */
static uint32_t add_operands(pq_parser *self, const pq_expression_list *terms) {
  for (const pq_expression *term = terms->items; term && term < terms->items + terms->count;
       term++) {
    for (uint32_t i = 0; i < term->count; i++) {
      pq_syntax_node *node = add(self, PQ_SYNTAX_NULL, &term->nodes[i].token, 0);
      if (node) *node = term->nodes[i];
    }
  }
  return terms->count;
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

/* Likewise for OVER. */
static bool parse_over(pq_parser *self, pq_expression_list *terms) {
  pq_token next = pq_token_next(self->token);
  if (!(pq_token_is(next, "(") || pq_token_may_name(next)) || !pq_parser_take(self, "OVER"))
    return false;
  if (pq_token_is(next, "(")) {
    pq_parse_window(self, terms);
  } else {
    pq_parser_advance(self);
  }
  return true;
}

static void parse_call(pq_parser *self, const pq_token *name) {
  pq_syntax_node call = {.token = *name, .kind = PQ_SYNTAX_CALL};
  call.is_distinct = pq_parser_take(self, "DISTINCT");
  bool is_star = !call.is_distinct && !pq_parser_take(self, "ALL") && pq_parser_take(self, "*");
  if (!is_star && !pq_token_is(self->token, ")")) call.argument_count = parse_list(self);
  pq_expression_list order = {0}, window = {0};
  parse_inner_order(self, &order);
  pq_parser_expect(self, ")");
  call.count = call.argument_count + add_operands(self, &order);
  call.has_order = order.count > 0;
  call.has_filter = parse_filter(self);
  call.has_window = parse_over(self, &window);
  call.count += call.has_filter + add_operands(self, &window);
  pq_syntax_node *node = add(self, PQ_SYNTAX_CALL, name, 0);
  if (node) *node = call;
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
  if (!pq_token_may_name(type)) pq_report_expected(&self->report, type, "a type");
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
  pq_token token = *first;
  const char *qualifier = NULL, *schema = NULL;
  while (!schema && pq_parser_take(self, ".")) {
    schema = qualifier;
    qualifier = token.text;
    token = pq_parser_name(self);
  }
  pq_syntax_node *name = add(self, PQ_SYNTAX_NAME, &token, 0);
  if (!name) return;
  name->qualifier = qualifier;
  name->schema = schema;
}

/* The sign is part of a number, or the least integer could not be written. */
static void parse_negation(pq_parser *self, const pq_token *sign) {
  parse_from_level(self, UNARY);
  if (!pq_report_is_clean(&self->report)) return;
  pq_syntax_node *last = &self->nodes[self->node_count - 1];
  if (last->kind == PQ_SYNTAX_NUMBER && !last->is_negative) {
    last->is_negative = true;
  } else {
    add(self, PQ_SYNTAX_MINUS, sign, 1);
  }
}

static void parse_parentheses(pq_parser *self, const pq_token *token) {
  if (pq_token_starts_query(self->token)) {
    parse_subquery(self, PQ_SYNTAX_SUBQUERY, token);
    return;
  }
  uint32_t count = parse_list(self);
  if (count > 1) add(self, PQ_SYNTAX_ROW, token, count);
  pq_parser_expect(self, ")");
}

static void parse_operand(pq_parser *self) {
  static const char *const clocks[] = {"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", NULL};
  pq_token token = pq_parser_advance(self);
  if (token.kind == PQ_TOKEN_NUMBER) {
    if (!is_number(token)) pq_report_expected(&self->report, token, "a number");
    add(self, PQ_SYNTAX_NUMBER, &token, 0);
  } else if (token.kind == PQ_TOKEN_STRING && !pq_token_is(self->token, ".")) {
    add(self, PQ_SYNTAX_STRING, &token, 0);
  } else if (token.kind == PQ_TOKEN_BLOB) {
    if (!is_blob(token)) pq_report_expected(&self->report, token, "pairs of hex digits");
    add(self, PQ_SYNTAX_BLOB, &token, 0);
  } else if (token.kind == PQ_TOKEN_PARAMETER) {
    add(self, PQ_SYNTAX_PARAMETER, &token, 0);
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
    parse_parentheses(self, &token);
  } else if (pq_token_is(token, "EXISTS")) {
    pq_parser_expect(self, "(");
    parse_subquery(self, PQ_SYNTAX_EXISTS, &token);
  } else if (pq_token_is(token, "CASE")) {
    parse_case(self, &token);
  } else if (pq_token_is_any(token, clocks)) {
    add(self, PQ_SYNTAX_CALL, &token, 0);
  } else if (!pq_token_may_name(token)) {
    pq_report_expected(&self->report, token, "an expression");
  } else if (pq_parser_take(self, "(")) {
    parse_call(self, &token);
  } else {
    parse_name(self, &token);
  }
}

/* ---- Operators */

static bool has_call(const pq_parser *self, uint32_t first) {
  for (uint32_t i = first; i < self->node_count; i++) {
    uint8_t kind = self->nodes[i].kind;
    if (kind == PQ_SYNTAX_CALL || kind == PQ_SYNTAX_LIKE || kind == PQ_SYNTAX_GLOB) return true;
  }
  return false;
}

/* `first` is the left side's first syntax node. Gives whether a NOT must still follow. */
static bool parse_in(pq_parser *self, const pq_token *token, uint32_t first, bool is_negated) {
  const char *at = self->token.text;
  if (!pq_parser_take(self, "(")) {
    add_subquery(self, PQ_SYNTAX_IN_SELECT, token, pq_parse_bare_table(self));
    return is_negated;
  }
  if (pq_token_starts_query(self->token)) {
    parse_subquery(self, PQ_SYNTAX_IN_SELECT, token);
    return is_negated;
  }
  uint32_t count = pq_token_is(self->token, ")") ? 0 : parse_list(self);
  pq_parser_expect(self, ")");
  /* SQLite reads `a IN ((SELECT ...))` without the inner parentheses. */
  if (count == 1 && pq_report_is_clean(&self->report) &&
      self->nodes[self->node_count - 1].kind == PQ_SYNTAX_SUBQUERY) {
    pq_report_refusal(&self->report, at, "a subquery in two pairs of parentheses");
  }
  if (count > PQ_QUERY_MOST_ITEMS) {
    pq_report_limit(&self->report, at, "items in the list", PQ_QUERY_MOST_ITEMS);
  }
  pq_syntax_node *in = add(self, PQ_SYNTAX_IN, token, count + 1);
  if (!in || count > 0) return is_negated;
  in->is_negative = is_negated;
  in->has_call = has_call(self, first);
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
  } else if (pq_parser_take(self, "REGEXP") || pq_parser_take(self, "MATCH")) {
    parse_from_level(self, ORDERING);
    pq_syntax_node *call = add(self, PQ_SYNTAX_CALL, &token, 2);
    if (call) call->is_operator = true;
  } else {
    if (is_negated) pq_report_expected(&self->report, token, "BETWEEN, GLOB, IN, LIKE or NULL");
    return false;
  }
  if (is_negated) add(self, PQ_SYNTAX_NOT, &token, 1);
  return true;
}

/* False if no operator of this level or a higher one is next. */
static bool parse_operator(pq_parser *self, int level, uint32_t first) {
  pq_token token = self->token;
  for (const infix *known = infixes; known < infixes + PQ_COUNT(infixes); known++) {
    if (known->level < level || !pq_parser_take(self, known->spelling)) continue;
    parse_from_level(self, known->level + 1);
    add(self, known->kind, &token, 2);
    return true;
  }
  if (level <= COLLATION && pq_parser_take(self, "COLLATE")) {
    pq_token name = pq_parser_name(self);
    add(self, PQ_SYNTAX_COLLATE, &name, 1);
    return true;
  }
  return level <= EQUALITY && parse_test(self, first);
}

static void parse_from_level(pq_parser *self, int level) {
  if (!pq_parser_enter(self)) return;
  uint32_t first = self->node_count;
  const char *start = self->token.text;
  parse_operand(self);
  while (pq_report_is_clean(&self->report)) {
    self->nodes[self->node_count - 1].text = pq_parser_extent(self, start);
    if (!parse_operator(self, level, first)) break;
  }
  self->depth--;
}

pq_expression pq_parse_expression(pq_parser *self) {
  uint32_t first = self->node_count;
  const char *start = self->token.text;
  parse_from_level(self, OR_LEVEL);
  uint32_t count = self->node_count - first;
  self->node_count = first;
  pq_syntax_node *nodes = pq_parser_allocate(self, count * sizeof *nodes);
  if (!nodes) return (pq_expression){0};
  memcpy(nodes, self->nodes + first, count * sizeof *nodes);
  return (pq_expression){nodes, count, pq_parser_extent(self, start)};
}

void pq_parse_expression_list(pq_parser *self, pq_expression_list *list) {
  do {
    pq_expression *item = pq_parser_append(self, &list->items, &list->count, sizeof *item);
    if (item) *item = pq_parse_expression(self);
  } while (pq_parser_take(self, ","));
}
