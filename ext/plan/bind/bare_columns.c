/* A bare column is one outside both GROUP BY and the aggregates. SQLite takes it from the row that
 * has the query's min() or max(), or with neither from the first row of the group. */
#include "plan/bind/binder.h"

uint32_t pq_value_in_row(pq_planner *self, pq_row_choice row, uint32_t value) {
  pq_graph *graph = &self->graph;
  self->binder->scope->chooses_rows = true;
  uint32_t tagged = pq_graph_add(
      graph, (pq_vertex){.op = PQ_OP_TAG, .operands = {value, 0, row.key}, .index = row.chosen});
  pq_vertex untagged = {.op = PQ_OP_UNTAG,
                        .operands = {pq_graph_aggregate(graph, PQ_AGGREGATE_MIN, tagged)},
                        .count = graph->vertices[value].types};
  return pq_graph_add(graph, untagged);
}

/* Of several, the one that SQLite updates last decides. */
void pq_note_extreme(pq_planner *self, pq_row_choice row, bool is_plain) {
  pq_scope *scope = self->binder->scope;
  uint32_t call = pq_graph_aggregate(
      &self->graph, row.chosen == PQ_ROW_OF_MIN ? PQ_AGGREGATE_MIN : PQ_AGGREGATE_MAX, row.key);
  scope->has_unsure_row |= !is_plain;
  if (pq_vertex_list_has(&scope->extremes, call)) return;
  pq_vertex_list_append(&self->graph, &scope->extremes, call);
  scope->bare_row = row;
}

void pq_bind_bare_columns(pq_planner *self, const pq_block *block, const pq_uses *grouped) {
  pq_graph *graph = &self->graph;
  const pq_scope *scope = self->binder->scope;
  pq_rel_set own = pq_joins_give(&block->from);
  pq_vertex_list keys = pq_key_list_vertices(graph, &block->clauses.keys);
  pq_vertex_list all = pq_graph_reach_outside(graph, pq_uses_vertices(graph, grouped), &keys);
  pq_vertex_map map = {0};
  for (uint32_t i = 0; i < all.count; i++) {
    uint32_t vertex = all.vertices[i];
    const pq_slot *slot = pq_slot_of(self, vertex);
    if (pq_graph_is_aggregate(graph, vertex) || pq_vertex_list_has(&keys, vertex)) {
      pq_vertex_map_add(graph, &map, vertex, vertex);
    } else if (slot && pq_rel_set_has(&own, slot->rel)) {
      if (scope->has_unsure_row)
        pq_report_refusal(&self->report, NULL,
                          "a bare column beside a min() or max() with FILTER or DISTINCT");
      pq_vertex_map_add(graph, &map, vertex, pq_value_in_row(self, scope->bare_row, vertex));
    }
  }
  pq_uses_copy(graph, graph, &map, grouped);
}
