/* The functions and aggregates that a query may call. */
#include <string.h>

#include "base/memory.h"
#include "expr/date_calls.h"
#include "expr/real_functions.h"
#include "expr/regex_step.h"
#include "expr/text_edits.h"
#include "expr/urls.h"
#include "plan/bind/call.h"

static uint32_t lower_step(const pq_call *self) {
  return pq_graph_add(self->graph,
                      (pq_vertex){.op = (uint8_t)self->function->code,
                                  .operands = {pq_call_argument(self, 0), pq_call_argument(self, 1),
                                               pq_call_argument(self, 2)},
                                  .count = self->count});
}

static uint32_t lower_coalesce(const pq_call *self) {
  uint32_t result = pq_call_argument(self, self->count - 1);
  for (uint32_t i = self->count - 1; i-- > 0;) {
    result = pq_graph_apply(self->graph, PQ_OP_COALESCE, pq_call_argument(self, i), result);
  }
  return result;
}

static uint32_t lower_iif(const pq_call *self) {
  uint32_t test = pq_graph_apply(self->graph, PQ_OP_TRUTH, pq_call_argument(self, 0), 0);
  return pq_graph_choose(self->graph, test, pq_call_argument(self, 1), pq_call_argument(self, 2));
}

/* A function takes that of its first argument that has one, of any rank. */
static pq_collation collation_of(const pq_call *self) {
  pq_operand first = self->arguments[0];
  for (uint32_t i = 1; i < self->count; i++) {
    uint32_t vertex = pq_graph_may_be(self->graph, first.vertex, PQ_MAY_BE_TEXT)
                          ? first.vertex
                          : pq_call_argument(self, i);
    if (first.rank == PQ_HAS_NO_COLLATION) first = self->arguments[i];
    first.vertex = vertex;
  }
  return pq_collation_of(self->planner, &first, 1, self->node->token.text);
}

static uint32_t lower_nullif(const pq_call *self) {
  pq_collation collation = collation_of(self);
  uint32_t left =
      pq_graph_collate(self->graph, PQ_OP_SORT_KEY, collation, pq_call_argument(self, 0));
  uint32_t right =
      pq_graph_collate(self->graph, PQ_OP_SORT_KEY, collation, pq_call_argument(self, 1));
  uint32_t test = pq_graph_apply(self->graph, PQ_OP_EQUAL, left, right);
  return pq_graph_choose(self->graph, test, 0, pq_call_argument(self, 0));
}

static uint32_t lower_trim(const pq_call *self) {
  uint32_t set =
      self->count == 2 ? pq_call_argument(self, 1) : pq_graph_text_constant(self->graph, " ");
  return pq_graph_add(self->graph, (pq_vertex){.op = PQ_OP_TRIM,
                                               .operands = {pq_call_argument(self, 0), set},
                                               .index = self->function->code});
}

/* min() or max() of several arguments, under the first collation that one has. It is NULL if any
 * is. Of equal values, min() gives the last and max() the first. */
static uint32_t lower_scalar_extreme(const pq_call *self) {
  pq_graph *graph = self->graph;
  pq_collation collation = collation_of(self);
  bool is_max = self->function->code == PQ_AGGREGATE_MAX;
  uint32_t best = pq_call_argument(self, 0);
  for (uint32_t i = 1; i < self->count; i++) {
    uint32_t next = pq_call_argument(self, i);
    if (self->planner->host->is_utf16 && collation == PQ_COLLATION_BINARY &&
        pq_graph_may_be(graph, best, PQ_MAY_BE_TEXT) &&
        pq_graph_may_be(graph, next, PQ_MAY_BE_TEXT)) {
      pq_call_refuse(self, "of what may be text in a UTF-16 database");
    }
    uint32_t key = pq_graph_collate(graph, PQ_OP_SORT_KEY, collation, best);
    uint32_t rises = pq_graph_apply(graph, PQ_OP_LESS, key,
                                    pq_graph_collate(graph, PQ_OP_SORT_KEY, collation, next));
    uint32_t otherwise =
        pq_graph_choose(graph, pq_graph_apply(graph, PQ_OP_NOT, rises, 0), is_max ? best : next, 0);
    best = pq_graph_choose(graph, rises, is_max ? next : best, otherwise);
  }
  return best;
}

