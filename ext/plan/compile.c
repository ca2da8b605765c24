/* Compiles a SELECT clause by clause. compiler.h lists the parts that do the work. */
#include "plan/query.h"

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

static pq_operand *lower_keys(pq_compiler *self) {
  pq_operand *keys = pq_compiler_borrow(self, self->syntax.key_count, sizeof *keys);
  for (uint32_t i = 0; i < self->syntax.key_count && is_clean(self); i++) {
    pq_operand key = keys[i] = pq_lower_term(self, self->syntax.keys[i]);
    if (key.aggregate) {
      pq_report_fault(&self->report, key.aggregate, " is not allowed in GROUP BY", "the aggregate");
    }
    self->graph.vertices[key.vertex].is_key = !pq_graph_value(&self->graph, key.vertex);
  }
  return keys;
}

/* The keys were not known when the select list was first lowered, so it is lowered again. */
static void check_grouped_results(pq_compiler *self) {
  lower_results(self);
  for (uint32_t i = 0; i < self->query->column_count && is_clean(self); i++) {
    pq_refuse_ungrouped(self, &self->results[i].operand);
  }
}

static pq_conjuncts lower_having(pq_compiler *self, bool is_aggregate, uint32_t *where) {
  if (self->syntax.having.count == 0) return (pq_conjuncts){0};
  if (!is_aggregate) {
    pq_report_fault(&self->report, self->syntax.having.start,
                    " needs GROUP BY, or an aggregate in the select list", "the HAVING condition");
  }
  pq_operand having = pq_lower(self, self->syntax.having);
  pq_refuse_ungrouped(self, &having);
  return pq_split_having(self, having.vertex, where);
}

/* Groups are distinct already if the select list has all their keys. */
static bool selects_all(const pq_compiler *self, const pq_operand *keys, uint32_t key_count) {
  for (uint32_t key = 0; key < key_count; key++) {
    bool is_selected = pq_graph_value(&self->graph, keys[key].vertex) != NULL;
    for (uint32_t i = 0; i < self->query->column_count; i++) {
      is_selected |= self->results[i].operand.vertex == keys[key].vertex;
    }
    if (!is_selected) return false;
  }
  return true;
}

static pq_operand *list_columns(pq_compiler *self) {
  uint32_t count = self->query->column_count;
  pq_operand *columns = pq_compiler_borrow(self, count, sizeof *columns);
  for (uint32_t i = 0; columns && i < count; i++) columns[i] = self->results[i].operand;
  return columns;
}

/* Adds the result columns to the last stage, and sorts its rows. Those are rows of the table, or
 * else groups that these keys tell apart. */
static void add_result(pq_compiler *self, const pq_operand *order, const pq_operand *keys,
                       uint32_t key_count) {
  for (uint32_t i = 0; i < self->query->column_count; i++) {
    pq_vertex_list_append(self, &pq_compiler_last_draft(self)->outputs,
                          self->results[i].operand.vertex);
  }
  if (self->query->stage_count == 1) {
    pq_operand rowid = pq_lower_column(self, PQ_COLUMN_ROWID, NULL);
    pq_add_sort(self, order, &rowid, 1);
  } else {
    pq_add_sort(self, order, keys, key_count);
  }
}

static void draft(pq_compiler *self, const void *unused) {
  (void)unused;
  pq_query *query = self->query;
  self->url_modes = pq_compiler_borrow(self, query->table->column_count, 1);
  if (!is_clean(self)) return;
  uint32_t key_count = self->syntax.key_count;
  pq_lower_limit(self);
  pq_list_results(self);
  bool is_aggregate = lower_results(self) || key_count > 0;
  uint32_t where = lower_where(self);
  const pq_operand *keys = lower_keys(self);
  if (is_aggregate) check_grouped_results(self);
  pq_conjuncts having = lower_having(self, is_aggregate, &where);
  const pq_operand *order = pq_lower_order(self, is_aggregate);
  query->stages = pq_compiler_keep(self, PQ_MOST_STAGES, sizeof *query->stages);
  if (!is_clean(self)) return;

  self->drafts[query->stage_count++].filter = pq_split_where(self, where);
  if (is_aggregate) {
    pq_add_grouping(self, keys, key_count, true);
    pq_compiler_last_draft(self)->filter = having;
  }
  bool is_one_group = is_aggregate && key_count == 0;
  if (self->syntax.is_distinct && !is_one_group) {
    bool may_repeat = !is_aggregate || !selects_all(self, keys, key_count);
    keys = list_columns(self);
    key_count = query->column_count;
    if (keys && may_repeat) pq_add_grouping(self, keys, key_count, false);
  }
  if (is_clean(self)) add_result(self, order, keys, key_count);
}

pq_status pq_query_compile(const char *sql, const char *options, const pq_query_host *host,
                           pq_query **out, pq_error *error) {
  *out = NULL;
  pq_query *query = pq_calloc(1, sizeof *query);
  if (!query) return pq_no_memory(error);
  pq_compiler self = {.report = {.text = sql, .error = error}, .host = host, .query = query};
  self.graph = (pq_graph){.report = &self.report, .arena = &query->arena};

  self.report.status = pq_syntax_parse(sql, &self.syntax, error);
  if (is_clean(&self)) open_table(&self, options);
  if (is_clean(&self)) pq_make_plans(&self, draft, NULL);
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
  pq_free_plans(query);
  pq_free(query);
}
