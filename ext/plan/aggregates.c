/* The stages that group rows, and the states from which each aggregate is made.
 *
 * For `SELECT k, sum(a), count(DISTINCT b) ... GROUP BY k` they are:
 *
 *   stage 0   reads the scan. It groups by k for stage 2, feeding the states of sum(a), and by
 *             (k, b), with no states, for stage 1
 *   stage 1   reads each (k, b) once. It groups by k for stage 2, feeding the count of b
 *   stage 2   reads the groups, which have the states of both */
#include "plan/compiler.h"

/* A state of the groups. Aggregates share those that are equal. */
typedef struct state {
  pq_state_kind kind;
  uint32_t input;  /* a vertex, or PQ_EVERY_ROW */
  uint32_t feeder; /* 0 if the rows feed it; else, from 1, which of the DISTINCT arguments does */
} state;

typedef struct planner {
  pq_compiler *compiler;
  pq_vertex_list keys, aggregates;
  pq_vertex_list arguments; /* of the DISTINCT aggregates */
  state *states;
  uint32_t state_count;
  uint32_t target; /* the stage that reads the groups */
} planner;

enum { MOST_STATES_EACH = 3 };

static bool is_distinct(const pq_vertex *aggregate) {
  return aggregate->index == PQ_AGGREGATE_DISTINCT || aggregate->count == 1;
}

/* A constant key tells no rows apart. One is kept if there is no other, because a query with GROUP
 * BY makes no group of no rows. */
static void list_keys(planner *self, const pq_operand *keys, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    if (pq_graph_value(&self->compiler->graph, keys[i].vertex)) continue;
    pq_vertex_list_place(self->compiler, &self->keys, keys[i].vertex);
  }
  if (count > 0 && self->keys.count == 0) {
    pq_vertex_list_append(self->compiler, &self->keys, keys->vertex);
  }
}

static void list_aggregates(planner *self) {
  pq_compiler *compiler = self->compiler;
  for (uint32_t i = 0; i < compiler->graph.count && pq_report_is_clean(&compiler->report); i++) {
    const pq_vertex *vertex = &compiler->graph.vertices[i];
    if (vertex->op != PQ_VERTEX_AGGREGATE) continue;
    pq_vertex_list_append(compiler, &self->aggregates, i);
    if (is_distinct(vertex)) pq_vertex_list_place(compiler, &self->arguments, vertex->operands[0]);
    if (self->aggregates.count > PQ_QUERY_MOST_COLUMNS) {
      pq_report_limit(&compiler->report, NULL, "aggregates", PQ_QUERY_MOST_COLUMNS);
    }
    if (self->arguments.count > PQ_QUERY_MOST_DISTINCT) {
      pq_report_limit(&compiler->report, NULL, "arguments of DISTINCT aggregates",
                      PQ_QUERY_MOST_DISTINCT);
    }
  }
}

/* ---- States */

/* The column of a group that has this state, which is added if it is new. */
static uint32_t column_of(planner *self, pq_state_kind kind, uint32_t input, uint32_t feeder) {
  uint32_t place = 0;
  for (; place < self->state_count; place++) {
    const state *known = &self->states[place];
    if (known->kind == kind && known->input == input && known->feeder == feeder) break;
  }
  if (place == self->state_count) self->states[self->state_count++] = (state){kind, input, feeder};
  return self->keys.count + place;
}

static pq_outcome plan_sum(planner *self, pq_aggregate kind, uint32_t input, uint32_t feeder) {
  const pq_graph *graph = &self->compiler->graph;
  pq_outcome outcome = {.column = column_of(self, PQ_STATE_SUM, input, feeder)};
  outcome.count = column_of(self, PQ_STATE_COUNT, input, feeder);
  if (kind != PQ_AGGREGATE_SUM) {
    outcome.kind = kind == PQ_AGGREGATE_TOTAL ? PQ_OUTCOME_TOTAL : PQ_OUTCOME_AVG;
  } else if (!pq_graph_may_be(graph, input, PQ_MAY_BE_REAL)) {
    outcome.kind = PQ_OUTCOME_SUM;
  } else if (!pq_graph_may_be(graph, input, PQ_MAY_BE_INTEGER)) {
    outcome.kind = PQ_OUTCOME_REAL_SUM;
  } else {
    outcome.kind = PQ_OUTCOME_MIXED_SUM;
    outcome.reals = column_of(self, PQ_STATE_COUNT_REALS, input, feeder);
  }
  return outcome;
}

static pq_outcome plan_aggregate(planner *self, uint32_t vertex) {
  pq_graph *graph = &self->compiler->graph;
  const pq_vertex *aggregate = &graph->vertices[vertex];
  pq_aggregate kind = aggregate->index;
  uint32_t input = kind == PQ_AGGREGATE_ROWS ? PQ_EVERY_ROW : aggregate->operands[0];
  uint32_t feeder = is_distinct(aggregate) ? pq_vertex_list_find(&self->arguments, input) + 1 : 0;
  if (kind == PQ_AGGREGATE_SUM || kind == PQ_AGGREGATE_TOTAL || kind == PQ_AGGREGATE_AVG) {
    return plan_sum(self, kind, pq_graph_apply(graph, PQ_OP_SUMMAND, input, 0), feeder);
  }
  pq_state_kind state_kind = PQ_STATE_COUNT;
  if (kind == PQ_AGGREGATE_MIN) state_kind = PQ_STATE_MIN;
  if (kind == PQ_AGGREGATE_MAX) state_kind = PQ_STATE_MAX;
  return (pq_outcome){PQ_OUTCOME_VALUE, .column = column_of(self, state_kind, input, feeder)};
}

