/* What a stage computes from ranked values, so that percentiles can be taken from them.
 *
 * The n values of a group have the ranks from 0 to n - 1, and the percentile for the fraction p
 * lies at the place p * (n - 1) among those. A row stands for `count` equal values, from its `rank`
 * on. */
#include "expr/casts.h"
#include "plan/stages/compiler.h"

static uint32_t less_one(pq_graph *graph, uint32_t integer) {
  return pq_graph_apply(graph, PQ_OP_SUBTRACT, integer,
                        pq_graph_constant(graph, pq_cell_integer(1)));
}

static uint32_t cast(pq_graph *graph, uint32_t value, pq_cast_type type) {
  return pq_graph_add(graph, (pq_vertex){.op = PQ_OP_CAST, .operands = {value}, .index = type});
}

static uint32_t place_of(pq_graph *graph, const pq_ranked_row *row, uint32_t fraction) {
  return pq_graph_apply(graph, PQ_OP_MULTIPLY, fraction, less_one(graph, row->total));
}

/* Whether the row has the rank that the place gives if it is rounded down, up, or either way. */
static uint32_t has_place(pq_graph *graph, const pq_ranked_row *row, uint32_t place, bool down,
                          bool up) {
  uint32_t end = pq_graph_apply(graph, PQ_OP_ADD, row->rank, row->count);
  uint32_t has_begun = up ? pq_graph_apply(graph, PQ_OP_LESS, less_one(graph, row->rank), place)
                          : pq_graph_apply(graph, PQ_OP_LESS_EQUAL, row->rank, place);
  uint32_t goes_on = down ? pq_graph_apply(graph, PQ_OP_LESS, place, end)
                          : pq_graph_apply(graph, PQ_OP_LESS_EQUAL, place, less_one(graph, end));
  return pq_graph_apply(graph, PQ_OP_AND, has_begun, goes_on);
}

uint32_t pq_percentile_part(pq_graph *graph, const pq_ranked_row *row, pq_aggregate part,
                            uint32_t fraction) {
  uint32_t place = place_of(graph, row, fraction);
  bool is_above = part == PQ_AGGREGATE_ABOVE;
  uint32_t value =
      part == PQ_AGGREGATE_BETWEEN
          ? pq_graph_apply(graph, PQ_OP_SUBTRACT, place, cast(graph, place, PQ_CAST_TO_INTEGER))
          : cast(graph, row->value, PQ_CAST_TO_REAL);
  return pq_graph_choose(graph, has_place(graph, row, place, !is_above, is_above), value, 0);
}

uint32_t pq_percentile_filter(pq_graph *graph, const pq_ranked_row *row,
                              const pq_vertex_list *fractions) {
  uint32_t is_kept = pq_graph_apply(graph, PQ_OP_IS, row->value, 0);
  for (uint32_t i = 0; i < fractions->count; i++) {
    uint32_t place = place_of(graph, row, fractions->vertices[i]);
    is_kept = pq_graph_apply(graph, PQ_OP_OR, is_kept, has_place(graph, row, place, true, true));
  }
  return is_kept;
}
