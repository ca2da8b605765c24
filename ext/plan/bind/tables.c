/* What an item of FROM stands for: a table, a view, a CTE or a subquery. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "plan/bind/binder.h"
#include "plan/rules/rules.h"

static pq_operand column_operand(const char *declared, pq_collation collation) {
  return (pq_operand){.affinity = pq_affinity_of_type(declared, strlen(declared)),
                      .collation = collation,
                      .rank = PQ_HAS_COLUMN_COLLATION,
                      .declared = declared};
}

/* ---- Tables */

static void add_parquet_column(pq_planner *self, pq_scope_table *table, uint32_t number,
                               const char *name) {
  const pq_table_column *stored = pq_table_column_at(table->rel->base.table, number);
  pq_named_column *column = pq_add_column(self, &table->columns, name);
  if (!column) return;
  column->number = number;
  column->is_hidden = stored->hidden || number == PQ_COLUMN_FILE;
  column->operand = column_operand(stored->declared, pq_type_collation(&stored->type));
  column->operand.column = stored;
}

/* The file's column is named as a virtual table names it. */
static void list_parquet_columns(pq_planner *self, pq_scope_table *table) {
  enum { NAME_SIZE = 24 };
  const pq_table *parquet = table->rel->base.table;
  for (uint32_t i = 0; i < parquet->column_count; i++)
    add_parquet_column(self, table, i, parquet->columns[i].name);
  char *file = pq_planner_keep(self, NAME_SIZE, 1);
  if (!file) return;
  (void)snprintf(file, NAME_SIZE, "_file");
  for (unsigned suffix = 1; pq_find_column(&table->columns, file); suffix++)
    (void)snprintf(file, NAME_SIZE, "_file_%u", suffix);
  add_parquet_column(self, table, PQ_COLUMN_FILE, file);
}

static void list_ordinary_columns(pq_planner *self, pq_scope_table *table) {
  const pq_base_table *base = &table->rel->base;
  for (uint32_t i = 0; i < base->column_count; i++) {
    const pq_ordinary_column *stored = &base->columns[i];
    pq_named_column *column = pq_add_column(self, &table->columns, stored->name);
    if (!column) return;
    column->is_hidden = stored->is_hidden;
    column->operand = column_operand(stored->declared, pq_collation_named(self, stored->collation));
  }
}

/* ---- SELECTs */

pq_scope_table pq_table_of_select(pq_planner *self, const pq_bound_select *select) {
  pq_scope_table table = {.rel = pq_rel_of_subquery(self, select->subquery)};
  for (uint32_t i = 0; i < select->columns.count; i++) {
    const pq_named_column *inner = &select->columns.items[i];
    pq_named_column *column = pq_add_column(self, &table.columns, inner->name);
    if (!column) break;
    column->operand = (pq_operand){.affinity = inner->operand.affinity,
                                   .collation = pq_collation_outside(inner),
                                   .rank = PQ_HAS_COLUMN_COLLATION,
                                   .has_unsure_affinity = inner->operand.has_unsure_affinity,
                                   .declared = inner->operand.declared,
                                   .is_cast = inner->operand.is_cast,
                                   .column = inner->operand.column};
  }
  return table;
}

/* It sees the queries around its own SELECT, but not the tables beside it. */
static pq_bound_select bind_apart(pq_planner *self, const pq_select *select, pq_scope *outer) {
  pq_scope *own = self->binder->scope;
  pq_scope seal = {.outer = outer, .is_sealed = true};
  self->binder->scope = &seal;
  pq_bound_select bound = pq_bind_select(self, select);
  self->binder->scope = own;
  if (bound.may_be_converted)
    pq_report_refusal(&self->report, select->text.start, "a compound table of mixed affinities");
  return bound;
}

static void check_name_count(pq_planner *self, const pq_bound_select *bound, uint32_t count) {
  if (count > 0 && count != bound->columns.count)
    pq_report_refusal(&self->report, NULL, "a list of %u names for %u columns", count,
                      bound->columns.count);
}

/* A CTE that only filters and joins is bound anew for each mention, so that each can be flattened
 * and filtered.
 * Any other is computed once. */
