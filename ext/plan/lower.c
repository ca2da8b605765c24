/* From the syntax nodes of an expression to the graph, with the conversions that SQLite makes. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "expr/casts.h"
#include "plan/compiler.h"
#include "scan/filter/comparison.h"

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

/* SQLite goes by parts of the name, and the first of these that it finds anywhere decides. */
static pq_cast_type cast_type_named(pq_token name) {
  static const struct {
    const char *part;
    pq_cast_type type;
  } rules[] = {{"int", PQ_CAST_TO_INTEGER}, {"char", PQ_CAST_TO_TEXT}, {"clob", PQ_CAST_TO_TEXT},
               {"text", PQ_CAST_TO_TEXT},   {"blob", PQ_CAST_TO_BLOB}, {"real", PQ_CAST_TO_REAL},
               {"floa", PQ_CAST_TO_REAL},   {"doub", PQ_CAST_TO_REAL}};
  for (size_t i = 0; i < PQ_COUNT(rules); i++) {
    char part[sizeof "char"] = "";
    size_t size = strlen(rules[i].part);
    for (size_t at = 0; at + size <= name.size; at++) {
      if (pq_name_compare(memcpy(part, name.text + at, size), rules[i].part) == 0)
        return rules[i].type;
    }
  }
  return PQ_CAST_TO_NUMERIC;
}

/* In a UTF-16 database, SQLite takes the bytes of a blob for UTF-16 and gives those of a text so.
 */
static void refuse_recoding(pq_compiler *self, const pq_syntax_node *node, uint32_t vertex,
                            unsigned types) {
  if (self->host->is_utf16 && pq_graph_may_be(&self->graph, vertex, types)) {
    pq_report_refusal(&self->report, node->token.text,
                      "converting to or from a blob in a UTF-16 database");
  }
}

/* The result has the type's affinity, and keeps the operand's collation. */
static void lower_cast(pq_compiler *self, const pq_syntax_node *node, const pq_operand *operand,
                       pq_operand *out) {
  pq_cast_type type = cast_type_named(node->token);
  refuse_recoding(self, node, operand->vertex,
                  type == PQ_CAST_TO_BLOB ? PQ_MAY_BE_NUMBER | PQ_MAY_BE_TEXT : PQ_MAY_BE_BLOB);
  out->vertex = cast(&self->graph, type, operand->vertex);
  out->collator = operand->collator;
  if (type != PQ_CAST_TO_BLOB)
    out->affinity = type == PQ_CAST_TO_TEXT ? PQ_AFFINITY_TEXT : PQ_AFFINITY_NUMERIC;
}

static uint32_t combine_bits(pq_graph *graph, pq_op op, uint32_t a, uint32_t b) {
  a = cast(graph, PQ_CAST_TO_INTEGER, a);
  return pq_graph_apply(graph, op, a, cast(graph, PQ_CAST_TO_INTEGER, b));
}

/* ---- Comparisons */

static uint32_t under_affinity(pq_graph *graph, pq_affinity affinity, uint32_t vertex) {
  if (affinity == PQ_AFFINITY_NONE) return vertex;
  return convert(graph, affinity == PQ_AFFINITY_TEXT ? PQ_OP_AS_TEXT : PQ_OP_AS_NUMERIC, vertex);
}

static bool has_affinity(const pq_operand *operand) {
  return operand->is_column || operand->affinity != PQ_AFFINITY_NONE;
}

static pq_affinity affinity_between(const pq_operand *a, const pq_operand *b) {
  if (!has_affinity(a) || !has_affinity(b)) return has_affinity(a) ? a->affinity : b->affinity;
  bool is_numeric = a->affinity == PQ_AFFINITY_NUMERIC || b->affinity == PQ_AFFINITY_NUMERIC;
  return is_numeric ? PQ_AFFINITY_NUMERIC : PQ_AFFINITY_NONE;
}

/* Gives the vertex to compare the subject with. That is `other`, unless it is a bound that SQLite
 * would get wrong as a REAL: then it is the bound's digits. */
