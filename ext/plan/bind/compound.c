/* A whole SELECT: its WITH clause, its arms, and what combines them. UNION is a grouping of a UNION
 * ALL. So are INTERSECT and EXCEPT, whose rows carry the number of the side that they came from. */
#include <stdio.h>

#include "plan/bind/binder.h"

/* ---- VALUES */

static pq_cell constant_of(pq_planner *self, pq_expression expression) {
  pq_operand operand = pq_lower(self, expression);
  const pq_cell *value = pq_graph_value(&self->graph, operand.vertex);
  if (value && operand.affinity == PQ_SQL_AFFINITY_NONE && operand.rank == PQ_HAS_NO_COLLATION)
    return *value;
  pq_report_refusal(&self->report, expression.text.start, "VALUES that are not plain constants");
  return pq_cell_null();
}

static pq_bound_select bind_values(pq_planner *self, const pq_select_core *core) {
  enum { NAME_SIZE = 24 };
  uint32_t width = core->rows->count;
  if (width > PQ_QUERY_MOST_COLUMNS)
    pq_report_limit(&self->report, core->text.start, "result columns", PQ_QUERY_MOST_COLUMNS);
  for (uint32_t i = 0; i < core->row_count; i++) {
    if (core->rows[i].count != width)
      pq_report_refusal(&self->report, core->text.start, "VALUES of different lengths");
  }
  pq_rel *rel = pq_rel_create(self, PQ_REL_VALUES);
  pq_cell *cells =
      rel ? pq_planner_keep(self, (size_t)core->row_count * width, sizeof *cells) : NULL;
  pq_block *block = pq_block_over(self, rel);
  pq_bound_select bound = {0};
  if (!cells || !block) return bound;

  pq_scope scope = {.outer = self->binder->scope, .first_rel = self->rel_count};
  self->binder->scope = &scope;
  for (size_t i = 0; i < (size_t)core->row_count * width && pq_planner_is_clean(self); i++)
    cells[i] = constant_of(self, core->rows[i / width].items[i % width]);
  self->binder->scope = scope.outer;
  if (scope.has_aggregate)
    pq_report_refusal(&self->report, core->text.start, "a misplaced aggregate");
  rel->values = cells;
  rel->value_count = core->row_count;
  rel->width = core->row_count > 1 ? width : 0;
  for (uint32_t i = 0; i < width; i++) {
    char *name = pq_planner_keep(self, NAME_SIZE, 1);
    if (name) (void)snprintf(name, NAME_SIZE, "column%u", i + 1);
    pq_add_column(self, &bound.columns, name);
    pq_vertex_list_append(
        &self->graph, &block->clauses.outputs,
        rel->width > 0 ? pq_rel_column(self, rel, i) : pq_graph_constant(&self->graph, cells[i]));
  }
  bound.subquery = pq_subquery_of_block(self, block);
  return bound;
}

/* ---- Arms */

static unsigned types_of_column(const pq_planner *self, const pq_subquery *subquery,
                                uint32_t column) {
  unsigned types = 0;
  for (uint32_t i = 0; i < subquery->block_count; i++)
    types |= self->graph.vertices[subquery->blocks[i]->clauses.outputs.vertices[column]].types;
  return types;
}

static bool may_convert(const pq_operand *operand, unsigned types) {
  if (operand->affinity == PQ_SQL_AFFINITY_TEXT) return types & PQ_MAY_BE_NUMBER;
  if (operand->affinity == PQ_SQL_AFFINITY_REAL)
    return types & (PQ_MAY_BE_INTEGER | PQ_MAY_BE_TEXT);
  return operand->affinity > PQ_SQL_AFFINITY_TEXT && types & (PQ_MAY_BE_REAL | PQ_MAY_BE_TEXT);
}

/* Where arms differ, SQLite gives a column of the compound the affinity and the collation of one or
 * another, by its version and its plan. An unsure column has an affinity that one of its arms has.
 */
static void merge_column(pq_planner *self, pq_bound_select *left, const pq_bound_select *right,
                         uint32_t number) {
  pq_operand *a = &left->columns.items[number].operand;
  const pq_operand *b = &right->columns.items[number].operand;
  if (a->affinity != b->affinity || a->has_unsure_affinity || b->has_unsure_affinity) {
    left->may_be_converted |= may_convert(a, types_of_column(self, right->subquery, number)) ||
                              may_convert(b, types_of_column(self, left->subquery, number));
    a->has_unsure_affinity = true;
    if (a->affinity <= PQ_SQL_AFFINITY_BLOB) a->affinity = b->affinity;
  }
  left->columns.items[number].has_mixed_collations |= a->collation != b->collation;
  if (a->rank == PQ_HAS_NO_COLLATION) a->collation = b->collation;
  if (a->rank < b->rank) a->rank = b->rank;
  if (!a->column || !b->column || a->column->type.kind != b->column->type.kind) a->column = NULL;
  a->extreme_of = NULL;
  a->is_cast |= b->is_cast;
}

static void append_arm(pq_planner *self, pq_bound_select *left, const pq_bound_select *right) {
  for (uint32_t i = 0; i < left->columns.count; i++) merge_column(self, left, right, i);
  pq_subquery *all = left->subquery;
  pq_block **last =
      pq_graph_append(&self->graph, (void *)&all->blocks, &all->block_count, sizeof *last);
  if (last) *last = right->subquery->blocks[0];
  self->has_union = true;
}

/* A block that gives the rows of a SELECT as they are. *table has their operands, with the
 * collations by which the compound itself compares them. */
