/* Percentiles and variances. docs/statistics.md is their specification. */
#include "expr/numbers.h"
#include "plan/bind/call.h"

static uint32_t add_statistic(const pq_call *self, pq_aggregate kind, uint32_t value,
                              uint32_t fraction) {
  uint32_t name = pq_graph_text_constant(self->graph, self->function->name);
  return pq_graph_add(self->graph, (pq_vertex){.op = PQ_VERTEX_AGGREGATE,
                                               .operands = {value, name, fraction},
                                               .index = kind,
                                               .count = self->node->is_distinct});
}

/* SQLite reports a wrong fraction only once there is a row, and lets it vary a little. */
static uint32_t lower_fraction(const pq_call *self) {
  if (self->count == 1) return pq_graph_constant(self->graph, pq_cell_real(0.5));
  const pq_cell *value = pq_graph_value(self->graph, pq_call_argument(self, 1));
  double fraction = -1;
  if (value && (value->type == PQ_CELL_INTEGER || value->type == PQ_CELL_REAL))
    fraction = pq_number_as_real(*value) / (self->function->code == PQ_CALL_PERCENT ? 100 : 1);
  if (fraction < 0 || fraction > 1)
    pq_call_refuse(self, "with a fraction other than a constant number in its range");
  if (self->node->is_distinct) pq_call_refuse(self, "with DISTINCT");
  return pq_graph_constant(self->graph, pq_cell_real(fraction));
}

uint32_t pq_lower_statistic(const pq_call *self, uint32_t value) {
  pq_graph *graph = self->graph;
  unsigned code = self->function->code;
  if (code <= PQ_AGGREGATE_STDDEV_POP) return add_statistic(self, code, value, 0);
  uint32_t fraction = lower_fraction(self);
  uint32_t below = add_statistic(self, PQ_AGGREGATE_BELOW, value, fraction);
  /* The addition makes a zero positive, whichever of the two stood for it. */
  uint32_t rise = pq_graph_constant(graph, pq_cell_real(0));
  if (code != PQ_CALL_DISCRETE) {
    if (self->planner->host->dialect.fuses_percentiles)
      pq_call_refuse(self, "as this build of SQLite rounds it");
    uint32_t above = add_statistic(self, PQ_AGGREGATE_ABOVE, value, fraction);
    rise =
        pq_graph_apply(graph, PQ_OP_MULTIPLY, pq_graph_apply(graph, PQ_OP_SUBTRACT, above, below),
                       add_statistic(self, PQ_AGGREGATE_BETWEEN, value, fraction));
  }
  return pq_graph_apply(graph, PQ_OP_ADD, below, rise);
}