static pq_scope_table bind_cte(pq_planner *self, const pq_with *with, uint32_t number) {
  pq_binder *binder = self->binder;
  const pq_cte *cte = &with->select->ctes[number];
  pq_cte_state *state = &with->states[number];
  if (state->is_being_bound) pq_report_refusal(&self->report, cte->name.text, "a recursive CTE");
  pq_bound_select bound = state->shared;
  if (!bound.subquery) {
    const pq_with *own = binder->with;
    binder->with = with;
    state->is_being_bound = true;
    bound = bind_apart(self, cte->select, binder->scope->outer);
    state->is_being_bound = false;
    binder->with = own;
  }
  check_name_count(self, &bound, cte->columns.count);
  if (!bound.subquery || !pq_planner_is_clean(self)) return (pq_scope_table){0};
  if (cte->is_materialized || (!cte->is_not_materialized && !pq_is_plain(bound.subquery)))
    state->shared = bound;
  bound.subquery->is_shared = state->shared.subquery != NULL;
  for (uint32_t i = 0; i < cte->columns.count; i++)
    bound.columns.items[i].name = pq_unquote(self, cte->columns.items[i]);
  return pq_table_of_select(self, &bound);
}

/* A view sees none of the statement's CTEs or columns. */
static pq_scope_table bind_view(pq_planner *self, const pq_base_table *view, const char *name) {
  pq_binder *binder = self->binder;
  const pq_binder outside = *binder;
  const char *text = self->report.text;
  binder->with = NULL;
  binder->view = view->handle;
  const pq_select *select = pq_bind_text(self, view->select);
  pq_bound_select bound = select ? bind_apart(self, select, NULL) : (pq_bound_select){0};
  check_name_count(self, &bound, view->column_count);
  if (self->report.status == PQ_DECLINED && !outside.view)
    pq_error_prefix(self->report.error, "view \"%.200s\": ", name);
  binder->with = outside.with;
  binder->view = outside.view;
  self->report.text = text;
  for (uint32_t i = 0; i < PQ_MIN(view->column_count, bound.columns.count); i++)
    bound.columns.items[i].name = view->columns[i].name;
  return pq_table_of_select(self, &bound);
}

/* ---- Names */

static pq_table_name name_of(pq_planner *self, const pq_from_item *item) {
  pq_token *arguments = pq_planner_borrow(self, item->arguments.count, sizeof *arguments);
  for (uint32_t i = 0; arguments && i < item->arguments.count; i++) {
    const pq_expression *argument = &item->arguments.items[i];
    arguments[i] = argument->nodes->token;
    if (argument->count > 1 || argument->nodes->kind != PQ_SYNTAX_STRING)
      pq_report_refusal(&self->report, item->text.start, "a table-valued function");
  }
  return (pq_table_name){item->schema,          item->name,        item->is_call, arguments,
                         item->arguments.count, self->binder->view};
}

static pq_scope_table bind_name(pq_planner *self, const pq_from_item *item, const char *name) {
  bool may_be_cte = !pq_has_token(item->schema) && !item->is_call;
  for (const pq_with *with = self->binder->with; may_be_cte && with; with = with->outer) {
    for (uint32_t i = 0; i < with->select->cte_count && pq_graph_spend(&self->graph, 1); i++) {
      if (pq_name_compare(name, pq_unquote(self, with->select->ctes[i].name)) == 0)
        return bind_cte(self, with, i);
    }
  }
  pq_table_name wanted = name_of(self, item);
  pq_base_table base = {0};
  if (!pq_planner_is_clean(self)) return (pq_scope_table){0};
  self->report.status =
      self->host->find_table(self->host->context, &wanted, &base, self->report.error);
  if (pq_planner_is_clean(self) && base.kind == PQ_BASE_VIEW) return bind_view(self, &base, name);
  pq_scope_table table = {.rel = pq_rel_create(self, PQ_REL_TABLE)};
  if (!table.rel) return table;
  table.rel->base = base;
  table.rel->name = base.kind == PQ_BASE_PARQUET ? base.table->path : name;
  (base.kind == PQ_BASE_PARQUET ? list_parquet_columns : list_ordinary_columns)(self, &table);
  return table;
}

pq_scope_table pq_bind_table(pq_planner *self, const pq_from_item *item) {
  pq_scope_table table;
  if (item->names_index) pq_report_refusal(&self->report, item->text.start, "INDEXED BY");
  if (item->select) {
    pq_bound_select bound = bind_apart(self, item->select, self->binder->scope->outer);
    table = pq_table_of_select(self, &bound);
  } else if (pq_is_json_each(item)) {
    table = pq_bind_json_each(self, item);
  } else {
    const char *name = pq_unquote(self, item->name);
    table = bind_name(self, item, name);
    table.name = name;
  }
  if (table.rel && table.rel->kind == PQ_REL_SUBQUERY) pq_make_names_unique(self, &table.columns);
  if (pq_has_token(item->alias)) table.name = pq_unquote(self, item->alias);
  return table;
}
