/* Flattening lets the tables of a subquery be joined in any order with those around it, and lets
 * the outer query group their rows where they are decoded. */
#include "plan/rules/rules.h"

bool pq_is_plain(const pq_subquery *subquery) {
  for (uint32_t i = 0; i < subquery->block_count; i++) {
    if (!pq_clauses_are_plain(&subquery->blocks[i]->clauses)) return false;
  }
  return true;
}

static void flatten_below(pq_planner *self, const pq_joins *joins) {
  for (uint32_t i = 0; i < joins->count; i++) {
    const pq_rel *rel = joins->members[i].rel;
    if (rel->kind == PQ_REL_SUBQUERY) pq_flatten(self, rel->subquery);
    flatten_below(self, &rel->joins);
  }
}

/* On the side of an outer join that may be missing, an output such as 1 must be NULL. So only an
 * inner member of the block itself is flattened. */
static bool should_flatten(const pq_member *member, uint32_t member_count) {
  const pq_subquery *subquery = member->rel->subquery;
  return member->role == PQ_ROLE_INNER && subquery && subquery->use_count == 1 &&
         subquery->block_count == 1 && pq_is_plain(subquery) &&
         member_count + subquery->blocks[0]->from.count <= PQ_QUERY_MOST_MEMBERS;
}

/* A SELECT without FROM leaves one row of no columns, which need not be joined to anything. */
static void drop_single_rows(pq_joins *joins) {
  uint32_t inner_count = 0, kept = 0;
  for (uint32_t i = 0; i < joins->count; i++)
    inner_count += joins->members[i].role == PQ_ROLE_INNER;
  for (uint32_t i = 0; i < joins->count; i++) {
    pq_member member = joins->members[i];
    if (inner_count > 1 && member.role == PQ_ROLE_INNER && member.rel->kind == PQ_REL_VALUES &&
        member.rel->width == 0) {
      inner_count--;
    } else {
      joins->members[kept++] = member;
    }
  }
  joins->count = kept;
}

static void flatten_block(pq_planner *self, pq_block *block) {
  pq_graph *graph = &self->graph;
  pq_joins flat = {.filter = block->from.filter};
  pq_vertex_map map = {0};
  for (uint32_t i = 0; i < block->from.count; i++) {
    const pq_member *member = &block->from.members[i];
    if (!should_flatten(member, flat.count + block->from.count - i - 1)) {
      pq_joins_add(self, &flat, *member);
      continue;
    }
    const pq_block *inner = member->rel->subquery->blocks[0];
    for (uint32_t k = 0; k < inner->from.count; k++)
      pq_joins_add(self, &flat, inner->from.members[k]);
    pq_vertex_list_extend(graph, &flat.filter, &inner->from.filter);
    pq_vertex_map outputs = pq_map_into_block(self, member->rel, inner);
    pq_vertex_list_extend(graph, &map.from, &outputs.from);
    pq_vertex_list_extend(graph, &map.to, &outputs.to);
  }
  drop_single_rows(&flat);
  block->from = flat;
  pq_uses uses = pq_block_uses(graph, block);
  if (map.from.count > 0) pq_uses_copy(graph, graph, &map, &uses);
}

void pq_flatten(pq_planner *self, pq_subquery *statement) {
  if (statement->is_flattened) return;
  statement->is_flattened = true;
  for (uint32_t i = 0; i < statement->block_count && pq_planner_is_clean(self); i++) {
    flatten_below(self, &statement->blocks[i]->from);
    if (pq_planner_is_clean(self)) flatten_block(self, statement->blocks[i]);
    if (pq_planner_is_clean(self)) pq_push_limit(self, statement->blocks[i]);
  }
}
