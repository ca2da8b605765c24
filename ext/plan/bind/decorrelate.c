/* A correlated subquery becomes one that runs once. The conjuncts of its WHERE that read the outer
 * query become the conditions of a join, and what they read of the subquery becomes its outputs.
 *
 * If it has aggregates, the inner side of each equality becomes one more key:
 *
 *   (SELECT avg(x) FROM b WHERE b.k = a.k)   ->   LEFT JOIN (SELECT k, avg(x) FROM b GROUP BY k) */
#include "plan/bind/binder.h"
#include "plan/rules/rules.h"

typedef struct decorrelation {
  pq_planner *planner;
  pq_graph *graph;
  const pq_syntax_node *node;
  pq_block *block;
  pq_rel_set outer;
  pq_subquery_join join;
  pq_vertex_map
      moved; /* from the subquery's vertices to what the outer query reads in their place */
} decorrelation;

static void decline(const decorrelation *self, const char *how) {
  pq_report_refusal(&self->planner->report, self->node->token.text, "a correlated subquery %s",
                    how);
}

static bool reads_outer(const decorrelation *self, pq_vertex_list vertices) {
  return pq_rel_sets_meet(pq_rels_read(self->planner, vertices), self->outer);
}

static bool reads_inner(const decorrelation *self, uint32_t vertex) {
  return !pq_rel_set_within(pq_rels_read_by(self->planner, vertex), self->outer);
}

static bool is_correlated(const decorrelation *self, const pq_block *block) {
  pq_uses uses = pq_block_uses(self->graph, block);
  return reads_outer(self, pq_uses_vertices(self->graph, &uses));
}

/* Make a vertex an output, and give its slot. */
static uint32_t add_output(decorrelation *self, uint32_t vertex) {
  uint32_t column = pq_vertex_list_place(self->graph, &self->block->clauses.outputs, vertex);
  return pq_rel_column(self->planner, self->join.rel, column);
}

static void move_out(decorrelation *self, uint32_t vertex) {
  if (!pq_graph_value(self->graph, vertex))
    pq_vertex_map_add(self->graph, &self->moved, vertex, add_output(self, vertex));
}

static void take_conjuncts(decorrelation *self) {
  pq_vertex_list *filter = &self->block->from.filter;
  uint32_t kept = 0;
  for (uint32_t i = 0; i < filter->count; i++) {
    if (reads_outer(self, pq_just(&filter->vertices[i]))) {
      pq_vertex_list_append(self->graph, &self->join.on, filter->vertices[i]);
    } else {
      filter->vertices[kept++] = filter->vertices[i];
    }
  }
  filter->count = kept;
}

static void move_slots(decorrelation *self) {
  pq_vertex_list slots =
      pq_slots_read(self->planner, self->join.on, pq_joins_give(&self->block->from));
  for (uint32_t i = 0; i < slots.count; i++) move_out(self, slots.vertices[i]);
}

/* The inner side of a conjunct that equates it with an outer one; or else 0. */
static uint32_t find_key(const decorrelation *self, uint32_t conjunct) {
  pq_vertex test = self->graph->vertices[conjunct];
  if (test.op != PQ_OP_EQUAL && test.op != PQ_OP_IS) return 0;
  bool is_right = reads_outer(self, pq_just(&test.operands[0]));
  uint32_t key = test.operands[is_right];
  return reads_outer(self, pq_just(&key)) || reads_inner(self, test.operands[!is_right]) ? 0 : key;
}

static bool has_only_equalities(const decorrelation *self) {
  for (uint32_t i = 0; i < self->join.on.count; i++) {
    if (reads_inner(self, self->join.on.vertices[i]) && !find_key(self, self->join.on.vertices[i]))
      return false;
  }
  return true;
}

/* Another reading of the one outer table that the slots belong to; or NULL. An outer join may give
 * that table a row of NULLs, which the copy lacks, so such a row must have no matches. */
static pq_rel *read_again(decorrelation *self, const pq_vertex_list *slots) {
  pq_planner *planner = self->planner;
  if (slots->count == 0 || self->block->clauses.chooses_rows) return NULL;
  const pq_rel *table = pq_slot_of(planner, slots->vertices[0])->rel;
  for (uint32_t i = 0; i < slots->count; i++) {
    uint32_t slot = slots->vertices[i];
    bool may_merge = pq_graph_may_be(self->graph, slot, PQ_MAY_BE_INTEGER) &&
                     pq_graph_may_be(self->graph, slot, PQ_MAY_BE_REAL);
    if (pq_slot_of(planner, slot)->rel != table || may_merge) return NULL;
  }
  if (table->kind == PQ_REL_MARKER ||
      !pq_rejects_nulls(planner, &self->join.on, pq_rel_gives(table)))
    return NULL;
  pq_rel *copy = pq_rel_create(planner, table->kind);
  uint32_t number = copy ? copy->number : 0;
  if (!copy) return NULL;
  *copy = *table;
  copy->number = number;
  copy->slots = (pq_vertex_list){0};
  return copy;
}

/* Join the subquery's tables to the distinct values that it reads of the outer query. Its conjuncts
 * then read those, and only equalities with them are left. */
