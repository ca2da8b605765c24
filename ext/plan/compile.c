/* The stages of compiling, in order. */
#include "plan/query.h"

#include <stdio.h>

#include "base/memory.h"
#include "plan/compiler.h"

static bool is_clean(const pq_compiler *self) { return pq_report_is_clean(&self->report); }

static void open_table(pq_compiler *self, const char *text) {
  const char *path = pq_compiler_unquote(self, self->syntax.path);
  if (!*path) pq_report_fault(&self->report, self->syntax.path.text, " is empty", "the path");
  if (!is_clean(self)) return;
  pq_options options = {0};
  pq_error *error = self->report.error;
  pq_status status = pq_options_parse(text, &options, error);
  if (status == PQ_OK) {
    status =
        self->host->open_table(self->host->context, path, &options, &self->query->table, error);
  } else {
    pq_options_free(&options);
  }
  self->report.status = status;
  if (status != PQ_OK) return;
  self->url_modes = pq_compiler_borrow(self, self->query->table->column_count, 1);
}

/* Gives whether they have an aggregate. */
static bool lower_results(pq_compiler *self) {
  bool has_aggregate = false;
  self->sees_aliases = false;
  for (uint32_t i = 0; i < self->query->column_count && is_clean(self); i++) {
    pq_result_column *result = &self->results[i];
    pq_expression expression = result->item->expression;
    result->operand = expression.count > 0
                          ? pq_lower(self, expression)
                          : pq_lower_column(self, result->column, expression.start);
    if (is_clean(self)) pq_declare_result(self, &result->operand, &self->query->columns[i]);
    has_aggregate |= result->operand.aggregate != NULL;
  }
  self->sees_aliases = true;
  return has_aggregate;
}

static uint32_t lower_where(pq_compiler *self) {
  if (self->syntax.where.count == 0) return pq_graph_constant(&self->graph, pq_cell_integer(1));
  pq_operand where = pq_lower(self, self->syntax.where);
  if (where.aggregate) {
    pq_report_fault(&self->report, where.aggregate, " is not allowed in WHERE", "the aggregate");
  }
  return where.vertex;
}

/* SQLite takes an integer of up to 31 bits, with any signs, for the number of a result column. */
static bool is_ordinal(const pq_compiler *self, pq_expression term, const pq_cell *value) {
  const pq_syntax_node *nodes = &self->syntax.nodes[term.first];
  for (uint32_t i = 1; i < term.count; i++) {
    if (nodes[i].kind != PQ_SYNTAX_PLUS && nodes[i].kind != PQ_SYNTAX_MINUS) return false;
  }
  return nodes->kind == PQ_SYNTAX_NUMBER && value && value->type == PQ_CELL_INTEGER &&
         value->integer >= -INT32_MAX && value->integer <= INT32_MAX;
}

static uint32_t lower_key(pq_compiler *self, pq_expression term) {
  pq_operand key = pq_lower(self, term);
  const pq_cell *value = pq_graph_value(&self->graph, key.vertex);
  if (is_ordinal(self, term, value)) {
    if (value->integer < 1 || value->integer > self->query->column_count) {
      char rest[64];
      (void)snprintf(rest, sizeof rest, " should be between 1 and %u", self->query->column_count);
      pq_report_fault(&self->report, term.start, rest, "the column number");
      return 0;
    }
    key = self->results[value->integer - 1].operand;
    if (key.aggregate) key.aggregate = term.start;
  }
  if (key.aggregate) {
    pq_report_fault(&self->report, key.aggregate, " is not allowed in GROUP BY", "the aggregate");
  }
  self->graph.vertices[key.vertex].is_key = !pq_graph_value(&self->graph, key.vertex);
  return key.vertex;
}

/* SQLite would take such a column from any row of the group. The keys were not known when the
 * select list was first lowered. */
static void refuse_ungrouped(pq_compiler *self) {
  lower_results(self);
  for (uint32_t i = 0; i < self->query->column_count && is_clean(self); i++) {
    const pq_result_column *result = &self->results[i];
    const char *at = result->operand.ungrouped;
    if (!at) continue;
    const char *name = result->item->expression.count > 0
                           ? pq_compiler_unquote(self, pq_token_first(at))
                           : self->query->table->columns[result->column].name;
    pq_report_fault(&self->report, at, " is neither in GROUP BY nor in an aggregate",
                    "column \"%.200s\"", name);
  }
}

static void compile(pq_compiler *self) {
  pq_query *query = self->query;
  pq_list_results(self);
  query->keeps_rows = !lower_results(self) && self->syntax.key_count == 0;
  uint32_t where = lower_where(self);
  uint32_t key_count = query->keeps_rows ? query->column_count : self->syntax.key_count;
  uint32_t *keys = pq_compiler_borrow(self, key_count, sizeof *keys);
  for (uint32_t i = 0; i < key_count && is_clean(self); i++) {
    keys[i] =
        query->keeps_rows ? self->results[i].operand.vertex : lower_key(self, self->syntax.keys[i]);
  }
  if (!query->keeps_rows) refuse_ungrouped(self);
  if (!is_clean(self)) return;

  pq_conjuncts conjuncts = pq_split_where(self, where);
  pq_layout layout = pq_lay_out_groups(self, keys, key_count);
  if (is_clean(self)) pq_emit_rows(self, &conjuncts, &layout);
  if (is_clean(self)) pq_emit_result(self, &layout);
}

pq_status pq_query_compile(const char *sql, const char *options, const pq_query_host *host,
                           pq_query **out, pq_error *error) {
  *out = NULL;
  pq_query *query = pq_calloc(1, sizeof *query);
  if (!query) return pq_no_memory(error);
  pq_compiler self = {.report = {.text = sql, .error = error}, .host = host, .query = query};
  self.graph = (pq_graph){
      .report = &self.report, .arena = &query->arena, .stepper.fallback = host->fallback};

  self.report.status = pq_syntax_parse(sql, &self.syntax, error);
  if (is_clean(&self)) pq_graph_start(&self.graph);
  if (is_clean(&self)) open_table(&self, options);
  if (is_clean(&self)) compile(&self);
  pq_graph_free(&self.graph);
  pq_syntax_free(&self.syntax);
  if (is_clean(&self)) {
    *out = query;
  } else {
    pq_query_free(query);
  }
  return self.report.status;
}

void pq_query_free(pq_query *query) {
  if (!query) return;
  pq_table_close(query->table);
  pq_arena_free(&query->arena);
  pq_free(query);
}
