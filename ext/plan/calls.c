/* The functions and aggregates that a query may call. */
#include <string.h>

#include "base/memory.h"
#include "decode/url.h"
#include "plan/compiler.h"

typedef struct call {
  pq_compiler *compiler;
  pq_graph *graph;
  const struct function *function;
  const pq_syntax_node *node;
  const pq_operand *arguments;
  uint32_t count; /* of the arguments; the condition of a FILTER comes after them */
} call;

typedef struct function {
  const char *name;
  uint32_t least, most; /* arguments */
  uint32_t (*lower)(const call *self);
  unsigned code; /* a pq_op or a pq_aggregate, for `lower` */
} function;

static uint32_t argument(const call *self, uint32_t number) {
  return number < self->count ? self->arguments[number].vertex : 0;
}

static void refuse(const call *self, const char *detail) {
  pq_report_refusal(&self->compiler->report, self->node->token.text, "%s() %s",
                    self->function->name, detail);
}

static bool is_word(const call *self, uint32_t number, const char *word) {
  const char *text = pq_graph_text(self->graph, argument(self, number));
  return text && pq_name_compare(text, word) == 0;
}

static uint32_t lower_step(const call *self) {
  return pq_graph_add(self->graph, (pq_vertex){.op = (uint8_t)self->function->code,
                                               .operands = {argument(self, 0), argument(self, 1),
                                                            argument(self, 2)},
                                               .count = self->count});
}

static uint32_t lower_coalesce(const call *self) {
  uint32_t result = argument(self, self->count - 1);
  for (uint32_t i = self->count - 1; i-- > 0;) {
    result = pq_graph_apply(self->graph, PQ_OP_COALESCE, argument(self, i), result);
  }
  return result;
}

static uint32_t lower_iif(const call *self) {
  uint32_t test = pq_graph_apply(self->graph, PQ_OP_TRUTH, argument(self, 0), 0);
  return pq_graph_choose(self->graph, test, argument(self, 1), argument(self, 2));
}

static uint32_t lower_nullif(const call *self) {
  pq_collation collation = pq_collation_between(&self->arguments[0], &self->arguments[1]);
  uint32_t left = pq_graph_collate(self->graph, PQ_OP_SORT_KEY, collation, argument(self, 0));
  uint32_t right = pq_graph_collate(self->graph, PQ_OP_SORT_KEY, collation, argument(self, 1));
  uint32_t test = pq_graph_apply(self->graph, PQ_OP_EQUAL, left, right);
  return pq_graph_choose(self->graph, test, 0, argument(self, 0));
}

/* The scan makes one decoded copy of a column, in the mode that is asked for first. */
static uint32_t lower_url_decode(const call *self) {
  uint8_t mode = self->count == 2 ? PQ_URL_FORM : PQ_URL_PLAIN;
  if (mode == PQ_URL_FORM && !is_word(self, 1, "form"))
    refuse(self, "with flags other than 'form'");
  pq_vertex result = {.op = PQ_OP_URL_DECODE, .operands = {argument(self, 0)}, .index = mode};
  const pq_vertex *source = &self->graph->vertices[argument(self, 0)];
  if (source->op == PQ_OP_READ && source->index < PQ_COLUMN_FILE) {
    uint8_t *copy = &self->compiler->url_modes[source->index];
    if (*copy == PQ_URL_NONE) *copy = mode;
    if (*copy == mode) result.op = PQ_OP_READ_URL;
  }
  return pq_graph_add(self->graph, result);
}

/* ---- Dates */

static const char whole_date[] = "%Y-%m-%d";

/* The format with %F written out. */
static uint32_t lower_format(const call *self, const char *format) {
  uint8_t *expanded = pq_compiler_borrow(self->compiler, strlen(format), sizeof whole_date / 2);
  if (!expanded) return 0;
  uint32_t size = 0;
  for (const char *at = format; *at; at++) {
    if (at[0] == '%' && at[1] == 'F') {
      if (self->compiler->host->dialect.lacks_iso_date) {
        pq_report_fault(&self->compiler->report, self->node->token.text,
                        " has %F, which this version of SQLite lacks: write %Y-%m-%d",
                        "strftime()");
      }
      memcpy(expanded + size, whole_date, sizeof whole_date - 1);
      size += sizeof whole_date - 1;
      at++;
    } else if (at[0] != '%' || (at[1] && strchr("Ymd", at[1]))) {
      expanded[size++] = (uint8_t)*at;
    } else {
      refuse(self, "with a field other than %Y, %m, %d or %F");
    }
  }
  return pq_graph_constant(self->graph, pq_cell_bytes(PQ_CELL_TEXT, expanded, size));
}

/* `time` is the number of the argument that has the time; a modifier may follow it. */
static uint32_t lower_time(const call *self, const char *format, uint32_t time) {
  pq_start start = PQ_START_NONE;
  if (is_word(self, time + 1, "start of day")) start = PQ_START_OF_DAY;
  if (is_word(self, time + 1, "start of month")) start = PQ_START_OF_MONTH;
  if (is_word(self, time + 1, "start of year")) start = PQ_START_OF_YEAR;
  if (self->count > time + 1 + (start != PQ_START_NONE)) {
    refuse(self, "with modifiers other than one 'start of day', month or year");
  }
  if (self->count == time || is_word(self, time, "now") || is_word(self, time, "subsec") ||
      is_word(self, time, "subsecond")) {
    refuse(self, "of the current time");
  }
  pq_vertex result = {.op = PQ_OP_STRFTIME, .index = start, .count = time == 0};
  result.operands[0] = argument(self, time);
  result.operands[1] = lower_format(self, format);
  return pq_graph_add(self->graph, result);
}