/* ---- Stages */

/* Let a stage read the keys of its groups, and then these aggregates. */
static void read_groups(planner *self, uint32_t stage, const pq_vertex_list *keys,
                        const pq_vertex_list *aggregates) {
  pq_compiler *compiler = self->compiler;
  pq_vertex_list *sources = &compiler->drafts[stage].sources;
  pq_outcome *outcomes =
      pq_compiler_keep(compiler, (size_t)keys->count + aggregates->count, sizeof *outcomes);
  if (!outcomes) return;
  compiler->query->stages[stage].outcomes = outcomes;
  for (uint32_t i = 0; i < keys->count; i++) {
    outcomes[i] = (pq_outcome){PQ_OUTCOME_VALUE, .column = i};
    pq_vertex_list_append(compiler, sources, keys->vertices[i]);
  }
  for (uint32_t i = 0; i < aggregates->count; i++) {
    outcomes[keys->count + i] = plan_aggregate(self, aggregates->vertices[i]);
    pq_vertex_list_append(compiler, sources, aggregates->vertices[i]);
  }
}

/* A grouping of a stage's rows, without states. */
static pq_grouping group_by(pq_compiler *self, uint32_t stage, const pq_vertex_list *keys,
                            uint32_t target) {
  uint32_t *outputs = pq_compiler_keep(self, keys->count, sizeof *outputs);
  for (uint32_t i = 0; outputs && i < keys->count; i++) {
    outputs[i] = pq_vertex_list_place(self, &self->drafts[stage].outputs, keys->vertices[i]);
  }
  return (pq_grouping){.keys = outputs, .key_count = keys->count, .target = target};
}

/* The grouping by which a stage feeds its share of the states. */
static pq_grouping feed_states(const planner *self, uint32_t stage, uint32_t feeder) {
  pq_compiler *compiler = self->compiler;
  pq_grouping grouping = group_by(compiler, stage, &self->keys, self->target);
  pq_state *states = pq_compiler_keep(compiler, self->state_count, sizeof *states);
  for (uint32_t i = 0; states && i < self->state_count; i++) {
    uint32_t input = self->states[i].feeder == feeder ? self->states[i].input : PQ_NO_ROW;
    if (input != PQ_NO_ROW && input != PQ_EVERY_ROW) {
      input = pq_vertex_list_place(compiler, &compiler->drafts[stage].outputs, input);
    }
    states[i] = (pq_state){self->states[i].kind, input};
  }
  grouping.states = states;
  grouping.state_count = self->state_count;
  return grouping;
}

/* Drafts the stage of one DISTINCT argument, and gives the grouping of `source` that targets it. */
static pq_grouping add_distinct_stage(planner *self, uint32_t source, uint32_t feeder) {
  pq_compiler *compiler = self->compiler;
  uint32_t stage = source + feeder;
  pq_vertex_list keys = {0};
  for (uint32_t i = 0; i < self->keys.count; i++) {
    pq_vertex_list_append(compiler, &keys, self->keys.vertices[i]);
  }
  pq_vertex_list_place(compiler, &keys, self->arguments.vertices[feeder - 1]);
  read_groups(self, stage, &keys, &(pq_vertex_list){0});
  pq_grouping *grouping = pq_compiler_keep(compiler, 1, sizeof *grouping);
  if (grouping) *grouping = feed_states(self, stage, feeder);
  compiler->query->stages[stage].groupings = grouping;
  compiler->query->stages[stage].grouping_count = 1;
  return group_by(compiler, source, &keys, stage);
}

/* Whether the rows need a grouping of their own. If they feed no state, the stage of a DISTINCT
 * argument brings every group. */
static bool groups_rows(const planner *self) {
  for (uint32_t i = 0; i < self->state_count; i++) {
    if (self->states[i].feeder == 0) return true;
  }
  return self->arguments.count == 0;
}

void pq_add_grouping(pq_compiler *self, const pq_operand *keys, uint32_t key_count,
                     bool has_aggregates) {
  pq_query *query = self->query;
  planner plan = {.compiler = self};
  list_keys(&plan, keys, key_count);
  if (has_aggregates) list_aggregates(&plan);
  plan.states = pq_compiler_borrow(self, (size_t)MOST_STATES_EACH * plan.aggregates.count + 1,
                                   sizeof *plan.states);
  pq_grouping *groupings = pq_compiler_keep(self, plan.arguments.count + 1, sizeof *groupings);
  if (!pq_report_is_clean(&self->report)) return;

  uint32_t source = query->stage_count - 1;
  plan.target = source + plan.arguments.count + 1;
  query->stage_count = plan.target + 1;
  read_groups(&plan, plan.target, &plan.keys, &plan.aggregates);
  /* A grouping needs a key or a state. */
  if (plan.keys.count + plan.state_count == 0) column_of(&plan, PQ_STATE_COUNT, PQ_EVERY_ROW, 0);

  uint32_t count = 0;
  if (groups_rows(&plan)) groupings[count++] = feed_states(&plan, source, 0);
  for (uint32_t feeder = 1; feeder <= plan.arguments.count; feeder++) {
    groupings[count++] = add_distinct_stage(&plan, source, feeder);
  }
  query->stages[source].groupings = groupings;
  query->stages[source].grouping_count = count;
}
