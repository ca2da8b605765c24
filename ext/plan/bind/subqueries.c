/* A subquery in an expression becomes a member of its query's joins, and the expression reads that
 * member's slots. */
#include "base/memory.h"
#include "plan/bind/binder.h"

static uint32_t is_null(pq_graph *graph, uint32_t vertex) {
  return pq_graph_apply(graph, PQ_OP_IS, vertex, 0);
}

/* Join the first match, and give the vertex that says whether there is one. */
static uint32_t join_first(pq_planner *self, pq_rel *rel, pq_vertex_list on) {
  pq_rel *marker = pq_rel_create(self, PQ_REL_MARKER);
  pq_joins_add(self, &self->binder->scope->pending,
               (pq_member){rel, PQ_ROLE_FIRST, on, marker, true});
  return pq_graph_apply(&self->graph, PQ_OP_NOT,
                        is_null(&self->graph, pq_rel_column(self, marker, 0)), 0);
}

static void join_single(pq_planner *self, const pq_subquery_join *join) {
  pq_joins_add(self, &self->binder->scope->pending,
               (pq_member){join->rel, PQ_ROLE_LEFT, join->on, NULL, true});
}

/* The same join, with another relation that reads the same subquery. */
static pq_subquery_join repeat(pq_planner *self, const pq_subquery_join *join) {
  pq_graph *graph = &self->graph;
  pq_subquery_join again = {pq_rel_of_subquery(self, join->rel->subquery),
                            pq_vertex_list_copy(graph, &join->on),
                            pq_vertex_list_copy(graph, &join->values), false};
  pq_vertex_map map = {0};
  for (uint32_t i = 0; i < join->rel->slots.count; i++) {
    uint32_t slot = join->rel->slots.vertices[i];
    pq_vertex_map_add(graph, &map, slot,
                      pq_rel_column(self, again.rel, pq_slot_of(self, slot)->column));
  }
  pq_graph_copy(graph, graph, &map, again.on);
  pq_graph_copy(graph, graph, &map, again.values);
  return again;
}

/* The subquery's columns, as an operand of that many. */
static pq_operand values_of(pq_planner *self, const pq_bound_select *bound,
                            const pq_subquery_join *join) {
  uint32_t count = join->values.count;
  pq_operand *values = pq_planner_borrow(self, count, sizeof *values);
  for (uint32_t i = 0; values && i < count; i++) {
    values[i] = bound->columns.items[i].operand;
    values[i].collation = pq_collation_outside(&bound->columns.items[i]);
    values[i].vertex = join->values.vertices[i];
  }
  if (!values) return (pq_operand){0};
  return count == 1 ? *values : (pq_operand){.elements = values, .width = count};
}

typedef struct membership {
  pq_planner *planner;
  const char *at;
  const pq_operand *subject;
  const pq_bound_select *bound;
} membership;

/* Unlike `=`, IN may round a large integer that has no affinity, if the other side is REAL. */
static void check_rounding(const membership *self, const pq_operand *a, const pq_operand *b) {
  const pq_operand *plain = a->affinity == PQ_SQL_AFFINITY_REAL ? b : a;
  if (PQ_MAX(a->affinity, b->affinity) == PQ_SQL_AFFINITY_REAL &&
      plain->affinity == PQ_SQL_AFFINITY_NONE &&
      pq_graph_may_be(&self->planner->graph, plain->vertex,
                      (PQ_MAY_BE_INTEGER & ~PQ_MAY_BE_BOOLEAN) | PQ_MAY_BE_TEXT)) {
    pq_report_refusal(&self->planner->report, self->at,
                      "IN between a REAL column and a computed integer");
  }
}

static uint32_t compare_with(const membership *self, const pq_subquery_join *join) {
  pq_operand values = values_of(self->planner, self->bound, join);
  uint32_t width = PQ_MIN(values.width, self->subject->width);
  if (width == 0) check_rounding(self, self->subject, &values);
  for (uint32_t i = 0; i < width; i++)
    check_rounding(self, &self->subject->elements[i], &values.elements[i]);
  return pq_lower_equality(self->planner, self->at, PQ_OP_EQUAL, self->subject, &values);
}

static uint32_t has_null(pq_graph *graph, const pq_operand *operand) {
  uint32_t any = is_null(graph, operand->width > 0 ? operand->elements->vertex : operand->vertex);
  for (uint32_t i = 1; i < operand->width; i++)
    any = pq_graph_apply(graph, PQ_OP_OR, any, is_null(graph, operand->elements[i].vertex));
  return any;
}

/* Whether some row's comparison is NULL. For that the row must have a NULL, or else the subject, so
 * few pairs need be compared. Of a single value, none need be. */