/* ---- Numbers */

static uint32_t lower_round(const pq_call *self) {
  uint32_t decimals = self->count == 2 ? pq_call_argument(self, 1)
                                       : pq_graph_constant(self->graph, pq_cell_integer(0));
  return pq_graph_apply(self->graph, PQ_OP_ROUND, pq_call_argument(self, 0), decimals);
}

static uint32_t lower_pi(const pq_call *self) {
  return pq_graph_constant(self->graph, pq_cell_real(PQ_PI));
}

static uint32_t lower_math(const pq_call *self) {
  pq_math math = self->function->code;
  if (math == PQ_MATH_LOG10 && self->count == 2) math = PQ_MATH_LOG_TO_BASE;
  if (self->planner->host->dialect.derives_logarithms) {
    if (math == PQ_MATH_LOG10) math = PQ_MATH_DERIVED_LOG10;
    if (math == PQ_MATH_LOG2) math = PQ_MATH_DERIVED_LOG2;
  }
  uint32_t name = pq_graph_text_constant(self->graph, self->function->name);
  return pq_graph_add(self->graph, (pq_vertex){.op = PQ_OP_MATH,
                                               .operands = {pq_call_argument(self, 0),
                                                            pq_call_argument(self, 1), name},
                                               .index = math});
}

/* ---- Aggregates */

/* The argument, or NULL in a row that FILTER leaves out. That of count(*) is 1. */
static uint32_t aggregated_value(const pq_call *self) {
  uint32_t value = self->count > 0 ? pq_call_argument(self, 0)
                                   : pq_graph_constant(self->graph, pq_cell_integer(1));
  if (!self->node->has_filter) return value;
  uint32_t test = pq_graph_apply(self->graph, PQ_OP_TRUTH, self->arguments[self->count].vertex, 0);
  return pq_graph_choose(self->graph, test, value, 0);
}

/* DISTINCT changes nothing for min() and max(). */
static uint32_t lower_extreme(const pq_call *self) {
  pq_collation collation = collation_of(self);
  uint32_t value = aggregated_value(self);
  if (self->planner->host->is_utf16 && collation == PQ_COLLATION_BINARY &&
      pq_graph_may_be(self->graph, value, PQ_MAY_BE_TEXT)) {
    pq_call_refuse(self, "of what may be text in a UTF-16 database");
  }
  bool has_one_spelling = pq_has_one_spelling(self->planner, self->arguments->vertex, collation);
  pq_row_choice row = {self->function->code == PQ_AGGREGATE_MIN ? PQ_ROW_OF_MIN : PQ_ROW_OF_MAX,
                       pq_graph_collate(self->graph, has_one_spelling ? PQ_OP_RANK : PQ_OP_SORT_KEY,
                                        collation, value)};
  pq_note_extreme(self->planner, row, !self->node->has_filter && !self->node->is_distinct);
  if (!has_one_spelling) return pq_value_in_row(self->planner, row, value);
  return pq_graph_collate(self->graph, PQ_OP_UNRANK, collation,
                          pq_graph_aggregate(self->graph, self->function->code, row.key));
}

/* SQLite gives one whose argument reads only an outer query's columns to that query. */
static void check_aggregate(const pq_call *self) {
  pq_planner *planner = self->planner;
  pq_scope *scope = planner->binder->scope;
  scope->has_aggregate = true;
  for (uint32_t i = 0; i < self->node->count; i++) {
    if (self->arguments[i].has_aggregate) pq_call_refuse(self, "of another aggregate");
    if (scope->outer && pq_rel_sets_meet(pq_rels_read_by(planner, self->arguments[i].vertex),
                                         pq_rels_before(scope->first_rel)))
      pq_call_refuse(self, "of an outer query's column");
  }
}

