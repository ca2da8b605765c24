/* From the syntax nodes of an expression to the graph, with the conversions that SQLite makes. */
#include "base/memory.h"
#include "expr/casts.h"
#include "plan/bind/binder.h"

static uint32_t convert(pq_graph *graph, pq_op op, uint32_t vertex) {
  return pq_graph_apply(graph, op, vertex, 0);
}

static uint32_t integer(pq_graph *graph, int64_t value) {
  return pq_graph_constant(graph, pq_cell_integer(value));
}

static uint32_t combine(pq_graph *graph, pq_op op, pq_op conversion, uint32_t a, uint32_t b) {
  a = convert(graph, conversion, a);
  return pq_graph_apply(graph, op, a, convert(graph, conversion, b));
}

/* ---- CAST, || and the bit operators */

static uint32_t cast(pq_graph *graph, pq_cast_type type, uint32_t vertex) {
  return pq_graph_add(graph, (pq_vertex){.op = PQ_OP_CAST, .operands = {vertex}, .index = type});
}

/* The result has the type's affinity, and keeps the operand's collation. */
static void lower_cast(pq_planner *self, const pq_syntax_node *node, const pq_operand *operand,
                       pq_operand *out) {
  static const pq_cast_type types[] = {[PQ_SQL_AFFINITY_BLOB] = PQ_CAST_TO_BLOB,
                                       [PQ_SQL_AFFINITY_TEXT] = PQ_CAST_TO_TEXT,
                                       [PQ_SQL_AFFINITY_NUMERIC] = PQ_CAST_TO_NUMERIC,
                                       [PQ_SQL_AFFINITY_INTEGER] = PQ_CAST_TO_INTEGER,
                                       [PQ_SQL_AFFINITY_REAL] = PQ_CAST_TO_REAL};
  out->affinity = pq_affinity_of_type(node->token.text, node->token.size);
  pq_cast_type type = types[out->affinity];
  out->vertex = cast(&self->graph, type, operand->vertex);
  out->collation = operand->collation;
  out->rank = operand->rank;
  out->is_cast = true;
}

static uint32_t combine_bits(pq_graph *graph, pq_op op, uint32_t a, uint32_t b) {
  a = cast(graph, PQ_CAST_TO_INTEGER, a);
  return pq_graph_apply(graph, op, a, cast(graph, PQ_CAST_TO_INTEGER, b));
}

/* ---- Comparisons */

static uint32_t compare(pq_planner *self, const pq_syntax_node *node, pq_op op, const pq_operand *a,
                        const pq_operand *b, bool is_mirrored) {
  return pq_lower_comparison(self, node->token.text, op, a, b, is_mirrored);
}

static uint32_t lower_case(pq_planner *self, const pq_syntax_node *node,
                           const pq_operand *operands) {
  bool has_base = node->count % 2 == 0;
  uint32_t result = operands[node->count - 1].vertex;
  for (uint32_t end = node->count - 1; end >= 2; end -= 2) {
    const pq_operand *when = &operands[end - 2];
    uint32_t test = has_base ? compare(self, node, PQ_OP_EQUAL, operands, when, false)
                             : convert(&self->graph, PQ_OP_TRUTH, when->vertex);
    result = pq_graph_choose(&self->graph, test, when[1].vertex, result);
  }
  return result;
}

/* ---- Syntax nodes */