static uint32_t check_comparison(pq_compiler *self, const pq_operand *subject, pq_relation relation,
                                 const pq_operand *other) {
  const pq_cell *value = pq_graph_value(&self->graph, other->vertex);
  const pq_table_column *column = subject->collator;
  if (!column || !value || !pq_report_is_clean(&self->report)) return other->vertex;
  if (!subject->is_column && has_affinity(subject))
    return other->vertex; /* a CAST says what is meant */
  if (self->graph.vertices[subject->vertex].op == PQ_OP_CAST) return other->vertex;
  pq_comparison comparison = {relation, pq_literal_of_cell(value), .is_typed = true};
  pq_parsed_number written;
  if (other->number && pq_parse_number((const uint8_t *)other->number->text,
                                       (uint32_t)other->number->size, &written)) {
    comparison.written = &written;
  }
  self->report.status =
      pq_comparison_check(&column->type, column->name, &comparison, self->report.error);
  pq_misjudged misjudged;
  if (!pq_comparison_misjudges(&column->type, &comparison, &misjudged)) return other->vertex;
  char digits[PQ_BOUND_TEXT_SIZE];
  uint32_t size = (uint32_t)pq_comparison_bound(&comparison, digits);
  return pq_graph_constant(&self->graph, pq_cell_bytes(PQ_CELL_TEXT, (uint8_t *)digits, size));
}

static uint32_t as_compared(pq_graph *graph, pq_affinity affinity, pq_collation collation,
                            uint32_t vertex) {
  return pq_graph_collate(graph, PQ_OP_SORT_KEY, collation,
                          under_affinity(graph, affinity, vertex));
}

/* `a op b`, or with `is_mirrored`, `b op a` where `a` is still the one on the left in the text. */
static uint32_t compare(pq_compiler *self, const pq_syntax_node *node, pq_op op,
                        const pq_operand *a, const pq_operand *b, bool is_mirrored) {
  pq_graph *graph = &self->graph;
  bool is_ordered = op == PQ_OP_LESS || op == PQ_OP_LESS_EQUAL;
  bool is_less = (op == PQ_OP_LESS) != is_mirrored;
  pq_relation of_a = is_less ? PQ_RELATION_LESS : PQ_RELATION_GREATER;
  pq_relation of_b = is_less ? PQ_RELATION_GREATER : PQ_RELATION_LESS;
  uint32_t right = check_comparison(self, a, is_ordered ? of_a : PQ_RELATION_EQUAL, b);
  uint32_t left = check_comparison(self, b, is_ordered ? of_b : PQ_RELATION_EQUAL, a);
  pq_affinity affinity = affinity_between(a, b);
  if (!pq_graph_may_be(graph, a->vertex, PQ_MAY_BE_NUMBER | PQ_MAY_BE_TEXT) ||
      !pq_graph_may_be(graph, b->vertex, PQ_MAY_BE_NUMBER | PQ_MAY_BE_TEXT)) {
    affinity = PQ_AFFINITY_NONE; /* against NULL or a blob it changes nothing */
  }
  pq_collation collation = pq_collation_between(a, b);
  left = as_compared(graph, affinity, collation, left);
  right = as_compared(graph, affinity, collation, right);
  if (self->host->is_utf16 && is_ordered && collation == PQ_COLLATION_BINARY &&
      pq_graph_may_be(graph, left, PQ_MAY_BE_TEXT) &&
      pq_graph_may_be(graph, right, PQ_MAY_BE_TEXT)) {
    pq_report_refusal(&self->report, node->token.text, "ordering text in a UTF-16 database");
  }
  return is_mirrored ? pq_graph_apply(graph, op, right, left)
                     : pq_graph_apply(graph, op, left, right);
}

static int compare_cells(const void *a, const void *b) {
  return pq_cell_compare(*(const pq_cell *)a, *(const pq_cell *)b);
}

static uint32_t look_up(pq_graph *graph, uint32_t subject, pq_cell *cells, uint32_t count) {
  qsort(cells, count, sizeof *cells, compare_cells);
  uint32_t kept = 1;
  for (uint32_t i = 1; i < count; i++) {
    if (!pq_cell_equal(cells[kept - 1], cells[i])) cells[kept++] = cells[i];
  }
  return pq_graph_add(
      graph, (pq_vertex){.op = PQ_OP_IN, .operands = {subject}, .cells = cells, .count = kept});
}

