#include "plan/scan_query.h"

#include "plan/rel.h"
#include "plan/stages/outline.h"

typedef struct drafter {
  pq_graph graph;
  const pq_table *table;
  pq_clauses clauses;
  pq_source_column *sources;
  uint32_t source_count;
} drafter;

static pq_key read_column(drafter *self, uint32_t number) {
  const pq_table_column *column = pq_table_column_at(self->table, number);
  pq_vertex read = {.op = PQ_OP_READ, .index = number, .count = pq_table_column_types(column)};
  pq_key key = {pq_graph_add(&self->graph, read), pq_type_collation(&column->type),
                .has_one_spelling = !column->type.keeps_spelling};
  pq_source_column *source =
      pq_graph_append(&self->graph, &self->sources, &self->source_count, sizeof *source);
  if (source) *source = (pq_source_column){key.vertex, number, &column->type};
  return key;
}

/* Without terms, the rows are grouped by all their columns, and a group has its least rowid. */
static void draft(drafter *self, const pq_scan_request *request, const pq_scan_order *order,
                  bool *defers_faults) {
  pq_graph *graph = &self->graph;
  pq_clauses *clauses = &self->clauses;
  clauses->is_aggregate = order->count == 0;
  for (uint32_t i = 0; i < request->column_count; i++) {
    pq_key column = read_column(self, request->columns[i]);
    pq_vertex_list_append(graph, &clauses->outputs, column.vertex);
    if (clauses->is_aggregate) pq_key_list_append(graph, &clauses->keys, column);
    defers_faults[request->columns[i]] = true;
  }
  pq_key rowid = read_column(self, PQ_COLUMN_ROWID);
  if (clauses->is_aggregate) {
    rowid.vertex = pq_graph_aggregate(graph, PQ_AGGREGATE_MIN, rowid.vertex);
    pq_key_list_append(graph, &clauses->ties, rowid);
  }
  pq_vertex_list_append(graph, &clauses->outputs, rowid.vertex);
  for (const pq_order_term *term = order->terms; term < order->terms + order->count; term++) {
    pq_key key = read_column(self, term->column);
    key.is_descending = term->is_descending;
    pq_key_list_append(graph, &clauses->order, key);
    if (term->column != PQ_COLUMN_ROWID) defers_faults[term->column] = false;
  }
}

/* Gives whether the plan takes risks. */
static bool make_plan(drafter *self, const pq_scan_request *request, bool is_cautious,
                      pq_query *query) {
  static const pq_query_host host = {0};
  pq_outline outline = {&self->graph,
                        &host,
                        &self->clauses,
                        self->sources,
                        self->source_count,
                        .is_root = true,
                        .is_cautious = is_cautious};
  query->table = self->table;
  query->keeps_order = true;
  query->description = "scan, sort";
  query->all = pq_graph_allocate(&self->graph, self->graph.arena, 1, sizeof(pq_query *));
  if (!pq_report_is_clean(self->graph.report)) return false;
  query->all[query->query_count++] = query;
  bool takes_risks = pq_make_stages(&outline, query);
  query->conditions = (pq_condition *)request->conditions;
  query->condition_count = request->condition_count;
  return takes_risks;
}

pq_status pq_scan_query_make(const pq_scan_request *request, const pq_scan_order *order,
                             uint64_t offset, uint64_t limit, pq_query *out, pq_error *error) {
  *out = (pq_query){0};
  pq_report report = {.text = "", .error = error};
  drafter self = {{.report = &report, .arena = &out->arena},
                  request->table,
                  .clauses = {.offset = offset, .limit = limit}};
  pq_graph_start(&self.graph);
  bool *defers_faults =
      pq_graph_allocate(&self.graph, &out->arena, request->table->column_count, sizeof(bool));
  out->defers_faults = defers_faults;
  if (pq_report_is_clean(&report)) draft(&self, request, order, defers_faults);
  if (make_plan(&self, request, false, out))
    out->cautious_plan = pq_graph_allocate(&self.graph, &out->arena, 1, sizeof *out);
  if (out->cautious_plan) {
    out->cautious_plan->defers_faults = defers_faults;
    make_plan(&self, request, true, out->cautious_plan);
  }
  pq_graph_free(&self.graph);
  return report.status;
}

void pq_scan_query_free(pq_query *query) { pq_arena_free(&query->arena); }
