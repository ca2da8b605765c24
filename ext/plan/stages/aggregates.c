/* The stages that group rows, and the states from which each aggregate is made.
 *
 * For `SELECT k, sum(a), count(DISTINCT b) ... GROUP BY k` they are:
 *
 *   stage 0   reads the source. It groups by k for stage 2, feeding the states of sum(a), and by
 *             (k, b), with no states, for stage 1
 *   stage 1   reads each (k, b) once. It groups by k for stage 2, feeding the count of b
 *   stage 2   reads the groups, which have the states of both
 *
 * For a percentile of b, stage 0 also counts the rows of each (k, b), and those groups are ranked.
 * Stage 1 then feeds a min() of b, which it gives only in the row that has the wanted rank. */
#include "plan/stages/compiler.h"

/* A state of the groups. Aggregates share those that are equal. */
typedef struct state {
  pq_state_kind kind;
  uint32_t input;  /* a vertex, or PQ_EVERY_ROW */
  uint32_t feeder; /* 0 if the rows feed it; else, from 1, which of the feeders does */
} state;

/* A stage that reads each value of an argument once for each group. */
typedef struct feeder_stage {
  uint32_t argument;
  bool is_distinct, is_ranked;
  pq_vertex_list fractions; /* of its percentiles */
} feeder_stage;

typedef struct planner {
  pq_compiler *compiler;
  pq_vertex_list keys, aggregates;
  feeder_stage feeders[PQ_QUERY_MOST_DISTINCT];
  uint32_t feeder_count;
  state *states;
  uint32_t state_count;
  uint32_t target; /* the stage that reads the groups */
} planner;

enum { MOST_STATES_EACH = 3 };

static bool is_distinct(const pq_vertex *aggregate) {
  return aggregate->index == PQ_AGGREGATE_DISTINCT || aggregate->count == 1;
}

static bool is_percentile(const pq_vertex *aggregate) {
  return aggregate->index >= PQ_AGGREGATE_BELOW && aggregate->index <= PQ_AGGREGATE_BETWEEN;
}

/* A constant key tells no rows apart. One is kept if there is no other, because a query with GROUP
 * BY makes no group of no rows. */
static void list_keys(planner *self, const pq_key *keys, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    if (pq_graph_value(&self->compiler->graph, keys[i].vertex)) continue;
    pq_vertex_list_place(&self->compiler->graph, &self->keys, keys[i].vertex);
  }
  if (count > 0 && self->keys.count == 0) {
    pq_vertex_list_append(&self->compiler->graph, &self->keys, keys->vertex);
  }
}

/* ---- Feeders */

/* The first of the statistics that have this argument. There must be one. */
static uint32_t first_statistic(const planner *self, uint32_t argument) {
  for (const uint32_t *at = self->aggregates.vertices;; at++) {
    const pq_vertex *vertex = &self->compiler->graph.vertices[*at];
    if (pq_aggregate_is_statistic(vertex->index) && vertex->operands[0] == argument) return *at;
  }
}

/* Statistics of one argument share the step that checks it, and so their states too. */
static uint32_t argument_of(planner *self, const pq_vertex *aggregate) {
  pq_graph *graph = &self->compiler->graph;
  uint32_t argument = aggregate->operands[0];
  if (!pq_aggregate_is_statistic(aggregate->index)) return argument;
  uint32_t name = graph->vertices[first_statistic(self, argument)].operands[1];
  return pq_graph_apply(graph, PQ_OP_OBSERVE, argument, name);
}

/* The number of an aggregate's feeder, which is added if it is new; or 0. */
static uint32_t feeder_of(planner *self, const pq_vertex *aggregate, uint32_t argument) {
  feeder_stage wanted = {argument, is_distinct(aggregate), is_percentile(aggregate), {0}};
  if (!wanted.is_distinct && !wanted.is_ranked) return 0;
  for (uint32_t i = 0; i < self->feeder_count; i++) {
    const feeder_stage *known = &self->feeders[i];
    if (known->argument == argument && known->is_distinct == wanted.is_distinct &&
        known->is_ranked == wanted.is_ranked)
      return i + 1;
  }
  if (self->feeder_count == PQ_QUERY_MOST_DISTINCT) {
    pq_report_limit(self->compiler->report, NULL,
                    wanted.is_ranked ? "arguments of percentiles and DISTINCT aggregates"
                                     : "arguments of DISTINCT aggregates",
                    PQ_QUERY_MOST_DISTINCT);
    return 0;
  }
  self->feeders[self->feeder_count] = wanted;
  return ++self->feeder_count;
}

