#include "sqlite/workarounds/keyword_text.h"

#include "sql/token.h"

static unsigned find_word(pq_token token) {
  static const char *const right_joins[] = {"right", "full", NULL};
  static const char *const compounds[] = {"union", "except", "intersect", "values", NULL};
  if (pq_token_is(token, "left")) return PQ_HAS_OUTER_JOIN;
  if (pq_token_is_any(token, right_joins)) return PQ_HAS_OUTER_JOIN | PQ_HAS_RIGHT_JOIN;
  if (pq_token_is_any(token, compounds)) return PQ_HAS_COMPOUND;
  if (pq_token_is(token, "limit") || pq_token_is(token, "max")) return PQ_HAS_LIMIT;
  if (pq_token_is(token, "exists")) return PQ_HAS_EXISTS;
  if (pq_token_is(token, "where") || pq_token_is(token, "on")) return PQ_HAS_CONDITION;
  return pq_token_is(token, "in") ? PQ_HAS_IN : pq_token_is(token, "or") ? PQ_HAS_OR : 0;
}

/* A name before a parenthesis is taken for such a call, unless it is a keyword or a common function
 * whose result depends only on its arguments. */
static bool is_unsteady_call(pq_token token) {
  static const char *const steady[] = {
      "abs",         "all",      "and",    "as",       "between", "cast", "coalesce", "count",
      "date",        "distinct", "exists", "from",     "ifnull",  "iif",  "in",       "instr",
      "join",        "length",   "lower",  "max",      "min",     "not",  "on",       "or",
      "parquet_gpu", "round",    "select", "strftime", "substr",  "sum",  "trim",     "typeof",
      "upper",       "using",    "values", "where",    NULL};
  return (token.kind == PQ_TOKEN_WORD || token.kind == PQ_TOKEN_NAME) &&
         pq_token_is(pq_token_next(token), "(") && !pq_token_is_any(token, steady);
}

/* A row value has a comma between its parentheses. A subquery's column that has no alias is named
 * by its text, but that text is in the statement too. */
static bool has_row_value_in(const char *sql) {
  unsigned depth = 0;
  unsigned comma_depth = 0; /* the parentheses that are open down to this depth hold a comma */
  for (pq_token at = pq_token_first(sql); at.kind != PQ_TOKEN_END; at = pq_token_next(at)) {
    if (pq_token_is(at, "(")) depth++;
    if (pq_token_is(at, ",")) comma_depth = depth;
    if (!pq_token_is(at, ")") || depth == 0 || comma_depth < depth--) continue;
    if (pq_token_is(pq_token_next(at), "in")) return true;
    comma_depth = depth;
  }
  return false;
}

/* Whether this is an `=` that may have a column on each side. */
static bool may_equate_columns(pq_token before, pq_token token) {
  if (!pq_token_is(token, "=") && !pq_token_is(token, "==")) return false;
  pq_token next = pq_token_next(token);
  return before.kind != PQ_TOKEN_NUMBER && before.kind != PQ_TOKEN_PARAMETER &&
         (next.kind == PQ_TOKEN_WORD || next.kind == PQ_TOKEN_NAME || pq_token_is(next, "(") ||
          pq_token_is(pq_token_next(next), "."));
}

/* An equality is no side of an OR if it stands between two words that start a condition. One in a
 * list of results may become one through its alias. */
static bool has_column_equality(const char *sql) {
  static const char *const conditions[] = {"on", "where", "and", "having", "when", NULL};
  static const char *const others[] = {"or", "select", ",", NULL};
  bool is_in_condition = false;
  bool has_equality = false;
  pq_token before = pq_token_first(sql);
  for (pq_token at = before; at.kind != PQ_TOKEN_END; before = at, at = pq_token_next(at)) {
    has_equality |= may_equate_columns(before, at);
    if (has_equality && (!is_in_condition || pq_token_is(at, "or"))) return true;
    bool starts_condition = pq_token_is_any(at, conditions);
    if (!starts_condition && !pq_token_is_any(at, others)) continue;
    is_in_condition = starts_condition;
    has_equality = false;
  }
  return false;
}

unsigned pq_keywords_in(const char *sql) {
  static const char *const sorts[] = {"order", "group", NULL};
  static const char *const after_sorts[] = {")", ";", "having", "select", "values", NULL};
  unsigned found = 0;
  bool is_sorting = false, has_with = false;
  for (pq_token at = pq_token_first(sql); at.kind != PQ_TOKEN_END; at = pq_token_next(at)) {
    unsigned word = find_word(at);
    if (word & PQ_HAS_RIGHT_JOIN && found & PQ_HAS_OR) found |= PQ_HAS_OR_BEFORE_RIGHT_JOIN;
    has_with |= pq_token_is(at, "with");
    found |= word | (is_unsteady_call(at) ? PQ_HAS_UNSTEADY_CALL : 0);
    is_sorting = pq_token_is_any(at, sorts) || (is_sorting && !pq_token_is_any(at, after_sorts));
    if (!is_sorting && pq_token_is(at, "collate")) found |= PQ_HAS_COLLATE;
  }
  /* The tables of a WITH may be written in any order. */
  if (has_with && found & PQ_HAS_OR && found & PQ_HAS_RIGHT_JOIN)
    found |= PQ_HAS_OR_BEFORE_RIGHT_JOIN;
  if (found & PQ_HAS_IN && has_row_value_in(sql)) found |= PQ_HAS_ROW_VALUE_IN;
  return has_column_equality(sql) ? found | PQ_HAS_COLUMN_EQUALITY : found;
}
