#include "plan/rules/rules.h"

static void count_uses(pq_planner *self, const pq_joins *joins) {
  for (uint32_t i = 0; i < joins->count; i++) {
    const pq_rel *rel = joins->members[i].rel;
    if (rel->kind == PQ_REL_SUBQUERY) pq_drop_unused(self, rel->subquery);
    count_uses(self, &rel->joins);
  }
}

/* A member is read only by those after it, so the last is looked at first. */
static void drop_members(pq_planner *self, const pq_block *block, pq_joins *joins) {
  for (uint32_t i = joins->count; i-- > 0 && pq_planner_is_clean(self);) {
    pq_member *member = &joins->members[i];
    drop_members(self, block, &member->rel->joins);
    if (!member->is_optional) continue;
    pq_vertex_list on = member->on;
    member->on.count = 0;
    pq_uses uses = pq_block_uses(&self->graph, block);
    member->on = on;
    if (pq_rel_sets_meet(pq_rels_read(self, pq_uses_vertices(&self->graph, &uses)),
                         pq_member_gives(member)))
      continue;
    memmove(member, member + 1, (--joins->count - i) * sizeof *member);
  }
}

void pq_drop_unused(pq_planner *self, pq_subquery *statement) {
  if (statement->use_count++ > 0) return;
  for (uint32_t i = 0; i < statement->block_count; i++) {
    pq_block *block = statement->blocks[i];
    drop_members(self, block, &block->from);
    count_uses(self, &block->from);
  }
}
