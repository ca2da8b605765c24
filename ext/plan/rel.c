#include "plan/rel.h"

#include <string.h>

#include "base/memory.h"
#include "sql/affinity.h"

pq_rel *pq_rel_create(pq_planner *self, pq_rel_kind kind) {
  if (self->rel_count == PQ_QUERY_MOST_RELATIONS)
    pq_report_limit(&self->report, NULL, "tables and subqueries", PQ_QUERY_MOST_RELATIONS);
  pq_rel *rel = pq_planner_is_clean(self) ? pq_planner_borrow(self, 1, sizeof *rel) : NULL;
  if (rel) *rel = (pq_rel){.kind = kind, .number = self->rel_count++};
  return rel;
}

pq_rel *pq_rel_of_subquery(pq_planner *self, pq_subquery *subquery) {
  pq_rel *rel = pq_rel_create(self, PQ_REL_SUBQUERY);
  if (rel) rel->subquery = subquery;
  return rel;
}

pq_subquery *pq_subquery_of_block(pq_planner *self, pq_block *block) {
  pq_subquery *subquery = pq_planner_borrow(self, 1, sizeof *subquery);
  pq_block **first = subquery ? pq_graph_append(&self->graph, (void *)&subquery->blocks,
                                                &subquery->block_count, sizeof *first)
                              : NULL;
  if (first) *first = block;
  return first && block ? subquery : NULL;
}

pq_rel *pq_rel_of_joins(pq_planner *self, const pq_joins *joins) {
  if (joins->count == 1 && joins->filter.count == 0) return joins->members->rel;
  pq_rel *rel = pq_rel_create(self, PQ_REL_JOINS);
  if (rel) rel->joins = *joins;
  return rel;
}

void pq_joins_add(pq_planner *self, pq_joins *joins, pq_member member) {
  if (!pq_planner_is_clean(self)) return;
  pq_member *item = pq_graph_append(&self->graph, &joins->members, &joins->count, sizeof *item);
  if (item) *item = member;
}

pq_block *pq_block_over(pq_planner *self, pq_rel *rel) {
  pq_block *block = pq_planner_borrow(self, 1, sizeof *block);
  if (!block) return NULL;
  block->clauses = pq_no_clauses();
  pq_joins_add(self, &block->from, (pq_member){.rel = rel});
  return pq_planner_is_clean(self) ? block : NULL;
}

/* ---- Slots */

const pq_table_column *pq_table_column_at(const pq_table *table, uint32_t column) {
  static const pq_table_column rowid = {
      .name = "rowid", .type.kind = PQ_TYPE_INTEGER, .declared = "INTEGER"};
  static const pq_table_column file = {
      .name = "_file", .type.kind = PQ_TYPE_TEXT, .declared = "TEXT"};
  if (column == PQ_COLUMN_ROWID) return &rowid;
  return column == PQ_COLUMN_FILE ? &file : &table->columns[column];
}

unsigned pq_table_column_types(const pq_table_column *column) {
  if (column->is_from_json) return PQ_MAY_BE_NUMBER | PQ_MAY_BE_TEXT;
  if (pq_type_is_mixed(&column->type)) return PQ_MAY_BE_INTEGER | PQ_MAY_BE_TEXT;
  if (strcmp(column->declared, "TEXT") == 0) return PQ_MAY_BE_TEXT;
  if (strcmp(column->declared, "REAL") == 0) return PQ_MAY_BE_REAL;
  if (column->type.kind == PQ_TYPE_BOOLEAN) return PQ_MAY_BE_BOOLEAN;
  return pq_type_is_number(&column->type) ? PQ_MAY_BE_INTEGER : PQ_MAY_BE_BLOB;
}

