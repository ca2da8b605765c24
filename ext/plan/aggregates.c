/* Where each key and aggregate lies in a record, and which output of the row program feeds it. */
#include <string.h>

#include "plan/compiler.h"

typedef struct planner {
  pq_compiler *compiler;
  pq_layout layout;
  uint32_t *fields; /* the outputs of grouping 0 so far */
  uint32_t field_count;
} planner;

/* Its place in the list, to which it is added if it is new. */
static uint32_t place_in(uint32_t *list, uint32_t *count, uint32_t item) {
  for (uint32_t i = 0; i < *count; i++) {
    if (list[i] == item) return i;
  }
  list[*count] = item;
  return (*count)++;
}

static uint32_t output_for(planner *self, uint32_t vertex) {
  return place_in(self->layout.outputs, &self->layout.output_count, vertex);
}

static void add_outcome(planner *self, uint32_t vertex, pq_outcome_kind kind, uint32_t index) {
  self->compiler->query->outcomes[self->layout.source_count] = (pq_outcome){kind, index};
  self->layout.sources[self->layout.source_count++] = vertex;
}

static bool is_aggregate(const pq_vertex *vertex, pq_aggregate first, pq_aggregate last) {
  return vertex->op == PQ_VERTEX_AGGREGATE && vertex->index >= first && vertex->index <= last;
}

static uint32_t count_aggregates(const pq_graph *graph, pq_aggregate first, pq_aggregate last) {
  uint32_t count = 0;
  for (uint32_t i = 0; i < graph->count; i++)
    count += is_aggregate(&graph->vertices[i], first, last);
  return count;
}

/* A run of fields for these kinds, which share one if they have the same argument. Gives its size.
 */
static uint32_t add_fields(planner *self, pq_aggregate first, pq_aggregate last) {
  static const pq_outcome_kind outcomes[] = {
      [PQ_AGGREGATE_MIN] = PQ_OUTCOME_CELL,  [PQ_AGGREGATE_MAX] = PQ_OUTCOME_CELL,
      [PQ_AGGREGATE_SUM] = PQ_OUTCOME_SUM,   [PQ_AGGREGATE_TOTAL] = PQ_OUTCOME_TOTAL,
      [PQ_AGGREGATE_AVG] = PQ_OUTCOME_AVG,   [PQ_AGGREGATE_COUNT] = PQ_OUTCOME_COUNT,
      [PQ_AGGREGATE_ROWS] = PQ_OUTCOME_COUNT};
  const pq_graph *graph = &self->compiler->graph;
  uint32_t cells_before = last <= PQ_AGGREGATE_MAX ? self->field_count : 0;
  uint32_t count = 0;
  for (uint32_t i = 0; i < graph->count; i++) {
    const pq_vertex *vertex = &graph->vertices[i];
    if (!is_aggregate(vertex, first, last)) continue;
    uint32_t output =
        vertex->index == PQ_AGGREGATE_ROWS ? PQ_EVERY_ROW : output_for(self, vertex->operands[0]);
    uint32_t place = place_in(self->fields + self->field_count, &count, output);
    add_outcome(self, i, outcomes[vertex->index], cells_before + place);
  }
  self->field_count += count;
  return count;
}

static void add_distinct(planner *self, uint32_t vertex) {
  pq_query *query = self->compiler->query;
  uint32_t key_count = query->groupings[0].key_count;
  uint32_t *outputs = pq_compiler_keep(self->compiler, key_count + 1, sizeof *outputs);
  if (!outputs) return;
  memcpy(outputs, self->fields, key_count * sizeof *outputs);
  outputs[key_count] = output_for(self, self->compiler->graph.vertices[vertex].operands[0]);
  add_outcome(self, vertex, PQ_OUTCOME_DISTINCT, query->grouping_count);
  query->groupings[query->grouping_count++] =
      (pq_grouping){.key_count = key_count + 1, .outputs = outputs};
}

pq_layout pq_lay_out_groups(pq_compiler *self, const uint32_t *keys, uint32_t key_count) {
  pq_query *query = self->query;
  const pq_graph *graph = &self->graph;
  uint32_t aggregates = count_aggregates(graph, PQ_AGGREGATE_MIN, PQ_AGGREGATE_DISTINCT);
  uint32_t distinct = count_aggregates(graph, PQ_AGGREGATE_DISTINCT, PQ_AGGREGATE_DISTINCT);
  if (aggregates > PQ_QUERY_MOST_COLUMNS) {
    pq_report_limit(&self->report, NULL, "aggregates", PQ_QUERY_MOST_COLUMNS);
  }
  if (distinct > PQ_QUERY_MOST_DISTINCT) {
    pq_report_limit(&self->report, NULL, "uses of count(DISTINCT)", PQ_QUERY_MOST_DISTINCT);
  }
  size_t most = (size_t)key_count + aggregates;
  planner plan = {.compiler = self, .fields = pq_compiler_keep(self, most, sizeof(uint32_t))};
  plan.layout.outputs = pq_compiler_borrow(self, most, sizeof(uint32_t));
  plan.layout.sources = pq_compiler_borrow(self, most, sizeof(uint32_t));
  query->outcomes = pq_compiler_keep(self, most, sizeof *query->outcomes);
  query->groupings = pq_compiler_keep(self, distinct + 1, sizeof *query->groupings);
  if (!pq_report_is_clean(&self->report)) return plan.layout;

  for (uint32_t i = 0; i < key_count; i++) {
    uint32_t output = output_for(&plan, keys[i]);
    if (output < plan.field_count) continue;
    add_outcome(&plan, keys[i], PQ_OUTCOME_CELL, plan.field_count);
    plan.fields[plan.field_count++] = output;
  }
  pq_grouping *shape = &query->groupings[query->grouping_count++];
  shape->outputs = plan.fields;
  shape->key_count = plan.field_count;
  shape->least_count = add_fields(&plan, PQ_AGGREGATE_MIN, PQ_AGGREGATE_MIN);
  shape->extreme_count = shape->least_count + add_fields(&plan, PQ_AGGREGATE_MAX, PQ_AGGREGATE_MAX);
  shape->total_count = add_fields(&plan, PQ_AGGREGATE_SUM, PQ_AGGREGATE_AVG);
  shape->count_count = add_fields(&plan, PQ_AGGREGATE_COUNT, PQ_AGGREGATE_ROWS);
  if (plan.field_count == 0) plan.fields[shape->count_count++] = PQ_EVERY_ROW; /* none is empty */
  for (uint32_t i = 0; i < graph->count; i++) {
    if (is_aggregate(&graph->vertices[i], PQ_AGGREGATE_DISTINCT, PQ_AGGREGATE_DISTINCT)) {
      add_distinct(&plan, i);
    }
  }
  return plan.layout;
}
