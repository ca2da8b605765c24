#include "plan/scan_query.h"

#include "plan/compiler.h"

/* Groups the rows by all their columns, and gives the least rowid of a group. */
static pq_operand add_distinct(pq_compiler *self, const pq_operand *columns, uint32_t count,
                               pq_operand rowid) {
  pq_operand least = {.vertex = pq_graph_aggregate(&self->graph, PQ_AGGREGATE_MIN, rowid.vertex)};
  pq_add_grouping(self, columns, count, true);
  return least;
}

typedef struct ordered_request {
  const pq_scan_request *request;
  const pq_scan_order *order;
} ordered_request;

static void draft(pq_compiler *self, const void *context) {
  const pq_scan_request *request = ((const ordered_request *)context)->request;
  const pq_scan_order *order = ((const ordered_request *)context)->order;
  pq_query *query = self->query;
  uint32_t count = request->column_count;
  pq_operand *columns = pq_compiler_borrow(self, count, sizeof *columns);
  bool *defers_faults = pq_compiler_keep(self, query->table->column_count, sizeof *defers_faults);
  query->defers_faults = defers_faults;
  query->stages = pq_compiler_keep(self, PQ_MOST_STAGES, sizeof *query->stages);
  if (!pq_report_is_clean(&self->report)) return;
  query->stage_count = 1;
  for (uint32_t i = 0; i < count; i++) {
    columns[i] = pq_lower_column(self, request->columns[i], NULL);
    defers_faults[request->columns[i]] = true;
  }
  pq_operand rowid = pq_lower_column(self, PQ_COLUMN_ROWID, NULL);
  if (order->count == 0) rowid = add_distinct(self, columns, count, rowid);

  pq_operand terms[PQ_MOST_ORDER_TERMS] = {0};
  for (uint32_t i = 0; i < order->count; i++) {
    pq_order_term term = order->terms[i];
    terms[i] = pq_lower_column(self, term.column, NULL);
    self->syntax.order[i].is_descending = term.is_descending;
    if (term.column != PQ_COLUMN_ROWID) defers_faults[term.column] = false;
  }
  pq_vertex_list *outputs = &pq_compiler_last_draft(self)->outputs;
  for (uint32_t i = 0; i < count; i++) pq_vertex_list_append(self, outputs, columns[i].vertex);
  pq_vertex_list_append(self, outputs, rowid.vertex);
  if (pq_report_is_clean(&self->report)) pq_add_sort(self, terms, &rowid, 1);
}

pq_status pq_scan_query_make(const pq_scan_request *request, const pq_scan_order *order,
                             uint64_t offset, uint64_t limit, pq_query *out, pq_error *error) {
  static const pq_query_host host = {0};
  *out = (pq_query){.table = (pq_table *)request->table,
                    .column_count = request->column_count + 1,
                    .conditions = (pq_condition *)request->conditions,
                    .condition_count = request->condition_count,
                    .offset = offset,
                    .limit = limit};
  pq_order_item items[PQ_MOST_ORDER_TERMS] = {0};
  pq_compiler self = {.report = {.text = "", .error = error},
                      .host = &host,
                      .syntax = {.order = items, .order_count = order->count},
                      .query = out};
  pq_make_plans(&self, draft, &(ordered_request){request, order});
  return self.report.status;
}

void pq_scan_query_free(pq_query *query) { pq_free_plans(query); }
