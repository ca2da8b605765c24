/* The clauses of a simple SELECT. */
#include <string.h>

#include "base/memory.h"
#include "plan/bind/binder.h"

/* ---- The select list */

static pq_named_column *add_result(pq_planner *self, pq_named_columns *results, const char *name,
                                   pq_operand operand) {
  if (results->count == PQ_QUERY_MOST_COLUMNS)
    pq_report_limit(&self->report, NULL, "result columns", PQ_QUERY_MOST_COLUMNS);
  pq_named_column *result = pq_add_column(self, results, name);
  if (result) result->operand = operand;
  return result;
}

/* SQLite renames the second of two such columns in parentheses. */
static bool may_be_renamed(const pq_scope *scope, const pq_scope_table *table, const char *name) {
  for (const pq_scope_table *other = scope->tables; table->is_nested && other < table; other++) {
    if (other->is_nested && pq_find_column(&other->columns, name)) return true;
  }
  return false;
}

/* SQLite gives each column of a `*` its name as an alias. */
static void add_star(pq_planner *self, const pq_select_item *item, pq_named_columns *results) {
  const pq_scope *scope = self->binder->scope;
  const char *at = item->expression.text.start;
  const char *qualifier = pq_has_token(item->name) ? pq_unquote(self, item->name) : NULL;
  uint32_t before = results->count;
  for (uint32_t i = 0; i < scope->table_count; i++) {
    const pq_scope_table *table = &scope->tables[i];
    if (qualifier && (!table->name || pq_name_compare(table->name, qualifier) != 0)) continue;
    for (uint32_t k = 0; k < table->columns.count && pq_planner_is_clean(self); k++) {
      pq_named_column *column = &table->columns.items[k];
      if (column->is_hidden || (column->is_merged && !qualifier)) continue;
      if (qualifier && scope->merges_to_right && (column->is_merged || column->unqualified))
        pq_report_refusal(&self->report, at, "table.* with a USING and a RIGHT or FULL JOIN");
      if (may_be_renamed(scope, table, column->name))
        pq_report_refusal(&self->report, at, "a * over tables in parentheses that share a name");
      pq_operand operand =
          column->unqualified ? *column->unqualified : pq_lower_column(self, table, column);
      pq_named_column *result = add_result(self, results, column->name, operand);
      if (result) result->is_alias = true;
    }
  }
  if (results->count == before) pq_report_refusal(&self->report, at, "a * of no columns");
}

static const char *natural_name(pq_planner *self, const pq_select_item *item) {
  pq_expression expression = item->expression;
  while (expression.nodes[expression.count - 1].kind == PQ_SYNTAX_COLLATE) expression.count--;
  if (expression.count == 1 && expression.nodes->kind == PQ_SYNTAX_NAME)
    return pq_unquote(self, expression.nodes->token);
  const char *start = expression.text.start, *end = item->end;
  while (strchr(" \t\n\v\f\r", end[-1])) end--;
  const char *name = pq_arena_text(self->graph.arena, start, (size_t)(end - start));
  return pq_report_allocation(&self->report, name != NULL) ? name : "";
}

static pq_named_columns bind_results(pq_planner *self, const pq_select_core *core) {
  pq_named_columns results = {0};
  for (uint32_t i = 0; i < core->item_count && pq_planner_is_clean(self); i++) {
    const pq_select_item *item = &core->items[i];
    if (item->expression.count == 0) {
      add_star(self, item, &results);
      continue;
    }
    bool is_alias = pq_has_token(item->name);
    const char *name = is_alias ? pq_unquote(self, item->name) : natural_name(self, item);
    pq_named_column *result = add_result(self, &results, name, pq_lower(self, item->expression));
    if (result) result->is_alias = is_alias;
  }
  return results;
}

/* ---- The other clauses */

static pq_operand lower_term(pq_planner *self, pq_expression term, bool sees_aliases) {
  const pq_syntax_node *collate = NULL;
  const pq_named_column *result =
      pq_find_result(self, &self->binder->scope->results, &term, sees_aliases, &collate);
  pq_operand operand = result ? result->operand : pq_lower(self, term);
  return collate ? pq_lower_collate(self, operand, collate) : operand;
}