static void list_feeders(planner *self) {
  pq_compiler *compiler = self->compiler;
  if (self->aggregates.count > PQ_QUERY_MOST_COLUMNS)
    pq_report_limit(compiler->report, NULL, "aggregates", PQ_QUERY_MOST_COLUMNS);
  for (uint32_t i = 0; i < self->aggregates.count && pq_report_is_clean(compiler->report); i++) {
    const pq_vertex aggregate = compiler->graph.vertices[self->aggregates.vertices[i]];
    feeder_of(self, &aggregate, argument_of(self, &aggregate));
  }
}

static pq_ranked_row ranked_row(pq_graph *graph, uint32_t value) {
  uint32_t columns[1 + PQ_RANK_COLUMNS];
  for (uint32_t i = 0; i <= PQ_RANK_COLUMNS; i++) {
    columns[i] = pq_graph_add(
        graph, (pq_vertex){.op = PQ_VERTEX_AGGREGATE, .index = PQ_AGGREGATE_RANKING, .count = i});
  }
  return (pq_ranked_row){value, columns[0], columns[1 + PQ_RANK_OF_VALUE],
                         columns[1 + PQ_TOTAL_OF_GROUP]};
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
    outcome.other = column_of(self, PQ_STATE_COUNT_REALS, input, feeder);
  }
  return outcome;
}

static pq_outcome plan_variance(planner *self, pq_aggregate kind, uint32_t input, uint32_t feeder) {
  pq_outcome outcome = plan_sum(self, PQ_AGGREGATE_AVG, input, feeder);
  outcome.kind = PQ_OUTCOME_VARIANCE + (kind - PQ_AGGREGATE_VARIANCE);
  outcome.other = column_of(self, PQ_STATE_SQUARES, input, feeder);
  return outcome;
}

static pq_outcome plan_percentile(planner *self, const pq_vertex *aggregate, uint32_t feeder) {
  pq_graph *graph = &self->compiler->graph;
  feeder_stage *stage = &self->feeders[feeder - 1];
  pq_vertex_list_place(graph, &stage->fractions, aggregate->operands[2]);
  pq_ranked_row row = ranked_row(graph, stage->argument);
  uint32_t part = pq_percentile_part(graph, &row, aggregate->index, aggregate->operands[2]);
  return (pq_outcome){PQ_OUTCOME_VALUE, .column = column_of(self, PQ_STATE_MIN, part, feeder)};
}

static pq_outcome plan_aggregate(planner *self, uint32_t vertex) {
  pq_graph *graph = &self->compiler->graph;
  const pq_vertex aggregate = graph->vertices[vertex];
  pq_aggregate kind = aggregate.index;
  uint32_t input = kind == PQ_AGGREGATE_ROWS ? PQ_EVERY_ROW : argument_of(self, &aggregate);
  if (!pq_report_is_clean(self->compiler->report)) return (pq_outcome){0};
  uint32_t feeder = feeder_of(self, &aggregate, input);
  if (is_percentile(&aggregate)) return plan_percentile(self, &aggregate, feeder);
  if (pq_aggregate_is_statistic(kind)) return plan_variance(self, kind, input, feeder);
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
    pq_vertex_list_append(&compiler->graph, sources, keys->vertices[i]);
  }
  for (uint32_t i = 0; i < aggregates->count; i++) {
    outcomes[keys->count + i] = plan_aggregate(self, aggregates->vertices[i]);
    pq_vertex_list_append(&compiler->graph, sources, aggregates->vertices[i]);
  }
}

/* A grouping of a stage's rows, without states. */
static pq_grouping group_by(pq_compiler *self, uint32_t stage, const pq_vertex_list *keys,
                            uint32_t target) {
  uint32_t *outputs = pq_compiler_keep(self, keys->count, sizeof *outputs);
  for (uint32_t i = 0; outputs && i < keys->count; i++) {
    outputs[i] =
        pq_vertex_list_place(&self->graph, &self->drafts[stage].outputs, keys->vertices[i]);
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
      input = pq_vertex_list_place(&compiler->graph, &compiler->drafts[stage].outputs, input);
    }
    states[i] = (pq_state){self->states[i].kind, input};
  }
  grouping.states = states;
  grouping.state_count = self->state_count;
  return grouping;
}

