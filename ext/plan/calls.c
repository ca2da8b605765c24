/* The functions and aggregates that a query may call. */
#include <string.h>

#include "base/memory.h"
#include "decode/url.h"
#include "expr/date_calls.h"
#include "expr/real_functions.h"
#include "expr/text_edits.h"
#include "plan/call.h"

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

static uint32_t lower_nullif(const pq_call *self) {
  pq_collation collation = pq_collation_between(&self->arguments[0], &self->arguments[1]);
  uint32_t left =
      pq_graph_collate(self->graph, PQ_OP_SORT_KEY, collation, pq_call_argument(self, 0));
  uint32_t right =
      pq_graph_collate(self->graph, PQ_OP_SORT_KEY, collation, pq_call_argument(self, 1));
  uint32_t test = pq_graph_apply(self->graph, PQ_OP_EQUAL, left, right);
  return pq_graph_choose(self->graph, test, 0, pq_call_argument(self, 0));
}

/* The scan makes one decoded copy of a column, in the mode that is asked for first. */
static uint32_t lower_url_decode(const pq_call *self) {
  uint8_t mode = self->count == 2 ? PQ_URL_FORM : PQ_URL_PLAIN;
  if (mode == PQ_URL_FORM && !pq_call_has_word(self, 1, "form"))
    pq_call_refuse(self, "with flags other than 'form'");
  pq_vertex result = {
      .op = PQ_OP_URL_DECODE, .operands = {pq_call_argument(self, 0)}, .index = mode};
  const pq_vertex *source = &self->graph->vertices[pq_call_argument(self, 0)];
  if (source->op == PQ_OP_READ && source->index < PQ_COLUMN_FILE) {
    uint8_t *copy = &self->compiler->url_modes[source->index];
    if (*copy == PQ_URL_NONE) *copy = mode;
    if (*copy == mode) result.op = PQ_OP_READ_URL;
  }
  return pq_graph_add(self->graph, result);
}

/* In a UTF-16 database, SQLite takes the bytes of a blob for UTF-16. */
static void refuse_utf16_blobs(const pq_call *self) {
  for (uint32_t i = 0; i < self->count && self->compiler->host->is_utf16; i++) {
    if (pq_graph_may_be(self->graph, pq_call_argument(self, i), PQ_MAY_BE_BLOB))
      pq_call_refuse(self, "of what may be a blob in a UTF-16 database");
  }
}

static uint32_t lower_replace(const pq_call *self) {
  refuse_utf16_blobs(self);
  return lower_step(self);
}

