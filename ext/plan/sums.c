/* Sums of one integer column under different constants, such as sum(x + 1), sum(x + 2) and
 * sum(3 * x), share their work: each is computed from the column's own sum and count.
 *
 * That is right unless some row's value overflows and becomes a REAL, which the column's minimum
 * and maximum show. The step then fails, and the query runs again from its cautious plan. */
#include "plan/compiler.h"

enum { FEWEST_SHARERS = 4 }; /* as many as the states that they share */

/* The name in a call such as sum(name + 1) or sum(2 * name); or NULL. */
static const pq_syntax_node *summed_name(const pq_syntax *syntax, const pq_syntax_node *call) {
  if (call->kind != PQ_SYNTAX_CALL || call->count != 1 || call->is_distinct ||
      call - syntax->nodes < 3 || call[-1].kind < PQ_SYNTAX_ADD ||
      call[-1].kind > PQ_SYNTAX_MULTIPLY || !pq_token_names(call->token, "sum")) {
    return NULL;
  }
  const pq_syntax_node *left = call - 3, *right = call - 2;
  if (left->kind == PQ_SYNTAX_NAME && right->kind == PQ_SYNTAX_NUMBER) return left;
  return left->kind == PQ_SYNTAX_NUMBER && right->kind == PQ_SYNTAX_NAME ? right : NULL;
}

static bool is_shared(const pq_syntax *syntax, const pq_syntax_node *call) {
  const pq_syntax_node *name = summed_name(syntax, call);
  uint32_t count = 0;
  for (uint32_t i = 0; name && count < FEWEST_SHARERS && i < syntax->node_count; i++) {
    const pq_syntax_node *other = summed_name(syntax, &syntax->nodes[i]);
    count += other && pq_token_names_same(other->token, name->token);
  }
  return count == FEWEST_SHARERS;
}

/* The value, or an overflow if it is a REAL. */
static uint32_t require_integer(pq_graph *graph, uint32_t value) {
  uint32_t is_real = pq_graph_apply(graph, PQ_OP_IS, pq_graph_apply(graph, PQ_OP_TYPEOF, value, 0),
                                    pq_graph_text_constant(graph, "real"));
  uint32_t overflow =
      pq_graph_apply(graph, PQ_OP_ABS, pq_graph_constant(graph, pq_cell_integer(INT64_MIN)), 0);
  return pq_graph_choose(graph, is_real, overflow, value);
}

uint32_t pq_share_sum(pq_compiler *self, const pq_syntax_node *call, uint32_t summand) {
  pq_graph *graph = &self->graph;
  const pq_vertex each = graph->vertices[summand];
  if (self->is_cautious || each.op < PQ_OP_ADD || each.op > PQ_OP_MULTIPLY) return 0;
  int side = pq_graph_value(graph, each.operands[0]) != NULL; /* of the column */
  uint32_t column = each.operands[side], constant = each.operands[!side];
  if (graph->vertices[column].op != PQ_OP_READ || !pq_graph_value(graph, constant) ||
      pq_graph_may_be(graph, column, ~PQ_MAY_BE_INTEGER) ||
      pq_graph_may_be(graph, constant, ~PQ_MAY_BE_INTEGER) || !is_shared(&self->syntax, call)) {
    return 0;
  }
  self->takes_risks = true;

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
