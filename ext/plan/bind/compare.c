/* Comparisons, with the affinities and collations that SQLite applies. */
#include <stdlib.h>

#include "base/memory.h"
#include "plan/bind/binder.h"
#include "scan/filter/comparison.h"
#include "value/collate.h"

/* ---- Collations */

pq_collation pq_collation_named(pq_planner *self, const char *name) {
  static const char *const own[PQ_COLLATION_COUNT] = {[PQ_COLLATION_BINARY] = "binary",
                                                      [PQ_COLLATION_NOCASE] = "nocase",
                                                      [PQ_COLLATION_RTRIM] = "rtrim"};
  for (pq_collation each = 0; each < PQ_COLLATION_COUNT; each++) {
    const char *known = own[each] ? own[each] : pq_collation_name(each);
    if (pq_name_compare(name, known) == 0 &&
        self->host->is_builtin_collation(self->host->context, known))
      return each;
  }
  return PQ_COLLATION_UNKNOWN;
}

pq_collation pq_collation_of(pq_planner *self, const pq_operand *operands, uint32_t count,
                             const char *at) {
  const pq_operand *best = operands;
  uint32_t texts = 0;
  for (const pq_operand *each = operands; each < operands + count; each++) {
    if (each->rank > best->rank) best = each;
    texts += pq_graph_may_be(&self->graph, each->vertex, PQ_MAY_BE_TEXT);
  }
  if (texts == 0) return PQ_COLLATION_BINARY;
  if (best->collation != PQ_COLLATION_UNKNOWN) return best->collation;
  pq_report_refusal(&self->report, at, "text whose collation is not known");
  return PQ_COLLATION_BINARY;
}

/* A column has one spelling for each value. */
bool pq_has_one_spelling(const pq_planner *self, uint32_t vertex, pq_collation collation) {
  const pq_table_column *origin = pq_origin_of(self, vertex);
  return collation == PQ_COLLATION_BINARY ||
         (origin && pq_type_collation(&origin->type) == collation);
}

/* ---- Affinities */

static uint32_t under_affinity(pq_graph *graph, pq_sql_affinity affinity, uint32_t vertex) {
  if (affinity < PQ_SQL_AFFINITY_TEXT) return vertex;
  return pq_graph_apply(graph, affinity == PQ_SQL_AFFINITY_TEXT ? PQ_OP_AS_TEXT : PQ_OP_AS_NUMERIC,
                        vertex, 0);
}

/* No affinity changes how two numbers compare, or two texts, unless it is the other operand's. */
static void check_affinity(pq_planner *self, const char *at, const pq_operand *a,
                           const pq_operand *b) {
  unsigned types = self->graph.vertices[a->vertex].types | self->graph.vertices[b->vertex].types;
  if ((a->has_unsure_affinity || b->has_unsure_affinity) && types & PQ_MAY_BE_TEXT &&
      types & PQ_MAY_BE_NUMBER)
    pq_report_refusal(&self->report, at, "a comparison whose affinity is not known");
}

static pq_sql_affinity affinity_between(const pq_graph *graph, const pq_operand *a,
                                        const pq_operand *b) {
  if (!pq_graph_may_be(graph, a->vertex, PQ_MAY_BE_NUMBER | PQ_MAY_BE_TEXT) ||
      !pq_graph_may_be(graph, b->vertex, PQ_MAY_BE_NUMBER | PQ_MAY_BE_TEXT)) {
    return PQ_SQL_AFFINITY_NONE; /* against NULL or a blob it changes nothing */
  }
  pq_sql_affinity stronger = PQ_MAX(a->affinity, b->affinity);
  bool has_both = a->affinity != PQ_SQL_AFFINITY_NONE && b->affinity != PQ_SQL_AFFINITY_NONE;
  return has_both && stronger == PQ_SQL_AFFINITY_TEXT ? PQ_SQL_AFFINITY_NONE : stronger;
}

/* ---- Comparisons */

/* Gives the vertex to compare the subject with. That is `other`, unless it is a bound that SQLite
 * would get wrong as a REAL: then it is the bound's digits. */
