/* Left joins and subqueries give at least one row for each row of the table that they are joined
 * to. So the first n rows of the result come from the first n of that table, if only it is filtered
 * and sorted. Those few then become the build side, whose keys prune the other tables. */
#include "plan/rules/rules.h"

pq_member *pq_find_driver(const pq_joins *joins) {
  pq_member *driver = NULL;
  for (pq_member *member = joins->members; member < joins->members + joins->count; member++) {
    if (member->role == PQ_ROLE_FULL || (driver && member->role == PQ_ROLE_INNER)) return NULL;
    if (member->role == PQ_ROLE_INNER) driver = member;
  }
  return driver && driver->rel->kind != PQ_REL_JOINS ? driver : NULL;
}

void pq_push_limit(pq_planner *self, pq_block *block) {
  pq_graph *graph = &self->graph;
  const pq_clauses *clauses = &block->clauses;
  pq_member *driver = pq_find_driver(&block->from);
  if (!driver || block->from.count == 1 || clauses->limit > INT32_MAX ||
      clauses->offset > INT32_MAX || pq_clauses_group(clauses) || clauses->ties.count > 0) {
    return;
  }
  pq_rel_set own = pq_rel_gives(driver->rel);
  pq_vertex_list early = pq_key_list_vertices(graph, &clauses->order);
  pq_vertex_list_extend(graph, &early, &block->from.filter);
  if (!pq_rel_set_within(pq_rels_read(self, early), own)) return;

  pq_block *first = pq_block_over(self, driver->rel);
  pq_rel *rel = pq_rel_of_subquery(self, pq_subquery_of_block(self, first));
  if (!rel) return;
  rel->subquery->use_count = 1;
  first->from.filter = block->from.filter;
  first->clauses.order = pq_clauses_copy(graph, clauses).order;
  first->clauses.limit = clauses->offset + clauses->limit;
  block->from.filter = (pq_vertex_list){0};
  block->clauses.order.count = 0;
  driver->rel = rel;
  pq_uses uses = pq_block_uses(graph, block);
  pq_vertex_map map = {.from = pq_slots_read(self, pq_uses_vertices(graph, &uses), own)};
  first->clauses.outputs = map.from;
  for (uint32_t i = 0; i < map.from.count; i++)
    pq_vertex_list_append(graph, &map.to, pq_rel_column(self, rel, i));
  pq_uses_copy(graph, graph, &map, &uses);
}
