/* Sums of one integer column under different constants, such as sum(x + 1), sum(x + 2) and
 * sum(3 * x), share their work: each is computed from the column's own sum and count.
 *
 * That is right unless some row's value overflows and becomes a REAL, which the column's minimum
 * and maximum show. The step then fails, and the query runs again from its cautious plan. */
#include "plan/stages/compiler.h"

enum { FEWEST_SHARERS = 4 }; /* as many as the states that they share */

/* The column in an aggregate such as sum(x + 1) or sum(2 * x); or 0. */
static uint32_t summed_column(const pq_graph *graph, uint32_t vertex) {
  const pq_vertex *sum = &graph->vertices[vertex], *each = &graph->vertices[sum->operands[0]];
  if (sum->index != PQ_AGGREGATE_SUM || sum->count > 0 || each->op < PQ_OP_ADD ||
      each->op > PQ_OP_MULTIPLY)
    return 0;
  int side = pq_graph_value(graph, each->operands[0]) != NULL;
  uint32_t column = each->operands[side], constant = each->operands[!side];
  bool is_shareable = graph->vertices[column].op == PQ_OP_READ && constant &&
                      pq_graph_value(graph, constant) &&
                      !pq_graph_may_be(graph, column, ~PQ_MAY_BE_INTEGER) &&
                      !pq_graph_may_be(graph, constant, ~PQ_MAY_BE_INTEGER);
  return is_shareable ? column : 0;
}

/* The value, or an overflow if it is a REAL. */
static uint32_t require_integer(pq_graph *graph, uint32_t value) {
  uint32_t is_real = pq_graph_apply(graph, PQ_OP_IS, pq_graph_apply(graph, PQ_OP_TYPEOF, value, 0),
                                    pq_graph_text_constant(graph, "real"));
  uint32_t overflow =
      pq_graph_apply(graph, PQ_OP_ABS, pq_graph_constant(graph, pq_cell_integer(INT64_MIN)), 0);
  return pq_graph_choose(graph, is_real, overflow, value);
}

static uint32_t share_sum(pq_graph *graph, uint32_t sum, uint32_t column) {
  const pq_vertex each = graph->vertices[graph->vertices[sum].operands[0]];
  int side = each.operands[1] == column;
  uint32_t constant = each.operands[!side];
  pq_vertex all = {.op = each.op};
  all.operands[side] = pq_graph_aggregate(graph, PQ_AGGREGATE_SUM, column);
  all.operands[!side] = each.op == PQ_OP_MULTIPLY
                            ? constant
                            : pq_graph_apply(graph, PQ_OP_MULTIPLY, constant,
                                             pq_graph_aggregate(graph, PQ_AGGREGATE_COUNT, column));
  uint32_t total = pq_graph_add(graph, all);

  /* A REAL at either end makes the total a REAL, and adds nothing to it. */
  uint32_t zero = pq_graph_constant(graph, pq_cell_integer(0));
  all.operands[!side] = constant;
  for (pq_aggregate end = PQ_AGGREGATE_MIN; end <= PQ_AGGREGATE_MAX; end++) {
    all.operands[side] = pq_graph_aggregate(graph, end, column);
    total = pq_graph_apply(graph, PQ_OP_ADD, total,
                           pq_graph_apply(graph, PQ_OP_MULTIPLY, pq_graph_add(graph, all), zero));
  }
  return require_integer(graph, total);
}

pq_vertex_map pq_share_sums(pq_compiler *self, const pq_vertex_list *aggregates) {
  pq_graph *graph = &self->graph;
  pq_vertex_map map = {0};
  if (self->outline->is_cautious || aggregates->count > PQ_QUERY_MOST_COLUMNS) return map;
  for (uint32_t i = 0; i < aggregates->count; i++) {
    uint32_t column = summed_column(graph, aggregates->vertices[i]), count = 0;
    for (uint32_t k = 0; column && count < FEWEST_SHARERS && k < aggregates->count; k++)
      count += summed_column(graph, aggregates->vertices[k]) == column;
    if (count < FEWEST_SHARERS) continue;
    pq_vertex_map_add(graph, &map, aggregates->vertices[i],
                      share_sum(graph, aggregates->vertices[i], column));
    self->takes_risks = true;
  }
  return map;
}