static pq_block *read_all(pq_planner *self, const pq_bound_select *bound, pq_scope_table *table) {
  *table = pq_table_of_select(self, bound);
  pq_block *block = pq_block_over(self, table->rel);
  for (uint32_t i = 0; block && i < table->columns.count; i++) {
    table->columns.items[i].operand.collation = bound->columns.items[i].operand.collation;
    pq_vertex_list_append(&self->graph, &block->clauses.outputs,
                          pq_lower_column(self, table, &table->columns.items[i]).vertex);
  }
  return pq_planner_is_clean(self) ? block : NULL;
}

static void remove_duplicates(pq_planner *self, pq_bound_select *bound,
                              const pq_select_core *last) {
  pq_graph *graph = &self->graph;
  pq_scope_table table;
  pq_block *block = read_all(self, bound, &table);
  if (!block) return;
  pq_subquery *arms = bound->subquery;
  bound->subquery = pq_subquery_of_block(self, block);
  block->clauses.is_aggregate = true;
  for (uint32_t i = 0; i < table.columns.count; i++) {
    pq_key_list_append(graph, &block->clauses.keys,
                       pq_distinct_key(self, &table.columns.items[i].operand, last->text.start));
  }
  if (last->compound == PQ_UNION) return;

  for (uint32_t i = 0; i < arms->block_count; i++) {
    pq_vertex_list_append(graph, &arms->blocks[i]->clauses.outputs,
                          pq_graph_constant(graph, pq_cell_integer(i + 1 == arms->block_count)));
  }
  uint32_t side = pq_rel_column(self, table.rel, table.columns.count);
  uint32_t least = pq_graph_aggregate(graph, PQ_AGGREGATE_MIN, side);
  uint32_t most = pq_graph_aggregate(graph, PQ_AGGREGATE_MAX, side);
  pq_add_conjuncts(graph, &block->clauses.having,
                   last->compound == PQ_INTERSECT ? pq_graph_apply(graph, PQ_OP_LESS, least, most)
                                                  : pq_graph_apply(graph, PQ_OP_NOT, most, 0));
}

static pq_bound_select bind_arm(pq_planner *self, const pq_select_core *core,
                                const pq_select *whole) {
  return core->row_count > 0 ? bind_values(self, core) : pq_bind_core(self, core, whole);
}

/* ---- The whole */

/* A term may also repeat the text of a column of the first arm. */
static const pq_named_column *find_repeated(const pq_select_core *core, pq_expression term,
                                            const pq_named_columns *columns) {
  const pq_extent *text = &term.nodes[term.count - 1].text;
  size_t size = (size_t)(text->end - text->start);
  for (uint32_t i = 0; i < core->item_count && core->items[i].expression.count > 0; i++) {
    const pq_extent *own = &core->items[i].expression.text;
    if ((size_t)(own->end - own->start) == size && memcmp(own->start, text->start, size) == 0)
      return &columns->items[i];
  }
  return NULL;
}

static void sort_compound(pq_planner *self, const pq_select *select, pq_bound_select *bound) {
  pq_scope_table table;
  pq_block *block = read_all(self, bound, &table);
  if (!block) return;
  bound->subquery = pq_subquery_of_block(self, block);
  for (uint32_t i = 0; i < select->order_count && pq_planner_is_clean(self); i++) {
    pq_expression term = select->order[i].expression;
    const pq_syntax_node *collate = NULL;
    const pq_named_column *column = pq_find_result(self, &bound->columns, &term, true, &collate);
    if (!column) column = find_repeated(select->cores, term, &bound->columns);
    if (!column) {
      pq_report_refusal(&self->report, term.text.start, "an ORDER BY term of a later arm");
      break;
    }
    pq_operand operand = table.columns.items[column->number].operand;
    if (collate) operand = pq_lower_collate(self, operand, collate);
    pq_key_list_append(&self->graph, &block->clauses.order,
                       pq_order_key(self, &operand, &select->order[i]));
  }
  pq_bind_limit(self, select, &block->clauses);
}

static pq_bound_select bind_arms(pq_planner *self, const pq_select *select) {
  bool is_simple = select->core_count == 1 && select->cores->row_count == 0;
  pq_bound_select bound = bind_arm(self, select->cores, is_simple ? select : NULL);
  for (uint32_t i = 1; i < select->core_count && pq_planner_is_clean(self); i++) {
    const pq_select_core *core = &select->cores[i];
    pq_bound_select arm = bind_arm(self, core, NULL);
    if (arm.columns.count != bound.columns.count)
      pq_report_refusal(&self->report, core->text.start, "an arm with another number of columns");
    if (!bound.subquery || !arm.subquery || !arm.columns.items || !pq_planner_is_clean(self)) break;
    append_arm(self, &bound, &arm);
    bool is_done_later =
        core->compound == PQ_UNION && i + 1 < select->core_count && core[1].compound == PQ_UNION;
    if (core->compound != PQ_UNION_ALL && !is_done_later) remove_duplicates(self, &bound, core);
  }
  if (!is_simple && select->order_count + select->limit.count > 0 && pq_planner_is_clean(self))
    sort_compound(self, select, &bound);
  return bound;
}

pq_bound_select pq_bind_select(pq_planner *self, const pq_select *select) {
  pq_binder *binder = self->binder;
  if (binder->depth == PQ_QUERY_MOST_DEPTH)
    pq_report_limit(&self->report, select->text.start, "levels of nesting", PQ_QUERY_MOST_DEPTH);
  pq_with with = {binder->with, select,
                  pq_planner_borrow(self, select->cte_count, sizeof(pq_cte_state))};
  if (!pq_planner_is_clean(self)) return (pq_bound_select){0};
  binder->depth++;
  binder->with = &with;
  pq_bound_select bound = bind_arms(self, select);
  binder->with = with.outer;
  binder->depth--;
  return pq_planner_is_clean(self) ? bound : (pq_bound_select){0};
}