static void bind_grouping(pq_planner *self, const pq_select_core *core, pq_clauses *clauses) {
  const pq_named_columns *results = &self->binder->scope->results;
  for (uint32_t i = 0; i < core->keys.count && pq_planner_is_clean(self); i++) {
    pq_operand key = lower_term(self, core->keys.items[i], false);
    pq_key_list_append(&self->graph, &clauses->keys,
                       pq_grouping_key(self, &key, core->keys.items[i].text.start));
  }
  if (core->having.count > 0) {
    if (!clauses->is_aggregate)
      pq_report_refusal(&self->report, core->having.text.start, "HAVING without groups");
    pq_add_conjuncts(&self->graph, &clauses->having, pq_lower(self, core->having).vertex);
  }
  for (uint32_t i = 0; core->is_distinct && i < results->count; i++) {
    pq_key_list_append(&self->graph, &clauses->distinct,
                       pq_distinct_key(self, &results->items[i].operand, core->text.start));
  }
}

static void bind_order(pq_planner *self, const pq_select *select, pq_clauses *clauses) {
  for (uint32_t i = 0; i < select->order_count && pq_planner_is_clean(self); i++) {
    pq_operand term = lower_term(self, select->order[i].expression, true);
    pq_key_list_append(&self->graph, &clauses->order, pq_order_key(self, &term, &select->order[i]));
  }
  pq_bind_limit(self, select, clauses);
}

/* SQLite reports these. */
static void check_aggregates(pq_planner *self, const pq_select_core *core, const pq_block *block) {
  pq_graph *graph = &self->graph;
  pq_uses uses = {0};
  pq_uses_add_joins(graph, &uses, &block->from);
  if (!block->clauses.is_aggregate) pq_uses_add_clauses(graph, &uses, &block->clauses);
  pq_vertex_list early = pq_uses_vertices(graph, &uses);
  pq_vertex_list keys = pq_key_list_vertices(graph, &block->clauses.keys);
  pq_vertex_list_extend(graph, &early, &keys);
  if (pq_graph_aggregates(graph, early).count > 0)
    pq_report_refusal(&self->report, core->text.start, "a misplaced aggregate");
}

static pq_block *bind_block(pq_planner *self, const pq_select_core *core, const pq_select *whole) {
  pq_scope *scope = self->binder->scope;
  pq_block *block = pq_planner_borrow(self, 1, sizeof *block);
  if (core->window_text.start) pq_report_refusal(&self->report, core->window_text.start, "WINDOW");
  if (core->keys.count > PQ_QUERY_MOST_COLUMNS ||
      (whole && whole->order_count > PQ_QUERY_MOST_COLUMNS))
    pq_report_limit(&self->report, core->text.start, "terms in a BY", PQ_QUERY_MOST_COLUMNS);
  pq_bind_tables(self, &core->from);
  scope->results = bind_results(self, core);
  if (!pq_planner_is_clean(self)) return NULL;

  pq_clauses *clauses = &block->clauses;
  *clauses = pq_no_clauses();
  clauses->is_aggregate = scope->has_aggregate || core->keys.count > 0;
  for (uint32_t i = 0; i < scope->results.count; i++)
    pq_vertex_list_append(&self->graph, &clauses->outputs, scope->results.items[i].operand.vertex);
  block->from = pq_bind_joins(self, &core->from);
  if (core->where.count > 0)
    pq_add_conjuncts(&self->graph, &block->from.filter, pq_lower(self, core->where).vertex);
  bind_grouping(self, core, clauses);
  if (whole) bind_order(self, whole, clauses);
  if (pq_planner_is_clean(self)) check_aggregates(self, core, block);
  return pq_planner_is_clean(self) ? pq_place_pending(self, block) : NULL;
}

pq_bound_select pq_bind_core(pq_planner *self, const pq_select_core *core, const pq_select *whole) {
  pq_scope scope = {.outer = self->binder->scope, .first_rel = self->rel_count};
  self->binder->scope = &scope;
  pq_block *block = bind_block(self, core, whole);
  self->binder->scope = scope.outer;
  return (pq_bound_select){pq_subquery_of_block(self, block), scope.results, false};
}