static uint32_t lower_date(const call *self) { return lower_time(self, whole_date, 0); }

static uint32_t lower_strftime(const call *self) {
  const char *format = pq_graph_text(self->graph, argument(self, 0));
  if (!format) refuse(self, "with a format that is not constant text");
  return format ? lower_time(self, format, 1) : 0;
}

/* ---- Aggregates */

static uint32_t add_aggregate(pq_graph *graph, pq_aggregate kind, uint32_t value) {
  return pq_graph_add(graph,
                      (pq_vertex){.op = PQ_VERTEX_AGGREGATE, .operands = {value}, .index = kind});
}

/* The argument, or NULL in a row that FILTER leaves out. That of count(*) is 1. */
static uint32_t aggregated_value(const call *self) {
  uint32_t value =
      self->count > 0 ? argument(self, 0) : pq_graph_constant(self->graph, pq_cell_integer(1));
  if (!self->node->has_filter) return value;
  uint32_t test = pq_graph_apply(self->graph, PQ_OP_TRUTH, self->arguments[self->count].vertex, 0);
  return pq_graph_choose(self->graph, test, value, 0);
}

/* DISTINCT changes nothing for min() and max(). */
static uint32_t lower_extreme(const call *self) {
  pq_collation collation = pq_collation_between(self->arguments, self->arguments);
  uint32_t value = pq_graph_collate(self->graph, PQ_OP_RANK, collation, aggregated_value(self));
  if (self->compiler->host->is_utf16 && collation == PQ_COLLATION_BINARY &&
      pq_graph_may_be(self->graph, value, PQ_MAY_BE_TEXT)) {
    refuse(self, "of what may be text in a UTF-16 database");
  }
  return pq_graph_collate(self->graph, PQ_OP_UNRANK, collation,
                          add_aggregate(self->graph, self->function->code, value));
}

/* A column has one spelling for each value, so DISTINCT needs no collation, and nor does GROUP BY.
 */
static uint32_t lower_aggregate(const call *self) {
  pq_aggregate kind = self->function->code;
  if (kind <= PQ_AGGREGATE_MAX) return lower_extreme(self);
  uint32_t value = aggregated_value(self);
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
  return add_aggregate(self->graph, kind, value);
}

static const function functions[] = {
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
    {"date", 0, UINT32_MAX, lower_date, 0},
    {"strftime", 1, UINT32_MAX, lower_strftime, 0},
    {"count", 0, 1, lower_aggregate, PQ_AGGREGATE_COUNT},
    {"sum", 1, 1, lower_aggregate, PQ_AGGREGATE_SUM},
    {"total", 1, 1, lower_aggregate, PQ_AGGREGATE_TOTAL},
    {"avg", 1, 1, lower_aggregate, PQ_AGGREGATE_AVG},
    {"min", 1, 1, lower_aggregate, PQ_AGGREGATE_MIN},
    {"max", 1, 1, lower_aggregate, PQ_AGGREGATE_MAX},
};

static const function *find_function(const pq_syntax_node *node) {
  for (size_t i = node->kind == PQ_SYNTAX_CALL ? 2 : 0; i < PQ_COUNT(functions); i++) {
    if (pq_token_names(node->token, functions[i].name)) return &functions[i];
  }
  return NULL;
}

static void check_call(const call *self) {
  pq_compiler *compiler = self->compiler;
  const function *known = self->function;
  const char *at = self->node->token.text;
  uint32_t count = self->count;
  bool is_aggregate = known->lower == lower_aggregate;
  if (count < known->least || count > known->most || (count == 0 && self->node->is_distinct)) {
    bool is_other_form = count > 1 && (known->lower == lower_iif ||
                                       (is_aggregate && known->code <= PQ_AGGREGATE_MAX));
    if (is_other_form) {
      pq_report_refusal(&compiler->report, at, "%s() with %u arguments", known->name, count);
    }
    pq_report_fault(&compiler->report, at, "", "wrong number of arguments to %s()", known->name);
  }
  if (self->node->is_distinct && !is_aggregate) refuse(self, "with DISTINCT");
  if (self->node->has_filter && !is_aggregate) {
    pq_report_fault(&compiler->report, at, " is no aggregate, so it takes no FILTER", "%s()",
                    known->name);
  }
  uint64_t bit = (uint64_t)1 << (known - functions);
  if (!(compiler->known_functions & bit) &&
      !compiler->host->is_builtin(compiler->host->context, known->name)) {
    refuse(self, "as redefined on this connection, or with PRAGMA function_list denied,");
  }
  compiler->known_functions |= bit;
}

void pq_lower_call(pq_compiler *self, const pq_syntax_node *node, const pq_operand *arguments,
                   pq_operand *out) {
  call one = {self, &self->graph, find_function(node),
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
