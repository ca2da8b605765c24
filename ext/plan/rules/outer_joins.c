#include "plan/rules/rules.h"

/* What is known of a vertex where some slots are NULL. It is kept in the vertex's `image`. */
enum { IS_NULL = 1, IS_NOT_TRUE = 2, IS_TRUE = 4 };

static uint32_t judge(const pq_graph *graph, const pq_vertex *vertex) {
  enum { NULL_RESULT = IS_NULL | IS_NOT_TRUE };
  uint32_t a = graph->vertices[vertex->operands[0]].image;
  uint32_t b = graph->vertices[vertex->operands[1]].image;
  unsigned op = vertex->op;
  if (op >= PQ_OP_ADD && op <= PQ_OP_LESS_EQUAL) return (a | b) & IS_NULL ? NULL_RESULT : 0;
  if (op == PQ_OP_IS) return a & b & IS_NULL ? IS_TRUE : 0;
  if (op == PQ_OP_AND) return ((a | b) & IS_NOT_TRUE) | (a & b & IS_NULL);
  if (op == PQ_OP_OR) return a & b & NULL_RESULT;
  if (op == PQ_OP_NOT && a & IS_TRUE) return IS_NOT_TRUE;
  bool passes_null = op == PQ_OP_IN || op == PQ_OP_NOT || op == PQ_OP_DATE_CALL ||
                     (op >= PQ_OP_TRUTH && op <= PQ_OP_CAST);
  return passes_null && a & IS_NULL ? NULL_RESULT : 0;
}

bool pq_rejects_nulls(pq_planner *self, const pq_vertex_list *filter, pq_rel_set rels) {
  pq_graph *graph = &self->graph;
  pq_vertex_list all = pq_graph_reach(graph, *filter, NULL);
  graph->vertices[0].image = IS_NULL | IS_NOT_TRUE;
  for (uint32_t i = 0; i < all.count; i++) {
    pq_vertex *vertex = &graph->vertices[all.vertices[i]];
    const pq_slot *slot = pq_slot_of(self, all.vertices[i]);
    vertex->image =
        slot && pq_rel_set_has(&rels, slot->rel) ? IS_NULL | IS_NOT_TRUE : judge(graph, vertex);
  }
  for (uint32_t i = 0; i < filter->count && pq_planner_is_clean(self); i++) {
    if (graph->vertices[filter->vertices[i]].image & IS_NOT_TRUE) return true;
  }
  return false;
}

/* If one side must be there, the other is the right side of a left join. */
static void simplify_full_join(pq_planner *self, pq_joins *joins) {
  pq_member *left = &joins->members[0], *right = &joins->members[1];
  if (pq_rejects_nulls(self, &joins->filter, pq_rel_gives(right->rel))) {
    pq_rel *other = left->rel;
    left->rel = right->rel;
    right->rel = other;
  }
  if (pq_rejects_nulls(self, &joins->filter, pq_rel_gives(left->rel))) right->role = PQ_ROLE_LEFT;
}

/* The ON of one that becomes inner may do the same to those before it. */
void pq_simplify_outer_joins(pq_planner *self, pq_joins *joins) {
  for (uint32_t i = joins->count; i-- > 0;) {
    pq_member *member = &joins->members[i];
    if (member->role == PQ_ROLE_FULL) simplify_full_join(self, joins);
    if (member->role != PQ_ROLE_LEFT ||
        !pq_rejects_nulls(self, &joins->filter, pq_rel_gives(member->rel)))
      continue;
    pq_vertex_list_extend(&self->graph, &joins->filter, &member->on);
    *member = (pq_member){.rel = member->rel};
  }
}