const pq_table_column *pq_origin_of(const pq_planner *self, uint32_t vertex) {
  const pq_vertex *vertices = self->graph.vertices;
  if (vertices[vertex].op == PQ_OP_UNTAG &&
      vertices[vertices[vertex].operands[0]].op == PQ_VERTEX_AGGREGATE)
    vertex = vertices[vertices[vertices[vertex].operands[0]].operands[0]].operands[0];
  bool is_ranked = vertices[vertex].op == PQ_OP_UNRANK;
  if (is_ranked) vertex = vertices[vertex].operands[0];
  if (vertices[vertex].op == PQ_VERTEX_AGGREGATE && vertices[vertex].index <= PQ_AGGREGATE_MAX)
    vertex = vertices[vertex].operands[0];
  if (is_ranked && vertices[vertex].op == PQ_OP_RANK) vertex = vertices[vertex].operands[0];
  const pq_slot *slot = pq_slot_of(self, vertex);
  return slot ? slot->origin : NULL;
}

/* Whether they would write one value as the same text. */
static bool are_spelt_alike(const pq_table_column *a, const pq_table_column *b) {
  return a && b && a->type.kind == b->type.kind && a->type.scale == b->type.scale &&
         a->type.has_fraction == b->type.has_fraction && !a->type.keeps_spelling &&
         !b->type.keeps_spelling && a->type.kind != PQ_TYPE_NUMERAL &&
         a->type.decimals == b->type.decimals && strcmp(a->declared, b->declared) == 0;
}

/* Each of these gives the types that the slot may have. */
static unsigned describe_output(const pq_planner *self, pq_slot *slot) {
  const pq_subquery *subquery = slot->rel->subquery;
  unsigned types = 0;
  for (uint32_t i = 0; i < subquery->block_count; i++) {
    uint32_t output = subquery->blocks[i]->clauses.outputs.vertices[slot->column];
    const pq_table_column *origin = pq_origin_of(self, output);
    if (i == 0 || !are_spelt_alike(slot->origin, origin)) slot->origin = i == 0 ? origin : NULL;
    if (i == 0 && pq_slot_of(self, output)) slot->name = pq_slot_of(self, output)->name;
    types |= self->graph.vertices[output].types;
  }
  return types;
}

static unsigned describe_stored(pq_slot *slot) {
  const pq_base_table *base = &slot->rel->base;
  if (base->kind == PQ_BASE_PARQUET) {
    slot->origin = pq_table_column_at(base->table, slot->column);
    slot->name = slot->origin->name;
    return pq_table_column_types(slot->origin);
  }
  if (slot->column == base->column_count) return PQ_MAY_BE_INTEGER;
  slot->name = base->columns[slot->column].name;
  const char *declared = base->columns[slot->column].declared;
  bool is_text = pq_affinity_of_type(declared, strlen(declared)) == PQ_SQL_AFFINITY_TEXT;
  return is_text ? PQ_MAY_BE_TEXT | PQ_MAY_BE_BLOB : PQ_MAY_BE_ANY;
}

static unsigned describe(const pq_planner *self, pq_slot *slot) {
  const pq_rel *rel = slot->rel;
  if (slot->column == PQ_COLUMN_ROWID || rel->kind == PQ_REL_MARKER) return PQ_MAY_BE_INTEGER;
  if (rel->kind == PQ_REL_SUBQUERY) return describe_output(self, slot);
  if (rel->kind == PQ_REL_TABLE) return describe_stored(slot);
  unsigned types = 0;
  for (size_t i = 0; i < rel->value_count; i++)
    types |= pq_types_of_cell(rel->values[i * rel->width + slot->column]);
  return types;
}

uint32_t pq_rel_column(pq_planner *self, pq_rel *rel, uint32_t column) {
  if (!pq_planner_is_clean(self)) return 0;
  for (uint32_t i = 0; i < rel->slots.count; i++) {
    if (pq_slot_of(self, rel->slots.vertices[i])->column == column) return rel->slots.vertices[i];
  }
  pq_slot *slot = pq_graph_append(&self->graph, &self->slots, &self->slot_count, sizeof *slot);
  if (!slot) return 0;
  *slot = (pq_slot){.rel = rel, .column = column};
  pq_vertex read = {.op = PQ_OP_READ, .index = self->slot_count - 1, .count = describe(self, slot)};
  uint32_t vertex = pq_graph_add(&self->graph, read);
  pq_vertex_list_append(&self->graph, &rel->slots, vertex);
  return vertex;
}