static void join_outer_values(decorrelation *self) {
  pq_planner *planner = self->planner;
  pq_graph *graph = self->graph;
  pq_vertex_map map = {.from = pq_slots_read(planner, self->join.on, self->outer)};
  pq_rel *table = read_again(self, &map.from);
  if (!table) decline(self, "with aggregates, and a condition that is no equality,");
  pq_block *distinct = pq_block_over(planner, table);
  pq_rel *values = pq_rel_of_subquery(planner, pq_subquery_of_block(planner, distinct));
  if (!values) return;
  distinct->clauses.is_aggregate = true;
  pq_vertex_list equalities = {0};
  for (uint32_t i = 0; i < map.from.count; i++) {
    uint32_t column =
        pq_rel_column(planner, table, pq_slot_of(planner, map.from.vertices[i])->column);
    pq_key_list_append(graph, &distinct->clauses.keys, (pq_key){column, .has_one_spelling = true});
    pq_vertex_list_append(graph, &distinct->clauses.outputs, column);
    uint32_t value = pq_rel_column(planner, values, i);
    pq_vertex_list_append(graph, &map.to, value);
    pq_vertex_list_append(graph, &equalities,
                          pq_graph_apply(graph, PQ_OP_IS, value, map.from.vertices[i]));
  }
  pq_graph_copy(graph, graph, &map, self->join.on);
  pq_joins_add(planner, &self->block->from, (pq_member){.rel = values});
  pq_vertex_list_extend(graph, &self->block->from.filter, &self->join.on);
  self->join.on = equalities;
}

static void add_keys(decorrelation *self) {
  if (!has_only_equalities(self)) join_outer_values(self);
  for (uint32_t i = 0; i < self->join.on.count && pq_planner_is_clean(self->planner); i++) {
    if (!reads_inner(self, self->join.on.vertices[i])) continue;
    uint32_t key = find_key(self, self->join.on.vertices[i]);
    /* A column is cheaper to group by than its sort key, and has the same groups. */
    const pq_vertex *collated = &self->graph->vertices[key];
    const pq_table_column *origin = pq_origin_of(self->planner, collated->operands[0]);
    if (collated->op == PQ_OP_SORT_KEY && origin && !origin->type.keeps_spelling &&
        pq_type_collation(&origin->type) == collated->index)
      key = collated->operands[0];
    pq_key_list_append(self->graph, &self->block->clauses.keys,
                       (pq_key){key, .has_one_spelling = true});
    move_out(self, key);
  }
}

/* An outer row that has no group gets the aggregates of no rows. */
static void move_aggregates(decorrelation *self) {
  pq_graph *graph = self->graph;
  pq_vertex_list aggregates = pq_graph_aggregates(graph, self->join.values);
  for (uint32_t i = 0; i < aggregates.count; i++) {
    pq_vertex aggregate = graph->vertices[aggregates.vertices[i]];
    pq_cell empty = pq_cell_null();
    if (aggregate.op == PQ_VERTEX_AGGREGATE && aggregate.index >= PQ_AGGREGATE_COUNT)
      empty = pq_cell_integer(0);
    if (aggregate.op == PQ_VERTEX_AGGREGATE && aggregate.index == PQ_AGGREGATE_TOTAL)
      empty = pq_cell_real(0);
    uint32_t value = add_output(self, aggregates.vertices[i]);
    if (empty.type != PQ_CELL_NULL)
      value = pq_graph_apply(graph, PQ_OP_COALESCE, value, pq_graph_constant(graph, empty));
    pq_vertex_map_add(graph, &self->moved, aggregates.vertices[i], value);
  }
}

/* What a scalar subquery gives, where it finds no row, is NULL: so it is computed inside. */
static void move_values(decorrelation *self) {
  if (reads_outer(self, self->join.values)) decline(self, "whose result reads the outer query");
  for (uint32_t i = 0; i < self->join.values.count; i++)
    self->join.values.vertices[i] = add_output(self, self->join.values.vertices[i]);
}

static void rewrite(decorrelation *self) {
  pq_clauses *clauses = &self->block->clauses;
  bool is_in = self->node->kind == PQ_SYNTAX_IN_SELECT;
  if (clauses->offset > 0 || clauses->limit == 0 || (is_in && clauses->limit != PQ_NO_LIMIT))
    decline(self, "with a limit");
  self->join.has_one_row = clauses->is_aggregate && clauses->keys.count == 0;
  if (self->join.has_one_row && clauses->having.count > 0) decline(self, "with HAVING but no keys");
  if (self->node->kind != PQ_SYNTAX_EXISTS)
    self->join.values = pq_vertex_list_copy(self->graph, &clauses->outputs);
  if (self->node->kind != PQ_SYNTAX_SUBQUERY || self->join.has_one_row) clauses->order.count = 0;
  clauses->limit = PQ_NO_LIMIT;
  clauses->outputs.count = clauses->distinct.count = 0;

  take_conjuncts(self);
  if (self->join.has_one_row) {
    move_aggregates(self);
    pq_graph_copy(self->graph, self->graph, &self->moved, self->join.values);
  } else {
    move_values(self);
  }
  (clauses->is_aggregate ? add_keys : move_slots)(self);
  pq_graph_copy(self->graph, self->graph, &self->moved, self->join.on);
  if (is_correlated(self, self->block)) decline(self, "that reads the outer query outside WHERE");
}

/* Gives no relation if it turns out not to be correlated. */
pq_subquery_join pq_decorrelate(pq_planner *self, const pq_syntax_node *node, pq_subquery *subquery,
                                pq_rel_set outer) {
  decorrelation all = {self, &self->graph, node, subquery->blocks[0], outer, {0}, {{0}, {0}}};
  bool is_needed = false;
  for (uint32_t i = 0; i < subquery->block_count; i++)
    is_needed |= is_correlated(&all, subquery->blocks[i]);
  if (!is_needed) return all.join;
  if (subquery->block_count > 1) decline(&all, "that is a compound");
  all.join.rel = pq_rel_of_subquery(self, subquery);
  if (all.join.rel) rewrite(&all);
  return all.join;
}