static uint32_t lower_aggregate(const pq_call *self) {
  pq_aggregate kind = self->function->code;
  check_aggregate(self);
  if (kind <= PQ_AGGREGATE_MAX) return lower_extreme(self);
  uint32_t value = aggregated_value(self);
  if (pq_aggregate_is_statistic(kind)) return pq_lower_statistic(self, value);
  if (self->node->is_distinct &&
      !pq_has_one_spelling(self->planner, self->arguments->vertex, collation_of(self))) {
    if (kind != PQ_AGGREGATE_COUNT) pq_call_refuse(self, "with DISTINCT under a collation");
    value = pq_graph_collate(self->graph, PQ_OP_SORT_KEY, collation_of(self), value);
  }
  if (kind != PQ_AGGREGATE_COUNT && self->node->is_distinct) {
    /* Values are told apart before they become summands: '1' and 1 are two. */
    return pq_graph_add(
        self->graph,
        (pq_vertex){.op = PQ_VERTEX_AGGREGATE, .operands = {value}, .index = kind, .count = 1});
  }
  if (kind != PQ_AGGREGATE_COUNT) {
    value = pq_graph_apply(self->graph, PQ_OP_SUMMAND, value, 0);
  } else if (self->node->is_distinct) {
    kind = PQ_AGGREGATE_DISTINCT;
  } else if (value && pq_graph_value(self->graph, value)) {
    kind = PQ_AGGREGATE_ROWS;
    value = 0;
  }
  return pq_graph_aggregate(self->graph, kind, value);
}

