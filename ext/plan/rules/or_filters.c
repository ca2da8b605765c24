/* `(a.k = b.k AND a.x = 1 AND b.y = 2) OR (a.k = b.k AND a.x = 3)` implies `a.k = b.k`, which makes
 * a hash join, and `a.x = 1 OR a.x = 3`, which the scan of a can apply. The OR itself stays. */
#include "plan/rules/rules.h"

enum { MOST_ARMS = 64 };

typedef struct disjunction {
  pq_vertex_list arms[MOST_ARMS]; /* the conjuncts of each */
  uint32_t count;
} disjunction;

static bool list_arms(pq_graph *graph, uint32_t vertex, disjunction *out) {
  for (out->count = 0; out->count < MOST_ARMS;) {
    const pq_vertex chain = graph->vertices[vertex];
    pq_vertex_list *arm = &out->arms[out->count++];
    *arm = (pq_vertex_list){0};
    pq_add_conjuncts(graph, arm, chain.op == PQ_OP_OR ? chain.operands[1] : vertex);
    if (chain.op != PQ_OP_OR) return true;
    vertex = chain.operands[0];
  }
  return false;
}

static pq_vertex_list find_common(pq_graph *graph, const disjunction *all) {
  pq_vertex_list common = {0};
  for (uint32_t i = 0; i < all->arms->count; i++) {
    uint32_t conjunct = all->arms->vertices[i], arm = 1;
    while (arm < all->count && pq_graph_spend(graph, all->arms[arm].count / PQ_CHEAP_STEPS) &&
           pq_vertex_list_has(&all->arms[arm], conjunct)) {
      arm++;
    }
    if (arm == all->count) pq_vertex_list_append(graph, &common, conjunct);
  }
  return common;
}

static void restrict_member(pq_planner *self, const disjunction *all, const pq_vertex_list *common,
                            pq_rel_set rels, pq_vertex_list *filter) {
  uint32_t any = 0;
  for (uint32_t i = 0; i < all->count; i++) {
    pq_vertex_list own = {0};
    for (uint32_t k = 0; k < all->arms[i].count; k++) {
      uint32_t conjunct = all->arms[i].vertices[k];
      if (!pq_vertex_list_has(common, conjunct) &&
          pq_rel_set_within(pq_rels_read_by(self, conjunct), rels))
        pq_vertex_list_append(&self->graph, &own, conjunct);
    }
    if (own.count == 0) return;
    uint32_t arm = pq_conjunction(&self->graph, &own);
    any = i == 0 ? arm : pq_graph_apply(&self->graph, PQ_OP_OR, any, arm);
  }
  pq_add_conjuncts(&self->graph, filter, any);
}

void pq_add_implied(pq_planner *self, const pq_joins *joins, pq_vertex_list *filter) {
  disjunction all;
  for (uint32_t i = 0, count = filter->count; i < count && pq_planner_is_clean(self); i++) {
    uint32_t vertex = filter->vertices[i];
    if (self->graph.vertices[vertex].op != PQ_OP_OR || !list_arms(&self->graph, vertex, &all))
      continue;
    pq_vertex_list common = find_common(&self->graph, &all);
    pq_vertex_list_extend(&self->graph, filter, &common);
    pq_rel_set reads = pq_rels_read_by(self, vertex);
    for (uint32_t k = 0; k < joins->count; k++) {
      pq_rel_set rels = pq_member_gives(&joins->members[k]);
      if (pq_rel_sets_meet(reads, rels) && !pq_rel_set_within(reads, rels))
        restrict_member(self, &all, &common, rels, filter);
    }
  }
}
