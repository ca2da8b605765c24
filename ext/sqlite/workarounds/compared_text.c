#include "sqlite/workarounds/compared_text.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"
#include "value/convert.h"

enum { MARGIN = 8 }; /* empty words at each end, so that a word's neighbours can always be read */

typedef enum clause { CLAUSE_OTHER, CLAUSE_RESULTS, CLAUSE_FROM, CLAUSE_SET } clause;

/* A token, and what is known of its place. */
typedef struct word {
  pq_token token;
  struct word *open; /* the parenthesis that it is within; outside all, the word before the text */
  struct word *select; /* the SELECT, UPDATE or DELETE that it is part of; else as `open` */
  clause clause;
  struct word *earlier_name; /* if it names a table with the column: the last word that did */

  /* Of a SELECT: its FROM has the column; its results have. Of a parenthesis: likewise. */
  bool has_column, gives_column;
} word;

typedef struct text {
  const pq_compared_column *column;
  word *words, *end;
  word *last_name; /* of the tables, aliases and common tables that have the column */
} text;

static bool is(const word *at, const char *spelling) { return pq_token_is(at->token, spelling); }

/* ---- Whose column a name is */

static bool is_known_name(const text *self, const word *at) {
  for (const word *name = self->last_name; name; name = name->earlier_name) {
    if (pq_token_names_same(name->token, at->token)) return true;
  }
  return false;
}

static void add_name(text *self, word *at) {
  bool is_name = at->token.kind == PQ_TOKEN_WORD || pq_token_is_quoted(at->token);
  if (!is_name || is_known_name(self, at)) return;
  at->earlier_name = self->last_name;
  self->last_name = at;
}

/* `last` ends an item of a FROM clause that has the column. The next word may be its alias. */
static void add_table(text *self, word *last) {
  last->select->has_column = true;
  if (last->select < last->open) last->open->gives_column = true; /* a call, or a nested join */
  if (last[1].token.kind != PQ_TOKEN_SYMBOL) add_name(self, last + 1 + is(last + 1, "as"));
}

static bool names_table(const text *self, const word *at) {
  static const char *const before[] = {"from", "join", ",", "(", ".", NULL};
  if (at->clause != CLAUSE_FROM || !pq_token_is_any(at[-1].token, before) || is(at + 1, "."))
    return false;
  bool has_schema = is(at - 1, ".");
  pq_token schema = has_schema ? at[-2].token : (pq_token){.kind = PQ_TOKEN_END};
  return self->column->is_table(self->column->context, schema, at->token) ||
         (!has_schema && is_known_name(self, at));
}

static bool is_result(const text *self, const word *at) {
  static const char *const before[] = {"select", "distinct", "all", ",", ".", NULL};
  return at->clause == CLAUSE_RESULTS && at->select > at->open &&
         pq_token_is_any(at[-1].token, before) && (is(at + 1, ",") || is(at + 1, "from")) &&
         (is(at, "*") || pq_token_names(at->token, self->column->name));
}

static void close_parenthesis(text *self, word *at) {
  word *open = at->open;
  at->open = open->open;
  at->select = open->select;
  at->clause = open->clause;
  if (!open->gives_column) return;
  word *as = open - 1;
  while (is(as, "materialized") || is(as, "not")) as--;
  if (is(as, "as")) {
    add_name(self, as - 1);
  } else if (at->clause == CLAUSE_FROM) {
    add_table(self, at);
  }
}

static void place(text *self, word *at) {
  static const char *const starts[] = {"select", "update", "delete", NULL};
  static const char *const ends[] = {"where",  "group",     "having",    "order", "limit", "union",
                                     "except", "intersect", "returning", ";",     NULL};
  at->open = is(at - 1, "(") ? at - 1 : at[-1].open;
  at->select = at[-1].select;
  at->clause = at[-1].clause;
  if (pq_token_is_any(at->token, starts)) {
    at->select = at;
    at->clause = is(at, "select") ? CLAUSE_RESULTS : CLAUSE_OTHER;
  } else if (is(at, "from") && !is(at - 1, "distinct")) {
    at->clause = CLAUSE_FROM;
  } else if (is(at, "set") || pq_token_is_any(at->token, ends)) {
    at->clause = is(at, "set") ? CLAUSE_SET : CLAUSE_OTHER;
  } else if (is(at, ")") && is(at->open, "(")) {
    close_parenthesis(self, at);
  } else if (is_result(self, at)) {
    at->select->gives_column = true;
  } else if (names_table(self, at)) {
    add_name(self, at);
    add_table(self, at);
  }
  const word *select = at->select;
  if (select->has_column && select->gives_column) select->open->gives_column = true;
}