/* Make a grouping of `source` count the values of a feeder, and let its stage read their ranks. */
static void rank_values(planner *self, uint32_t source, const feeder_stage *feeder,
                        pq_grouping *counting) {
  pq_compiler *compiler = self->compiler;
  pq_graph *graph = &compiler->graph;
  pq_draft *draft = &compiler->drafts[counting->target];
  pq_state *count = pq_compiler_keep(compiler, 1, sizeof *count);
  uint32_t *filter = pq_compiler_borrow(compiler, 1, sizeof *filter);
  if (!count || !filter) return;
  uint32_t input = feeder->argument;
  if (feeder->is_distinct)
    input = pq_graph_apply(graph, PQ_OP_NOT, pq_graph_apply(graph, PQ_OP_IS, input, 0), 0);
  *count = (pq_state){feeder->is_distinct ? PQ_STATE_MAX : PQ_STATE_COUNT,
                      pq_vertex_list_place(graph, &compiler->drafts[source].outputs, input)};
  counting->states = count;
  counting->state_count = 1;

  pq_ranked_row row = ranked_row(graph, feeder->argument);
  *filter = pq_percentile_filter(graph, &row, &feeder->fractions);
  draft->filter = (pq_conjuncts){filter, 1, 0};
  compiler->query->stages[counting->target].reads_ranks = true;
}

/* Drafts the stage of one feeder, and gives the grouping of `source` that targets it. */
static pq_grouping add_feeder_stage(planner *self, uint32_t source, uint32_t number) {
  pq_compiler *compiler = self->compiler;
  pq_graph *graph = &compiler->graph;
  const feeder_stage *feeder = &self->feeders[number - 1];
  uint32_t stage = source + number;
  pq_vertex_list columns = pq_vertex_list_copy(graph, &self->keys);
  if (feeder->is_ranked || !pq_vertex_list_has(&columns, feeder->argument))
    pq_vertex_list_append(graph, &columns, feeder->argument);
  pq_grouping by_value = group_by(compiler, source, &columns, stage);
  if (feeder->is_ranked) {
    rank_values(self, source, feeder, &by_value);
    pq_ranked_row row = ranked_row(graph, feeder->argument);
    uint32_t added[] = {row.count, row.rank, row.total};
    pq_vertex_list_extend(graph, &columns, &(pq_vertex_list){added, 1 + PQ_RANK_COLUMNS});
  }
  read_groups(self, stage, &columns, &(pq_vertex_list){0});
  pq_grouping *grouping = pq_compiler_keep(compiler, 1, sizeof *grouping);
  if (grouping) *grouping = feed_states(self, stage, number);
  compiler->query->stages[stage].groupings = grouping;
  compiler->query->stages[stage].grouping_count = 1;
  return by_value;
}

/* Whether the rows need a grouping of their own. If they feed no state, a feeder brings every
 * group. But a ranked one drops rows, which may have the spelling that stands for a key such
 * as 1.0.
 */
static bool groups_rows(const planner *self) {
  for (uint32_t i = 0; i < self->state_count; i++) {
    if (self->states[i].feeder == 0) return true;
  }
  for (uint32_t i = 0; self->feeders->is_ranked && i < self->keys.count; i++) {
    if (pq_graph_may_be(&self->compiler->graph, self->keys.vertices[i], PQ_MAY_BE_REAL))
      return true;
  }
  return self->feeder_count == 0;
}

void pq_add_grouping(pq_compiler *self, const pq_key_list *keys, const pq_vertex_list *aggregates) {
  pq_query *query = self->query;
  planner plan = {.compiler = self, .aggregates = *aggregates};
  list_keys(&plan, keys->items, keys->count);
  list_feeders(&plan);
  plan.states = pq_compiler_borrow(self, (size_t)MOST_STATES_EACH * plan.aggregates.count + 1,
                                   sizeof *plan.states);
  pq_grouping *groupings = pq_compiler_keep(self, plan.feeder_count + 1, sizeof *groupings);
  if (!pq_report_is_clean(self->report)) return;

  uint32_t source = query->stage_count - 1;
  plan.target = source + plan.feeder_count + 1;
  query->stage_count = plan.target + 1;
  read_groups(&plan, plan.target, &plan.keys, &plan.aggregates);
  /* A grouping needs a key or a state. */
  if (plan.keys.count + plan.state_count == 0) column_of(&plan, PQ_STATE_COUNT, PQ_EVERY_ROW, 0);

  uint32_t count = 0;
  if (groups_rows(&plan)) groupings[count++] = feed_states(&plan, source, 0);
  for (uint32_t feeder = 1; feeder <= plan.feeder_count; feeder++) {
    groupings[count++] = add_feeder_stage(&plan, source, feeder);
  }
  query->stages[source].groupings = groupings;
  query->stages[source].grouping_count = count;
}