static uint32_t lower_binary(pq_planner *self, const pq_syntax_node *node, const pq_operand *a,
                             const pq_operand *b) {
  pq_graph *graph = &self->graph;
  switch (node->kind) {
    case PQ_SYNTAX_ADD:
      return combine(graph, PQ_OP_ADD, PQ_OP_NUMBER, a->vertex, b->vertex);
    case PQ_SYNTAX_SUBTRACT:
      return combine(graph, PQ_OP_SUBTRACT, PQ_OP_NUMBER, a->vertex, b->vertex);
    case PQ_SYNTAX_MULTIPLY:
      return combine(graph, PQ_OP_MULTIPLY, PQ_OP_NUMBER, a->vertex, b->vertex);
    case PQ_SYNTAX_DIVIDE:
      return combine(graph, PQ_OP_DIVIDE, PQ_OP_NUMBER, a->vertex, b->vertex);
    case PQ_SYNTAX_REMAINDER:
      return combine(graph, PQ_OP_REMAINDER, PQ_OP_WHOLE, a->vertex, b->vertex);
    case PQ_SYNTAX_CONCATENATE:
      return pq_graph_apply(graph, PQ_OP_CONCATENATE, a->vertex, b->vertex);
    case PQ_SYNTAX_BIT_AND:
    case PQ_SYNTAX_BIT_OR:
    case PQ_SYNTAX_SHIFT_LEFT:
    case PQ_SYNTAX_SHIFT_RIGHT:
      return combine_bits(graph, PQ_OP_BIT_AND + (node->kind - PQ_SYNTAX_BIT_AND), a->vertex,
                          b->vertex);
    case PQ_SYNTAX_AND:
      return combine(graph, PQ_OP_AND, PQ_OP_TRUTH, a->vertex, b->vertex);
    case PQ_SYNTAX_OR:
      return combine(graph, PQ_OP_OR, PQ_OP_TRUTH, a->vertex, b->vertex);
    case PQ_SYNTAX_EQUAL:
      return pq_lower_equality(self, node->token.text, PQ_OP_EQUAL, a, b);
    case PQ_SYNTAX_NOT_EQUAL:
      if (a->width + b->width == 0) return compare(self, node, PQ_OP_NOT_EQUAL, a, b, false);
      return convert(graph, PQ_OP_NOT,
                     pq_lower_equality(self, node->token.text, PQ_OP_EQUAL, a, b));
    case PQ_SYNTAX_LESS:
      return compare(self, node, PQ_OP_LESS, a, b, false);
    case PQ_SYNTAX_LESS_EQUAL:
      return compare(self, node, PQ_OP_LESS_EQUAL, a, b, false);
    case PQ_SYNTAX_GREATER:
      return compare(self, node, PQ_OP_LESS, a, b, true);
    case PQ_SYNTAX_GREATER_EQUAL:
      return compare(self, node, PQ_OP_LESS_EQUAL, a, b, true);
    default:
      if (b->is_truth_word && a->width == 0)
        return combine(graph, PQ_OP_IS, PQ_OP_TRUTH, a->vertex, b->vertex);
      return pq_lower_equality(self, node->token.text, PQ_OP_IS, a, b);
  }
}

static uint32_t lower_operator(pq_planner *self, const pq_syntax_node *node,
                               const pq_operand *operands) {
  pq_graph *graph = &self->graph;
  switch (node->kind) {
    case PQ_SYNTAX_PLUS:
      return operands->vertex;
    case PQ_SYNTAX_MINUS:
      return combine(graph, PQ_OP_SUBTRACT, PQ_OP_NUMBER, integer(graph, 0), operands->vertex);
    case PQ_SYNTAX_BIT_NOT: {
      uint32_t bits = cast(graph, PQ_CAST_TO_INTEGER, operands->vertex);
      return pq_graph_apply(graph, PQ_OP_SUBTRACT, integer(graph, -1), bits);
    }
    case PQ_SYNTAX_NOT:
      return convert(graph, PQ_OP_NOT, convert(graph, PQ_OP_TRUTH, operands->vertex));
    case PQ_SYNTAX_BETWEEN: {
      uint32_t low = compare(self, node, PQ_OP_LESS_EQUAL, operands, &operands[1], true);
      uint32_t high = compare(self, node, PQ_OP_LESS_EQUAL, operands, &operands[2], false);
      return pq_graph_apply(graph, PQ_OP_AND, low, high);
    }
    case PQ_SYNTAX_IN:
      return pq_lower_in_list(self, node->token.text, operands, node->count);
    case PQ_SYNTAX_CASE:
      return lower_case(self, node, operands);
    default:
      return lower_binary(self, node, operands, &operands[1]);
  }
}

pq_operand pq_lower_collate(pq_planner *self, pq_operand operand, const pq_syntax_node *collate) {
  operand.collation = pq_collation_named(self, pq_unquote(self, collate->token));
  if (operand.collation == PQ_COLLATION_UNKNOWN) {
    pq_report_refusal(&self->report, collate->token.text, "the collation %.*s",
                      pq_report_extent(collate->token), collate->token.text);
  }
  operand.rank = PQ_HAS_EXPLICIT_COLLATION;
  operand.column = operand.extreme_of = NULL;
  operand.declared = NULL;
  return operand;
}