/* A qualifier may be that of an outer SELECT, unless the name's own has such a table. */
static bool is_the_column(const text *self, const word *at) {
  if (!is(at - 1, ".")) return at->select->has_column;
  if (!is_known_name(self, at - 2)) return false;
  for (const word *other = at->select; !at->select->has_column && other < self->end; other++) {
    if (other->select == at->select && other->clause == CLAUSE_FROM && !is(other + 1, ".") &&
        pq_token_names_same(other->token, at[-2].token)) {
      return false;
    }
  }
  return true;
}

/* ---- What it is compared with */

/* Whether this word makes its neighbour part of a larger operand. */
static bool binds_tighter(const word *at) {
  static const char *const operators[] = {"||", "->", "->>", "*",  "/", "%",       "+", "-",
                                          "&",  "|",  "<<",  ">>", "~", "collate", ".", NULL};
  return pq_token_is_any(at->token, operators);
}

/* Whether a minus here is a sign, and a parenthesis no call's. */
static bool starts_operand(const word *at) {
  static const char *const before[] = {"(",    ",",    "select", "where", "on",  "having",
                                       "case", "when", "and",    "or",    "not", NULL};
  return pq_token_is_any(at[-1].token, before);
}

/* SQLite reads "true" as a string too, where no column has that name. */
static bool is_string(pq_token token) {
  return token.kind == PQ_TOKEN_STRING ||
         (token.kind == PQ_TOKEN_NAME &&
          (pq_token_names(token, "true") || pq_token_names(token, "false")));
}

/* Whether SQLite reads this number as an INTEGER. */
static bool is_integer(pq_token number, bool is_negative) {
  errno = 0;
  char *end = NULL;
  unsigned long long magnitude = strtoull(number.text, &end, 10);
  return end == number.text + number.size && errno == 0 &&
         magnitude <= (uint64_t)INT64_MAX + is_negative;
}

/* Check the comparison with the operand that starts at `at`, if that is a literal alone. */
static pq_status check_literal(const text *self, pq_relation relation, const word *at,
                               pq_error *error) {
  bool is_negative = is(at, "-");
  at += is_negative || is(at, "+");
  if (binds_tighter(at + 1)) return PQ_OK;
  pq_comparison comparison = {.relation = relation, .is_typed = true};
  pq_parsed_number written;
  const uint8_t *bytes = (const uint8_t *)at->token.text;
  if (is_string(at->token) && !is_negative) {
    comparison.value =
        (pq_literal){.type = PQ_VALUE_TEXT, .bytes = bytes + 1, .size = at->token.size - 2};
  } else if (at->token.kind == PQ_TOKEN_NUMBER &&
             pq_parse_number(bytes, (uint32_t)at->token.size, &written) &&
             !is_integer(at->token, is_negative)) {
    written.is_negative = is_negative;
    comparison.value = (pq_literal){.type = PQ_VALUE_REAL, .real = pq_number_to_real(&written)};
    comparison.written = &written;
  } else {
    return PQ_OK;
  }
  return self->column->check(self->column->context, &comparison, error);
}

/* How many words the operator of comparison at `at` has; 0 if there is none. */
static int read_operator(const word *at, pq_relation *out) {
  static const char *const equals[] = {"=", "==", "!=", "<>", NULL};
  *out = is(at, "<") || is(at, ">=")   ? PQ_RELATION_LESS
         : is(at, ">") || is(at, "<=") ? PQ_RELATION_GREATER
                                       : PQ_RELATION_EQUAL;
  if (!is(at, "is")) return *out != PQ_RELATION_EQUAL || pq_token_is_any(at->token, equals);
  int count = 1 + is(at + 1, "not");
  return is(at + count, "distinct") ? count + 2 : count;
}

