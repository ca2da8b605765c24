/* A conjunct of HAVING without an aggregate depends on the keys alone, so it moves to WHERE, as it
 * does in SQLite. There it can prune, and its rows are never grouped. */
#include "plan/rules/rules.h"

void pq_push_having(pq_planner *self, pq_clauses *clauses) {
  pq_graph *graph = &self->graph;
  /* Without GROUP BY there is a group even if WHERE leaves no row. */
  if (clauses->is_aggregate && clauses->keys.count == 0) return;
  pq_vertex_list parts = {0}, kept = {0};
  pq_add_all_conjuncts(graph, &parts, &clauses->having);
  for (uint32_t i = 0; i < parts.count; i++) {
    bool has_aggregate = pq_graph_aggregates(graph, pq_just(&parts.vertices[i])).count > 0;
    pq_vertex_list_append(graph, has_aggregate ? &kept : &clauses->filter, parts.vertices[i]);
  }
  clauses->having = kept;
}