static bool takes_rows(const pq_syntax_node *node) {
  return node->kind == PQ_SYNTAX_EQUAL || node->kind == PQ_SYNTAX_NOT_EQUAL ||
         node->kind == PQ_SYNTAX_IS || node->kind == PQ_SYNTAX_IN_SELECT;
}

static bool takes_first_collation(const pq_planner *self, const pq_syntax_node *node) {
  return node->kind == PQ_SYNTAX_ROW ||
         (node->kind == PQ_SYNTAX_BETWEEN && !self->host->dialect.between_passes_collation);
}

/* A COLLATE holds for every expression around it, but some heed only their first operand. */
static pq_operand inherit(pq_planner *self, const pq_syntax_node *node,
                          const pq_operand *operands) {
  pq_operand result = {0};
  for (uint32_t i = 0; i < node->count; i++) {
    if (operands[i].width > 0 && !takes_rows(node))
      pq_report_refusal(&self->report, node->token.text, "that use of a row value");
    result.has_aggregate |= operands[i].has_aggregate;
    if (i >= node->argument_count || operands[i].rank != PQ_HAS_EXPLICIT_COLLATION) continue;
    if (i > 0 && takes_first_collation(self, node)) continue;
    bool is_reversed =
        node->kind == PQ_SYNTAX_LIKE || node->kind == PQ_SYNTAX_GLOB || node->is_operator;
    if (result.rank == PQ_HAS_NO_COLLATION || (is_reversed && i == 1))
      result.collation = operands[i].collation;
    result.rank = PQ_HAS_EXPLICIT_COLLATION;
  }
  if (node->kind == PQ_SYNTAX_IN && node->count == 1 && (result.has_aggregate || result.rank))
    pq_report_refusal(&self->report, node->token.text,
                      "an aggregate or a COLLATE in an empty list");
  return result;
}

static pq_operand lower_node(pq_planner *self, const pq_syntax_node *node,
                             const pq_operand *operands) {
  if (node->kind == PQ_SYNTAX_NAME) return pq_lower_name(self, node);
  if (node->kind < PQ_SYNTAX_NAME) {
    return (pq_operand){.vertex = pq_lower_literal(self, node),
                        .number = node->kind == PQ_SYNTAX_NUMBER ? &node->token : NULL};
  }
  pq_operand result = inherit(self, node, operands);
  if (node->kind == PQ_SYNTAX_COLLATE) return pq_lower_collate(self, *operands, node);
  if (node->kind == PQ_SYNTAX_PARAMETER) {
    result.vertex = pq_lower_literal(self, node);
  } else if (node->kind == PQ_SYNTAX_ROW) {
    pq_operand *elements = pq_planner_borrow(self, node->count, sizeof *elements);
    if (elements) result.elements = memcpy(elements, operands, node->count * sizeof *elements);
    if (elements) result.width = node->count;
  } else if (node->select) {
    pq_lower_subquery(self, node, operands, &result);
  } else if (node->kind == PQ_SYNTAX_CALL || node->kind == PQ_SYNTAX_LIKE ||
             node->kind == PQ_SYNTAX_GLOB) {
    pq_lower_call(self, node, operands, &result);
  } else if (node->kind == PQ_SYNTAX_CAST) {
    lower_cast(self, node, operands, &result);
  } else if (node->kind == PQ_SYNTAX_IN && node->count == 1) {
    const pq_dialect *dialect = &self->host->dialect;
    result.vertex = integer(&self->graph, node->is_negative);
    result.is_truth_word = dialect->folds_empty_in[node->has_call];
  } else {
    result.vertex = lower_operator(self, node, operands);
  }
  if (node->kind == PQ_SYNTAX_PLUS) {
    result.collation = operands->collation;
    result.rank = operands->rank;
    result.column = operands->column;
  }
  return result;
}

pq_operand pq_lower(pq_planner *self, pq_expression expression) {
  pq_operand *stack = pq_calloc(expression.count, sizeof *stack);
  if (!pq_report_allocation(&self->report, stack != NULL)) return (pq_operand){0};
  uint32_t height = 0;
  for (uint32_t i = 0; i < expression.count && pq_report_is_clean(&self->report); i++) {
    const pq_syntax_node *node = &expression.nodes[i];
    height -= node->count;
    stack[height] = lower_node(self, node, &stack[height]);
    height++;
  }
  pq_operand result = stack[0];
  pq_free(stack);
  if (result.width > 0)
    pq_report_refusal(&self->report, expression.text.start, "that use of a row value");
  return result;
}