/* `first` is the column's name, or its qualifier. */
static pq_status check_left(const text *self, const word *first, pq_error *error) {
  for (int count = 1; count <= 4; count++) {
    pq_relation relation = PQ_RELATION_EQUAL;
    if (read_operator(first - count, &relation) != count) continue;
    const word *literal = first - count - 1;
    literal -= is(literal - 1, "-") && starts_operand(literal - 1);
    if (binds_tighter(literal - 1)) break;
    if (relation != PQ_RELATION_EQUAL)
      relation = relation == PQ_RELATION_LESS ? PQ_RELATION_GREATER : PQ_RELATION_LESS;
    return check_literal(self, relation, literal, error);
  }
  return PQ_OK;
}

static pq_status check_list(const text *self, const word *open, pq_error *error) {
  pq_status status = PQ_OK;
  for (const word *at = open + 1; status == PQ_OK && at < self->end && at->open >= open; at++) {
    if (at->open == open && at->select < open && (at == open + 1 || is(at - 1, ",")))
      status = check_literal(self, PQ_RELATION_EQUAL, at, error);
  }
  return status;
}

static pq_status check_cases(const text *self, const word *at, pq_error *error) {
  pq_status status = PQ_OK;
  for (int depth = 1; status == PQ_OK && depth > 0 && at < self->end; at++) {
    depth += is(at, "case") - is(at, "end");
    if (depth == 1 && is(at, "when") && (is(at + 2, "then") || is(at + 3, "then")))
      status = check_literal(self, PQ_RELATION_EQUAL, at + 1, error);
  }
  return status;
}

static pq_status check_between(const text *self, const word *low, pq_error *error) {
  pq_status status = check_literal(self, PQ_RELATION_LESS, low, error);
  const word *at = low;
  while (at < self->end && !(at->open == low->open && is(at, "and"))) at++;
  return status == PQ_OK ? check_literal(self, PQ_RELATION_GREATER, at + 1, error) : status;
}

static pq_status check_name(const text *self, const word *name, pq_error *error) {
  const word *first = name, *next = name + 1;
  while (is(first - 1, ".")) first -= 2;
  while (is(first - 1, "(") && is(next, ")") && starts_operand(first - 1)) {
    first--;
    next++;
  }
  bool is_assigned = name->clause == CLAUSE_SET && name->open == name->select->open &&
                     (is(name - 1, "set") || is(name - 1, ","));
  if (is_assigned || binds_tighter(first - 1) || binds_tighter(next) || is(next, "(")) return PQ_OK;
  pq_status status = check_left(self, first, error);
  if (status != PQ_OK) return status;
  if (is(first - 1, "case")) return check_cases(self, next, error);
  pq_relation relation = PQ_RELATION_EQUAL;
  int count = read_operator(next, &relation);
  if (count) return check_literal(self, relation, next + count, error);
  next += is(next, "not");
  if (is(next, "between")) return check_between(self, next + 1, error);
  return is(next, "in") && is(next + 1, "(") ? check_list(self, next + 1, error) : PQ_OK;
}

pq_status pq_compared_find(const pq_compared_column *column, const char *sql, bool *gives_column,
                           pq_error *error) {
  size_t count = 0;
  for (pq_token at = pq_token_first(sql); at.kind != PQ_TOKEN_END; at = pq_token_next(at)) count++;
  word *room = pq_calloc(count + 2 * (size_t)MARGIN, sizeof *room);
  if (!room) return pq_no_memory(error);
  text self = {.column = column, .words = room + MARGIN, .end = room + MARGIN + count};
  word *outside = self.words - 1;
  outside->open = outside->select = outside;
  for (word *at = self.words; at < self.end; at++)
    at->token = at == self.words ? pq_token_first(sql) : pq_token_next(at[-1].token);
  for (word *at = self.words; at < self.end; at++) place(&self, at);

  pq_status status = PQ_OK;
  for (const word *at = self.words; status == PQ_OK && at < self.end; at++) {
    if (at->token.kind != PQ_TOKEN_STRING && pq_token_names(at->token, column->name) &&
        is_the_column(&self, at)) {
      status = check_name(&self, at, error);
    }
  }
  *gives_column = outside->gives_column;
  pq_free(room);
  return status;
}