/* Only the left side's affinity and collation count. */
static uint32_t lower_in(pq_compiler *self, const pq_operand *operands, uint32_t count) {
  pq_graph *graph = &self->graph;
  pq_cell *cells = pq_compiler_borrow(self, count, sizeof *cells);
  if (!cells) return 0;
  pq_collation collation = pq_collation_between(operands, operands);
  uint32_t subject = as_compared(graph, operands->affinity, collation, operands->vertex);
  uint32_t cell_count = 0;
  uint32_t result = 0;
  bool has_result = false;
  for (uint32_t i = 1; i < count; i++) {
    check_comparison(self, operands, PQ_RELATION_EQUAL, &operands[i]);
    uint32_t item = as_compared(graph, operands->affinity, collation, operands[i].vertex);
    const pq_cell *value = pq_graph_value(graph, item);
    if (value) {
      cells[cell_count++] = *value;
      continue;
    }
    uint32_t test = pq_graph_apply(graph, PQ_OP_EQUAL, subject, item);
    result = has_result ? pq_graph_apply(graph, PQ_OP_OR, result, test) : test;
    has_result = true;
  }
  if (cell_count == 0) return result;
  uint32_t listed = look_up(graph, subject, cells, cell_count);
  return has_result ? pq_graph_apply(graph, PQ_OP_OR, listed, result) : listed;
}

static uint32_t lower_case(pq_compiler *self, const pq_syntax_node *node,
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

static uint32_t lower_binary(pq_compiler *self, const pq_syntax_node *node, const pq_operand *a,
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
      refuse_recoding(self, node, a->vertex, PQ_MAY_BE_BLOB);
      refuse_recoding(self, node, b->vertex, PQ_MAY_BE_BLOB);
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
      return compare(self, node, PQ_OP_EQUAL, a, b, false);
    case PQ_SYNTAX_NOT_EQUAL:
      return compare(self, node, PQ_OP_NOT_EQUAL, a, b, false);
    case PQ_SYNTAX_LESS:
      return compare(self, node, PQ_OP_LESS, a, b, false);
    case PQ_SYNTAX_LESS_EQUAL:
      return compare(self, node, PQ_OP_LESS_EQUAL, a, b, false);
    case PQ_SYNTAX_GREATER:
      return compare(self, node, PQ_OP_LESS, a, b, true);
    case PQ_SYNTAX_GREATER_EQUAL:
      return compare(self, node, PQ_OP_LESS_EQUAL, a, b, true);
    default:
      if (b->is_truth_word) return combine(graph, PQ_OP_IS, PQ_OP_TRUTH, a->vertex, b->vertex);
      return compare(self, node, PQ_OP_IS, a, b, false);
  }
}

static uint32_t lower_operator(pq_compiler *self, const pq_syntax_node *node,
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
      return lower_in(self, operands, node->count);
    case PQ_SYNTAX_CASE:
      return lower_case(self, node, operands);
    default:
      return lower_binary(self, node, operands, &operands[1]);
  }
}

static pq_operand lower_node(pq_compiler *self, const pq_syntax_node *node,
                             const pq_operand *operands) {
  if (node->kind == PQ_SYNTAX_NAME) return pq_lower_name(self, node);
  if (node->kind < PQ_SYNTAX_NAME) {
    return (pq_operand){.vertex = pq_lower_literal(self, node),
                        .number = node->kind == PQ_SYNTAX_NUMBER ? &node->token : NULL};
  }
  pq_operand result = {0};
  for (uint32_t i = 0; i < node->count; i++) {
    if (!result.aggregate) result.aggregate = operands[i].aggregate;
    if (!result.ungrouped) result.ungrouped = operands[i].ungrouped;
  }
  if (node->kind == PQ_SYNTAX_CALL || node->kind == PQ_SYNTAX_LIKE ||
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
    if (node->kind == PQ_SYNTAX_PLUS) result.collator = operands->collator;
  }
  if (self->graph.vertices[result.vertex].is_key) result.ungrouped = NULL;
  return result;
}

pq_operand pq_lower(pq_compiler *self, pq_expression expression) {
  pq_operand *stack = pq_calloc(expression.count, sizeof *stack);
  if (!pq_report_allocation(&self->report, stack != NULL)) return (pq_operand){0};
  uint32_t height = 0;
  for (uint32_t i = 0; i < expression.count && pq_report_is_clean(&self->report); i++) {
    const pq_syntax_node *node = &self->syntax.nodes[expression.first + i];
    height -= node->count;
    stack[height] = lower_node(self, node, &stack[height]);
    height++;
  }
  pq_operand result = stack[0];
  pq_free(stack);
  return result;
}