static uint32_t is_unknown(const membership *self, const pq_subquery_join *join) {
  pq_planner *planner = self->planner;
  pq_graph *graph = &planner->graph;
  pq_subquery_join nulls = repeat(planner, join), any = repeat(planner, join);
  pq_operand values = values_of(planner, self->bound, &nulls);
  pq_add_conjuncts(graph, &nulls.on, has_null(graph, &values));
  uint32_t lacks_value = has_null(graph, self->subject);
  if (values.width > 0) {
    pq_add_conjuncts(graph, &nulls.on, is_null(graph, compare_with(self, &nulls)));
    pq_add_conjuncts(graph, &any.on, lacks_value);
    pq_add_conjuncts(graph, &any.on, is_null(graph, compare_with(self, &any)));
  }
  uint32_t meets_null = join_first(planner, nulls.rel, nulls.on);
  uint32_t has_rows = join_first(planner, any.rel, any.on);
  return pq_graph_apply(graph, PQ_OP_OR, meets_null,
                        pq_graph_apply(graph, PQ_OP_AND, lacks_value, has_rows));
}

/* Without a match the result may be NULL, and not false. Where those are as good as each other,
 * nothing will read the joins that tell them apart, and they are dropped. */
static uint32_t lower_in(const membership *self, const pq_subquery_join *join) {
  pq_graph *graph = &self->planner->graph;
  uint32_t equal = compare_with(self, join);
  if (join->has_one_row) {
    join_single(self->planner, join);
    return equal;
  }
  pq_vertex_list on = pq_vertex_list_copy(graph, &join->on);
  pq_add_conjuncts(graph, &on, equal);
  uint32_t is_found = join_first(self->planner, join->rel, on);
  return pq_graph_apply(graph, PQ_OP_OR, is_found,
                        pq_graph_apply(graph, PQ_OP_AND, is_unknown(self, join), 0));
}

/* Only the first row of a scalar subquery counts. */
static pq_subquery *first_row_of(pq_planner *self, pq_subquery *subquery) {
  pq_block *block = subquery->blocks[0];
  if (subquery->block_count > 1) {
    pq_rel *arms = pq_rel_of_subquery(self, subquery);
    block = pq_block_over(self, arms);
    if (!block) return subquery;
    pq_vertex_list_append(&self->graph, &block->clauses.outputs, pq_rel_column(self, arms, 0));
    subquery = pq_subquery_of_block(self, block);
  }
  if (block->clauses.limit > 0) block->clauses.limit = 1;
  return subquery;
}

static pq_subquery_join join_whole(pq_planner *self, const pq_syntax_node *node,
                                   pq_subquery *subquery, uint32_t column_count) {
  bool is_scalar = node->kind == PQ_SYNTAX_SUBQUERY;
  pq_subquery_join join = {.has_one_row = is_scalar};
  join.rel = pq_rel_of_subquery(self, is_scalar ? first_row_of(self, subquery) : subquery);
  for (uint32_t i = 0; node->kind != PQ_SYNTAX_EXISTS && i < column_count; i++)
    pq_vertex_list_append(&self->graph, &join.values, pq_rel_column(self, join.rel, i));
  return join;
}

void pq_lower_subquery(pq_planner *self, const pq_syntax_node *node, const pq_operand *subject,
                       pq_operand *out) {
  pq_graph *graph = &self->graph;
  pq_rel_set outer = pq_rels_before(self->rel_count);
  uint32_t outer_names = self->binder->outer_names;
  pq_bound_select bound = pq_bind_select(self, node->select);
  if (node->kind == PQ_SYNTAX_SUBQUERY && bound.columns.count > 1)
    pq_report_refusal(&self->report, node->token.text, "a subquery that gives a row value");
  if (pq_syntax_loses_distinct(node))
    pq_report_refusal(&self->report, node->token.text, "DISTINCT with OFFSET in EXISTS");
  if (!pq_planner_is_clean(self)) return;

  pq_subquery_join join = {0};
  if (self->binder->outer_names > outer_names)
    join = pq_decorrelate(self, node, bound.subquery, outer);
  if (!join.rel) join = join_whole(self, node, bound.subquery, bound.columns.count);
  if (!pq_planner_is_clean(self)) return;
  if (node->kind == PQ_SYNTAX_IN_SELECT) {
    out->vertex = lower_in(&(membership){self, node->token.text, subject, &bound}, &join);
  } else if (node->kind == PQ_SYNTAX_EXISTS) {
    out->vertex = join.has_one_row ? pq_graph_constant(graph, pq_cell_integer(1))
                                   : join_first(self, join.rel, join.on);
  } else {
    if (join.has_one_row) {
      join_single(self, &join);
    } else {
      join_first(self, join.rel, join.on);
    }
    pq_operand value = values_of(self, &bound, &join);
    out->vertex = value.vertex;
    out->affinity = value.affinity;
    out->has_unsure_affinity = value.has_unsure_affinity;
    out->declared = value.declared;
  }
}