pq_vertex_map pq_map_into_block(pq_planner *self, const pq_rel *rel, const pq_block *block) {
  pq_vertex_map map = {0};
  for (uint32_t i = 0; i < rel->slots.count && pq_planner_is_clean(self); i++) {
    uint32_t column = pq_slot_of(self, rel->slots.vertices[i])->column;
    if (column == PQ_COLUMN_ROWID) continue;
    pq_vertex_map_add(&self->graph, &map, rel->slots.vertices[i],
                      block->clauses.outputs.vertices[column]);
  }
  return map;
}

void pq_uses_add_joins(pq_graph *graph, pq_uses *uses, const pq_joins *joins) {
  pq_uses_add_list(graph, uses, &joins->filter);
  for (uint32_t i = 0; i < joins->count; i++) {
    pq_uses_add_list(graph, uses, &joins->members[i].on);
    pq_uses_add_joins(graph, uses, &joins->members[i].rel->joins);
  }
}

pq_uses pq_block_uses(pq_graph *graph, const pq_block *block) {
  pq_uses uses = {0};
  pq_uses_add_clauses(graph, &uses, &block->clauses);
  pq_uses_add_joins(graph, &uses, &block->from);
  return uses;
}

/* ---- Sets */

#define EACH_WORD for (size_t i = 0; i < PQ_QUERY_MOST_RELATIONS / 64; i++)

pq_rel_set pq_rel_set_union(pq_rel_set a, pq_rel_set b) {
  EACH_WORD a.words[i] |= b.words[i];
  return a;
}

pq_rel_set pq_rel_set_without(pq_rel_set a, pq_rel_set b) {
  EACH_WORD a.words[i] &= ~b.words[i];
  return a;
}

bool pq_rel_set_is_empty(pq_rel_set set) {
  uint64_t all = 0;
  EACH_WORD all |= set.words[i];
  return all == 0;
}

static void include(pq_rel_set *set, uint32_t number) {
  set->words[number / 64] |= (uint64_t)1 << number % 64;
}

pq_rel_set pq_rels_before(uint32_t number) {
  pq_rel_set set = {0};
  for (uint32_t i = 0; i < number; i++) include(&set, i);
  return set;
}

pq_rel_set pq_rel_gives(const pq_rel *rel) {
  pq_rel_set set = pq_joins_give(&rel->joins);
  include(&set, rel->number);
  return set;
}

pq_rel_set pq_member_gives(const pq_member *member) {
  pq_rel_set set = pq_rel_gives(member->rel);
  if (member->marker) include(&set, member->marker->number);
  return set;
}

pq_rel_set pq_joins_give(const pq_joins *joins) {
  pq_rel_set set = {0};
  for (uint32_t i = 0; i < joins->count; i++)
    set = pq_rel_set_union(set, pq_member_gives(&joins->members[i]));
  return set;
}

pq_rel_set pq_rels_read(pq_planner *self, pq_vertex_list vertices) {
  pq_rel_set set = {0};
  pq_vertex_list all = pq_graph_reach(&self->graph, vertices, NULL);
  for (uint32_t i = 0; i < all.count; i++) {
    const pq_slot *slot = pq_slot_of(self, all.vertices[i]);
    if (slot) include(&set, slot->rel->number);
  }
  return set;
}

pq_vertex_list pq_slots_read(pq_planner *self, pq_vertex_list vertices, pq_rel_set rels) {
  pq_vertex_list all = pq_graph_reach(&self->graph, vertices, NULL), slots = {0};
  for (uint32_t i = 0; i < all.count; i++) {
    const pq_slot *slot = pq_slot_of(self, all.vertices[i]);
    if (slot && pq_rel_set_has(&rels, slot->rel))
      pq_vertex_list_append(&self->graph, &slots, all.vertices[i]);
  }
  return slots;
}
