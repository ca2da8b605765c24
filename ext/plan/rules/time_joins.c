/* Joins on times hash and compare integers. The sort key of a time can be asked for as a count of
 * ticks, and a column of that tick has those ready. Any other text still has its usual key, so this
 * takes no risk. */
#include "plan/rules/join_tree.h"
#include "plan/stages/outline.h"

uint32_t pq_with_tick(pq_graph *graph, uint32_t key, pq_tick tick) {
  pq_vertex vertex = graph->vertices[key];
  vertex.count = tick;
  return vertex.op == PQ_OP_SORT_KEY ? pq_graph_add(graph, vertex) : key;
}

/* An INTEGER among the values could be taken for a count. */
static bool is_time_key(const pq_graph *graph, uint32_t key) {
  const pq_vertex *vertex = &graph->vertices[key];
  return vertex->op == PQ_OP_SORT_KEY && vertex->index == PQ_COLLATION_TIMESTAMP &&
         !pq_graph_may_be(graph, key, PQ_MAY_BE_NUMBER);
}

static pq_tick tick_of(const pq_planner *self, uint32_t key) {
  const pq_table_column *origin = pq_origin_of(self, self->graph.vertices[key].operands[0]);
  return pq_tick_of(origin ? &origin->type : NULL);
}

/* The probe side is the larger, so its tick is the one to use. */
pq_tick pq_common_tick(const pq_planner *self, uint32_t probe, uint32_t build) {
  if (!is_time_key(&self->graph, probe) || !is_time_key(&self->graph, build)) return PQ_TICK_NONE;
  return tick_of(self, probe) ? tick_of(self, probe) : tick_of(self, build);
}

void pq_key_times_in_joins(pq_planner *self, pq_join_tree *join) {
  if (join->rel) return;
  for (uint32_t i = 0; i < join->key_count; i++) {
    pq_tree_key *key = &join->keys[i];
    pq_tick tick = pq_common_tick(self, key->probe, key->build);
    key->key.tick = (uint8_t)tick;
    key->probe = pq_with_tick(&self->graph, key->probe, tick);
    key->build = pq_with_tick(&self->graph, key->build, tick);
  }
  pq_key_times_in_joins(self, join->probe);
  pq_key_times_in_joins(self, join->build);
}
