/* Where the joins that subqueries have become are placed. Most go with the tables of their SELECT.
 * One that is used after GROUP BY, as in `HAVING sum(x) > (SELECT ...)`, is joined to the groups,
 * in a block of its own. */
#include "plan/bind/binder.h"

typedef struct splitter {
  pq_planner *planner;
  pq_graph *graph;
  pq_vertex_list keys;
  pq_uses uses; /* of what comes after grouping */
  pq_joins late;
} splitter;

/* The relations that are read after grouping, and neither in an aggregate nor in a key. */
static pq_rel_set read_late(const splitter *self) {
  pq_vertex_list all =
      pq_graph_reach_outside(self->graph, pq_uses_vertices(self->graph, &self->uses), &self->keys);
  pq_vertex_list slots = {0};
  for (uint32_t i = 0; i < all.count; i++) {
    if (pq_slot_of(self->planner, all.vertices[i]) &&
        !pq_vertex_list_has(&self->keys, all.vertices[i]))
      pq_vertex_list_append(self->graph, &slots, all.vertices[i]);
  }
  return pq_rels_read(self->planner, slots);
}

/* A join may read the ones before it, so the last is looked at first. */
static void sort_joins(splitter *self, const pq_joins *pending, pq_block *block) {
  bool *is_late = pq_planner_borrow(self->planner, pending->count, sizeof *is_late);
  for (uint32_t i = pending->count; is_late && block->clauses.is_aggregate && i-- > 0;) {
    is_late[i] = pq_rel_sets_meet(read_late(self), pq_member_gives(&pending->members[i]));
    if (is_late[i]) pq_uses_add_list(self->graph, &self->uses, &pending->members[i].on);
  }
  for (uint32_t i = 0; is_late && i < pending->count; i++)
    pq_joins_add(self->planner, is_late[i] ? &self->late : &block->from, pending->members[i]);
}

/* `block` keeps its grouping, and the rest of its clauses move to the new block. */
static pq_block *split(splitter *self, pq_block *block) {
  pq_planner *planner = self->planner;
  pq_rel *groups = pq_rel_of_subquery(planner, pq_subquery_of_block(planner, block));
  pq_block *outer = pq_block_over(planner, groups);
  if (!outer) return NULL;
  pq_clauses *clauses = &outer->clauses;
  *clauses = block->clauses;
  block->clauses = pq_no_clauses();
  block->clauses.is_aggregate = true;
  block->clauses.keys = clauses->keys;
  block->clauses.chooses_rows = clauses->chooses_rows;
  clauses->is_aggregate = clauses->chooses_rows = false;
  clauses->keys = (pq_key_list){0};
  for (uint32_t i = 0; i < block->clauses.keys.count && clauses->distinct.count == 0; i++) {
    pq_key_list_append(self->graph, &clauses->ties, block->clauses.keys.items[i]);
  }
  self->uses = (pq_uses){0};
  pq_uses_add_grouped(self->graph, &self->uses, clauses);
  pq_uses_add_joins(self->graph, &self->uses, &self->late);

  pq_vertex_list moved =
      pq_graph_aggregates(self->graph, pq_uses_vertices(self->graph, &self->uses));
  pq_vertex_list_extend(self->graph, &moved, &self->keys);
  pq_vertex_map map = {0};
  for (uint32_t i = 0; i < moved.count; i++) {
    if (pq_graph_value(self->graph, moved.vertices[i])) continue;
    uint32_t column = pq_vertex_list_place(self->graph, &block->clauses.outputs, moved.vertices[i]);
    pq_vertex_map_add(self->graph, &map, moved.vertices[i], pq_rel_column(planner, groups, column));
  }
  pq_uses_copy(self->graph, self->graph, &map, &self->uses);
  for (uint32_t i = 0; i < self->late.count; i++)
    pq_joins_add(planner, &outer->from, self->late.members[i]);
  outer->from.filter = clauses->having;
  clauses->having = (pq_vertex_list){0};
  return outer;
}

pq_block *pq_place_pending(pq_planner *self, pq_block *block) {
  pq_graph *graph = &self->graph;
  splitter all = {self, graph, pq_key_list_vertices(graph, &block->clauses.keys), {0}, {0}};
  pq_uses_add_grouped(graph, &all.uses, &block->clauses);
  sort_joins(&all, &self->binder->scope->pending, block);
  if (!block->clauses.is_aggregate || !pq_planner_is_clean(self)) return block;

  pq_bind_bare_columns(self, block, &all.uses);
  block->clauses.chooses_rows = self->binder->scope->chooses_rows;
  return all.late.count > 0 ? split(&all, block) : block;
}