static const pq_function functions[] = {
    {"like", 2, 3, lower_step, PQ_OP_LIKE}, /* these two only as operators */
    {"glob", 2, 2, lower_step, PQ_OP_GLOB},
    {"abs", 1, 1, lower_step, PQ_OP_ABS},
    {"length", 1, 1, lower_step, PQ_OP_LENGTH},
    {"substr", 2, 3, lower_step, PQ_OP_SUBSTR},
    {"substring", 2, 3, lower_step, PQ_OP_SUBSTR},
    {"instr", 2, 2, lower_step, PQ_OP_INSTR},
    {"lower", 1, 1, lower_step, PQ_OP_LOWER},
    {"upper", 1, 1, lower_step, PQ_OP_UPPER},
    {"coalesce", 2, UINT32_MAX, lower_coalesce, 0},
    {"ifnull", 2, 2, lower_coalesce, 0},
    {"iif", 3, 3, lower_iif, 0},
    {"nullif", 2, 2, lower_nullif, 0},
    {"url_decode", 1, 2, pq_lower_url_decode, 0},
    {"url_scheme", 1, 1, pq_lower_url_part, PQ_URL_SCHEME},
    {"url_host", 1, 1, pq_lower_url_part, PQ_URL_HOST},
    {"url_path", 1, 1, pq_lower_url_part, PQ_URL_PATH},
    {"url_query", 1, 1, pq_lower_url_part, PQ_URL_QUERY},
    {"url_fragment", 1, 1, pq_lower_url_part, PQ_URL_FRAGMENT},
    {"url_param", 2, 2, pq_lower_url_part, PQ_URL_PARAM},
    {"split_part", 3, 3, pq_lower_split_part, 0},
    {"regexp", 2, 2, pq_lower_regexp, PQ_REGEX_LIKE},
    {"regexp_like", 2, 2, pq_lower_regexp, PQ_REGEX_LIKE},
    {"regexp_extract", 2, 3, pq_lower_regexp, PQ_REGEX_EXTRACT},
    {"regexp_replace", 3, 3, pq_lower_regexp, PQ_REGEX_REPLACE},
    {"trim", 1, 2, lower_trim, PQ_TRIM_LEFT | PQ_TRIM_RIGHT},
    {"ltrim", 1, 2, lower_trim, PQ_TRIM_LEFT},
    {"rtrim", 1, 2, lower_trim, PQ_TRIM_RIGHT},
    {"replace", 3, 3, lower_step, PQ_OP_REPLACE},
    {"typeof", 1, 1, lower_step, PQ_OP_TYPEOF},
    {"round", 1, 2, lower_round, 0},
    {"pi", 0, 0, lower_pi, 0},
    {"sign", 1, 1, lower_math, PQ_MATH_SIGN},
    {"ceil", 1, 1, lower_math, PQ_MATH_CEIL},
    {"floor", 1, 1, lower_math, PQ_MATH_FLOOR},
    {"trunc", 1, 1, lower_math, PQ_MATH_TRUNC},
    {"sqrt", 1, 1, lower_math, PQ_MATH_SQRT},
    {"degrees", 1, 1, lower_math, PQ_MATH_DEGREES},
    {"radians", 1, 1, lower_math, PQ_MATH_RADIANS},
    {"ln", 1, 1, lower_math, PQ_MATH_LN},
    {"log10", 1, 1, lower_math, PQ_MATH_LOG10},
    {"log2", 1, 1, lower_math, PQ_MATH_LOG2},
    {"exp", 1, 1, lower_math, PQ_MATH_EXP},
    {"sin", 1, 1, lower_math, PQ_MATH_SIN},
    {"cos", 1, 1, lower_math, PQ_MATH_COS},
    {"tan", 1, 1, lower_math, PQ_MATH_TAN},
    {"asin", 1, 1, lower_math, PQ_MATH_ASIN},
    {"acos", 1, 1, lower_math, PQ_MATH_ACOS},
    {"atan", 1, 1, lower_math, PQ_MATH_ATAN},
    {"sinh", 1, 1, lower_math, PQ_MATH_SINH},
    {"cosh", 1, 1, lower_math, PQ_MATH_COSH},
    {"tanh", 1, 1, lower_math, PQ_MATH_TANH},
    {"asinh", 1, 1, lower_math, PQ_MATH_ASINH},
    {"acosh", 1, 1, lower_math, PQ_MATH_ACOSH},
    {"atanh", 1, 1, lower_math, PQ_MATH_ATANH},
    {"ceiling", 1, 1, lower_math, PQ_MATH_CEIL},
    {"log", 1, 2, lower_math, PQ_MATH_LOG10},
    {"mod", 2, 2, lower_math, PQ_MATH_MOD},
    {"pow", 2, 2, lower_math, PQ_MATH_POW},
    {"power", 2, 2, lower_math, PQ_MATH_POW},
    {"atan2", 2, 2, lower_math, PQ_MATH_ATAN2},
    {"date", 0, UINT32_MAX, pq_lower_date_call, PQ_DATE_OF},
    {"time", 0, UINT32_MAX, pq_lower_date_call, PQ_TIME_OF},
    {"datetime", 0, UINT32_MAX, pq_lower_date_call, PQ_DATETIME_OF},
    {"strftime", 1, UINT32_MAX, pq_lower_date_call, PQ_STRFTIME_OF},
    {"julianday", 0, UINT32_MAX, pq_lower_date_call, PQ_JULIANDAY_OF},
    {"unixepoch", 0, UINT32_MAX, pq_lower_date_call, PQ_UNIXEPOCH_OF},
    {"date_trunc", 2, 2, pq_lower_date_trunc, 0},
    {"->", 2, 2, pq_lower_json_call, PQ_JSON_TEXT},
    {"->>", 2, 2, pq_lower_json_call, PQ_JSON_VALUE},
    {"json_extract", 2, 2, pq_lower_json_call, PQ_JSON_VALUE},
    {"json_array_length", 1, 2, pq_lower_json_call, PQ_JSON_LENGTH},
    {"count", 0, 1, lower_aggregate, PQ_AGGREGATE_COUNT},
    {"sum", 1, 1, lower_aggregate, PQ_AGGREGATE_SUM},
    {"total", 1, 1, lower_aggregate, PQ_AGGREGATE_TOTAL},
    {"avg", 1, 1, lower_aggregate, PQ_AGGREGATE_AVG},
    {"median", 1, 1, lower_aggregate, PQ_CALL_CONTINUOUS},
    {"percentile", 2, 2, lower_aggregate, PQ_CALL_PERCENT},
    {"percentile_cont", 2, 2, lower_aggregate, PQ_CALL_CONTINUOUS},
    {"percentile_disc", 2, 2, lower_aggregate, PQ_CALL_DISCRETE},
    {"variance", 1, 1, lower_aggregate, PQ_AGGREGATE_VARIANCE},
    {"variance_samp", 1, 1, lower_aggregate, PQ_AGGREGATE_VARIANCE},
    {"variance_pop", 1, 1, lower_aggregate, PQ_AGGREGATE_VARIANCE_POP},
    {"var_samp", 1, 1, lower_aggregate, PQ_AGGREGATE_VARIANCE},
    {"var_pop", 1, 1, lower_aggregate, PQ_AGGREGATE_VARIANCE_POP},
    {"stddev", 1, 1, lower_aggregate, PQ_AGGREGATE_STDDEV},
    {"stddev_samp", 1, 1, lower_aggregate, PQ_AGGREGATE_STDDEV},
    {"stddev_pop", 1, 1, lower_aggregate, PQ_AGGREGATE_STDDEV_POP},
    {"min", 1, 1, lower_aggregate, PQ_AGGREGATE_MIN},
    {"max", 1, 1, lower_aggregate, PQ_AGGREGATE_MAX},
    {"min", 2, UINT32_MAX, lower_scalar_extreme, PQ_AGGREGATE_MIN},
    {"max", 2, UINT32_MAX, lower_scalar_extreme, PQ_AGGREGATE_MAX},
};