static uint32_t check_comparison(pq_planner *self, const pq_operand *subject, pq_relation relation,
                                 const pq_operand *other) {
  const pq_cell *value = pq_graph_value(&self->graph, other->vertex);
  const pq_table_column *column = subject->column;
  if (!column || !value || !pq_report_is_clean(&self->report)) return other->vertex;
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

static uint32_t as_compared(pq_graph *graph, pq_sql_affinity affinity, pq_collation collation,
                            uint32_t vertex) {
  return pq_graph_collate(graph, PQ_OP_SORT_KEY, collation,
                          under_affinity(graph, affinity, vertex));
}

uint32_t pq_lower_comparison(pq_planner *self, const char *at, pq_op op, const pq_operand *a,
                             const pq_operand *b, bool is_mirrored) {
  pq_graph *graph = &self->graph;
  bool is_ordered = op == PQ_OP_LESS || op == PQ_OP_LESS_EQUAL;
  bool is_less = (op == PQ_OP_LESS) != is_mirrored;
  pq_relation of_a = is_less ? PQ_RELATION_LESS : PQ_RELATION_GREATER;
  pq_relation of_b = is_less ? PQ_RELATION_GREATER : PQ_RELATION_LESS;
  uint32_t right = check_comparison(self, a, is_ordered ? of_a : PQ_RELATION_EQUAL, b);
  uint32_t left = check_comparison(self, b, is_ordered ? of_b : PQ_RELATION_EQUAL, a);
  check_affinity(self, at, a, b);
  pq_sql_affinity affinity = affinity_between(graph, a, b);
  pq_operand both[] = {*a, *b};
  both[0].vertex = left = under_affinity(graph, affinity, left);
  both[1].vertex = right = under_affinity(graph, affinity, right);
  bool has_texts =
      pq_graph_may_be(graph, left, PQ_MAY_BE_TEXT) && pq_graph_may_be(graph, right, PQ_MAY_BE_TEXT);
  pq_collation collation = has_texts ? pq_collation_of(self, both, 2, at) : PQ_COLLATION_BINARY;
  left = pq_graph_collate(graph, PQ_OP_SORT_KEY, collation, left);
  right = pq_graph_collate(graph, PQ_OP_SORT_KEY, collation, right);
  if (self->host->is_utf16 && is_ordered && collation == PQ_COLLATION_BINARY && has_texts)
    pq_report_refusal(&self->report, at, "ordering text in a UTF-16 database");
  return is_mirrored ? pq_graph_apply(graph, op, right, left)
                     : pq_graph_apply(graph, op, left, right);
}

uint32_t pq_lower_equality(pq_planner *self, const char *at, pq_op op, const pq_operand *a,
                           const pq_operand *b) {
  if (a->width + b->width == 0) return pq_lower_comparison(self, at, op, a, b, false);
  if (a->width != b->width)
    pq_report_refusal(&self->report, at, "a row value beside something else");
  pq_vertex_list tests = {0};
  for (uint32_t i = 0; i < PQ_MIN(a->width, b->width); i++)
    pq_vertex_list_append(
        &self->graph, &tests,
        pq_lower_comparison(self, at, op, &a->elements[i], &b->elements[i], false));
  return pq_conjunction(&self->graph, &tests);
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
uint32_t pq_lower_in_list(pq_planner *self, const char *at, const pq_operand *operands,
                          uint32_t count) {
  pq_graph *graph = &self->graph;
  pq_cell *cells = pq_planner_borrow(self, count, sizeof *cells);
  if (!cells) return 0;
  pq_collation collation = pq_collation_of(self, operands, 1, at);
  uint32_t subject = as_compared(graph, operands->affinity, collation, operands->vertex);
  uint32_t cell_count = 0;
  uint32_t result = 0;
  bool has_result = false;
  for (uint32_t i = 1; i < count; i++) {
    check_comparison(self, operands, PQ_RELATION_EQUAL, &operands[i]);
    check_affinity(self, at, operands, &(pq_operand){.vertex = operands[i].vertex});
    /* SQLite makes an equality of a list of one, where this would count. */
    if (count == 2 && operands[i].rank == PQ_HAS_EXPLICIT_COLLATION)
      pq_report_refusal(&self->report, at, "a COLLATE in a list");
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
