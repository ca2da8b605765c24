#include "plan/bind/bind.h"

#include "plan/bind/binder.h"

const pq_select *pq_bind_text(pq_planner *self, const char *sql) {
  pq_binder *binder = self->binder;
  pq_syntax *syntax =
      pq_graph_append(&self->graph, &binder->texts, &binder->text_count, sizeof *syntax);
  if (!syntax) return NULL;
  self->report.text = sql;
  self->report.status = pq_syntax_parse(sql, syntax, self->report.error);
  return pq_planner_is_clean(self) ? syntax->select : NULL;
}

/* SQLite gives a min() or max() no collation, and an outer query would then compare it as bytes. */
static pq_query_column describe(pq_planner *self, const pq_named_column *column) {
  const pq_operand *operand = &column->operand;
  pq_query_column out = {
      .name = column->name,
      .declared = operand->declared ? operand->declared : "",
      .collation = self->host->is_part ? pq_collation_outside(column) : operand->collation,
      .rank = operand->rank,
      .affinity = operand->affinity,
      .is_cast = operand->is_cast};
  if (operand->column) out.type = operand->column->type;
  if (self->host->is_part && !self->host->ignores_affinity && operand->has_unsure_affinity)
    pq_report_refusal(&self->report, NULL, "the affinity of column \"%.200s\"", column->name);
  if (operand->extreme_of && !self->host->is_part) {
    out.type = operand->extreme_of->type;
    out.collation = pq_type_collation(&out.type);
    if (pq_type_is_digits(&out.type)) out.declared = "TEXT";
  }
  if (out.collation == PQ_COLLATION_UNKNOWN)
    pq_report_refusal(&self->report, NULL, "the collation of column \"%.200s\"", column->name);
  return out;
}

pq_subquery *pq_bind_statement(pq_planner *self, const char *sql, pq_query *query) {
  pq_binder binder = {0};
  self->binder = &binder;
  const pq_select *select = pq_bind_text(self, sql);
  pq_bound_select bound = select ? pq_bind_select(self, select) : (pq_bound_select){0};
  pq_check_json_results(self, &bound);
  pq_make_names_unique(self, &bound.columns);
  query->column_count = bound.columns.count;
  query->columns = pq_planner_keep(self, query->column_count, sizeof *query->columns);
  for (uint32_t i = 0; i < query->column_count && pq_planner_is_clean(self); i++)
    query->columns[i] = describe(self, &bound.columns.items[i]);
  for (uint32_t i = 0; i < binder.text_count; i++) pq_syntax_free(&binder.texts[i]);
  self->binder = NULL;
  return pq_planner_is_clean(self) ? bound.subquery : NULL;
}