static uint32_t lower_trim(const pq_call *self) {
  refuse_utf16_blobs(self);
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
  const pq_operand *collated = self->arguments;
  while (!collated->collator && collated < self->arguments + self->count - 1) collated++;
  pq_collation collation = pq_collation_between(collated, collated);
  bool is_max = self->function->code == PQ_AGGREGATE_MAX;
  uint32_t best = pq_call_argument(self, 0);
  for (uint32_t i = 1; i < self->count; i++) {
    uint32_t next = pq_call_argument(self, i);
    if (self->compiler->host->is_utf16 && collation == PQ_COLLATION_BINARY &&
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
  if (self->compiler->host->dialect.derives_logarithms) {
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
  pq_collation collation = pq_collation_between(self->arguments, self->arguments);
  uint32_t value = pq_graph_collate(self->graph, PQ_OP_RANK, collation, aggregated_value(self));
  if (self->compiler->host->is_utf16 && collation == PQ_COLLATION_BINARY &&
      pq_graph_may_be(self->graph, value, PQ_MAY_BE_TEXT)) {
    pq_call_refuse(self, "of what may be text in a UTF-16 database");
  }
  return pq_graph_collate(self->graph, PQ_OP_UNRANK, collation,
                          pq_graph_aggregate(self->graph, self->function->code, value));
}

/* A column has one spelling for each value, so DISTINCT needs no collation, and nor does GROUP BY.
 */
static uint32_t lower_aggregate(const pq_call *self) {
  pq_aggregate kind = self->function->code;
  if (kind <= PQ_AGGREGATE_MAX) return lower_extreme(self);
  uint32_t value = aggregated_value(self);
  if (kind != PQ_AGGREGATE_COUNT && self->node->is_distinct) {
    /* Values are told apart before they become summands: '1' and 1 are two. */
    return pq_graph_add(
        self->graph,
        (pq_vertex){.op = PQ_VERTEX_AGGREGATE, .operands = {value}, .index = kind, .count = 1});
  }
  uint32_t shared = kind == PQ_AGGREGATE_SUM ? pq_share_sum(self->compiler, self->node, value) : 0;
  if (shared) return shared;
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
    {"url_decode", 1, 2, lower_url_decode, 0},
    {"trim", 1, 2, lower_trim, PQ_TRIM_LEFT | PQ_TRIM_RIGHT},
    {"ltrim", 1, 2, lower_trim, PQ_TRIM_LEFT},
    {"rtrim", 1, 2, lower_trim, PQ_TRIM_RIGHT},
    {"replace", 3, 3, lower_replace, PQ_OP_REPLACE},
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
    {"count", 0, 1, lower_aggregate, PQ_AGGREGATE_COUNT},
    {"sum", 1, 1, lower_aggregate, PQ_AGGREGATE_SUM},
    {"total", 1, 1, lower_aggregate, PQ_AGGREGATE_TOTAL},
    {"avg", 1, 1, lower_aggregate, PQ_AGGREGATE_AVG},
    {"min", 1, 1, lower_aggregate, PQ_AGGREGATE_MIN},
    {"max", 1, 1, lower_aggregate, PQ_AGGREGATE_MAX},
    {"min", 2, UINT32_MAX, lower_scalar_extreme, PQ_AGGREGATE_MIN},
    {"max", 2, UINT32_MAX, lower_scalar_extreme, PQ_AGGREGATE_MAX},
};

/* Of two functions with one name, the later takes more arguments. */
static const pq_function *find_function(const pq_syntax_node *node) {
  const pq_function *found = NULL;
  for (size_t i = node->kind == PQ_SYNTAX_CALL ? 2 : 0; i < PQ_COUNT(functions); i++) {
    if (!pq_token_names(node->token, functions[i].name)) continue;
    found = &functions[i];
    if (node->count - node->has_filter <= found->most) break;
  }
  return found;
}

/* Whether some versions or builds of SQLite lack it. */
static bool is_optional(const pq_function *known) {
  return known->lower == lower_math || known->lower == lower_pi ||
         (known->lower == pq_lower_date_call && known->code == PQ_UNIXEPOCH_OF);
}

static void check_call(const pq_call *self) {
  pq_compiler *compiler = self->compiler;
  const pq_function *known = self->function;
  const char *at = self->node->token.text;
  uint32_t count = self->count;
  bool is_aggregate = known->lower == lower_aggregate;
  if (count < known->least || count > known->most || (count == 0 && self->node->is_distinct)) {
    if (count > 1 && known->lower == lower_iif) {
      pq_report_refusal(&compiler->report, at, "%s() with %u arguments", known->name, count);
    }
    pq_report_fault(&compiler->report, at, "", "wrong number of arguments to %s()", known->name);
  }
  if (self->node->is_distinct && !is_aggregate) pq_call_refuse(self, "with DISTINCT");
  if (self->node->has_filter && !is_aggregate) {
    pq_report_fault(&compiler->report, at, " is no aggregate, so it takes no FILTER", "%s()",
                    known->name);
  }
  if (compiler->host->is_builtin(compiler->host->context, known->name)) return;
  if (is_optional(known)) {
    pq_report_fault(&compiler->report, at,
                    " is missing from this SQLite, is redefined on this connection, or PRAGMA "
                    "function_list is denied",
                    "%s()", known->name);
  }
  pq_call_refuse(self, "as redefined on this connection, or with PRAGMA function_list denied,");
}

void pq_lower_call(pq_compiler *self, const pq_syntax_node *node, const pq_operand *arguments,
                   pq_operand *out) {
  pq_call one = {self, &self->graph, find_function(node),
                 node, arguments,    node->count - node->has_filter};
  pq_token name = node->token;
  if (!one.function) {
    pq_report_refusal(&self->report, name.text, "%.*s()", pq_report_extent(name), name.text);
    return;
  }
  check_call(&one);
  if (one.function->lower == lower_aggregate) {
    if (out->aggregate) {
      pq_report_fault(&self->report, out->aggregate, " is inside another", "the aggregate");
    }
    out->aggregate = name.text;
    out->ungrouped = NULL;
    if (one.function->code <= PQ_AGGREGATE_MAX && one.count == 1)
      out->extreme_of = arguments->collator;
  }
  if (pq_report_is_clean(&self->report)) out->vertex = one.function->lower(&one);
}
