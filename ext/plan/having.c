/* Splits HAVING at AND. A part without an aggregate depends on the keys alone, so it moves to
 * WHERE, as it does in SQLite. There it can prune, and its rows are never grouped. */
#include "plan/compiler.h"

/* For each vertex up to `last`, whether it is an aggregate or is computed from one. */
static bool *mark_aggregated(pq_compiler *self, uint32_t last) {
  bool *is_aggregated = pq_compiler_borrow(self, (size_t)last + 1, sizeof *is_aggregated);
  for (uint32_t i = 1; is_aggregated && i <= last; i++) {
    const pq_vertex *vertex = &self->graph.vertices[i];
    is_aggregated[i] = vertex->op == PQ_VERTEX_AGGREGATE;
    for (int j = 0; j < 3; j++) is_aggregated[i] |= is_aggregated[vertex->operands[j]];
  }
  return is_aggregated;
}

pq_conjuncts pq_split_having(pq_compiler *self, uint32_t having, uint32_t *where) {
  pq_graph *graph = &self->graph;
  having = pq_graph_apply(graph, PQ_OP_TRUTH, having, 0);
  const bool *is_aggregated = mark_aggregated(self, having);
  bool *is_required = pq_compiler_borrow(self, (size_t)having + 1, sizeof *is_required);
  if (!is_aggregated || !is_required) return (pq_conjuncts){0};

  /* Operands have lower numbers, so one pass downwards reaches every part. */
  is_required[having] = true;
  for (uint32_t i = having; i > 0; i--) {
    const pq_vertex *vertex = &graph->vertices[i];
    if (!is_required[i] || !is_aggregated[i] || vertex->op != PQ_OP_AND) continue;
    is_required[vertex->operands[0]] = is_required[vertex->operands[1]] = true;
    is_required[i] = false;
  }
  pq_vertex_list kept = {0};
  for (uint32_t i = 0; i <= having; i++) {
    if (!is_required[i]) continue;
    /* Without GROUP BY there is a group even if WHERE leaves no row. */
    if (is_aggregated[i] || self->syntax.key_count == 0) {
      pq_vertex_list_append(self, &kept, i);
    } else {
      *where = pq_graph_apply(graph, PQ_OP_AND, pq_graph_apply(graph, PQ_OP_TRUTH, *where, 0), i);
    }
  }
  return (pq_conjuncts){.vertices = kept.vertices, .count = kept.count};
}