static bool is_named(pq_token token, const char *name) {
  if (token.kind != PQ_TOKEN_SYMBOL) return pq_token_names(token, name);
  return strlen(name) == token.size && memcmp(token.text, name, token.size) == 0;
}

/* Of two functions with one name, the later takes more arguments. */
static const pq_function *find_function(const pq_syntax_node *node) {
  const pq_function *found = NULL;
  for (size_t i = node->kind == PQ_SYNTAX_CALL ? 2 : 0; i < PQ_COUNT(functions); i++) {
    if (!is_named(node->token, functions[i].name)) continue;
    found = &functions[i];
    if (node->argument_count <= found->most) break;
  }
  return found;
}

static void check_call(const pq_call *self) {
  const pq_query_host *host = self->planner->host;
  const pq_function *known = self->function;
  const pq_syntax_node *node = self->node;
  uint32_t count = self->count;
  if (count < known->least || count > known->most || (count == 0 && node->is_distinct))
    pq_call_refuse(self, "with that number of arguments");
  if (node->has_order) pq_call_refuse(self, "with ORDER BY");
  if ((node->is_distinct || node->has_filter) && known->lower != lower_aggregate)
    pq_call_refuse(self, "with DISTINCT or FILTER");
  if (!host->is_builtin(host->context, known->name))
    pq_call_refuse(self, "as this connection defines it");
}

void pq_lower_call(pq_planner *self, const pq_syntax_node *node, const pq_operand *arguments,
                   pq_operand *out) {
  pq_call one = {self, &self->graph, find_function(node), node, arguments, node->argument_count};
  pq_token name = node->token;
  if (node->has_window) pq_report_refusal(&self->report, name.text, "a window function");
  if (!one.function) {
    pq_report_refusal(&self->report, name.text,
                      name.kind == PQ_TOKEN_SYMBOL ? "the operator %.*s" : "%.*s()",
                      pq_report_extent(name), name.text);
    return;
  }
  check_call(&one);
  if (!pq_planner_is_clean(self)) return;
  out->vertex = one.function->lower(&one);
  if (one.function->lower != lower_aggregate) return;
  out->has_aggregate = true;
  if (one.function->code <= PQ_AGGREGATE_MAX) out->extreme_of = arguments->column;
}
