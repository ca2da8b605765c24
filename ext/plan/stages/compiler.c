#include "plan/stages/compiler.h"

static bool is_clean(const pq_compiler *self) { return pq_report_is_clean(self->report); }

static void copy_clauses(pq_compiler *self, pq_uses *uses) {
  const pq_outline *outline = self->outline;
  pq_graph *graph = &self->graph;
  self->clauses = pq_clauses_copy(graph, outline->clauses);
  pq_uses_add_clauses(graph, uses, &self->clauses);
  pq_vertex_map leaves = {0};
  for (uint32_t i = 0; i < outline->source_count; i++) {
    const pq_source_column *source = &outline->sources[i];
    pq_vertex read = {.op = PQ_OP_READ,
                      .index = source->column,
                      .count = outline->graph->vertices[source->vertex].types};
    pq_vertex_map_add(graph, &leaves, source->vertex, pq_graph_add(graph, read));
  }
  pq_uses_copy(outline->graph, graph, &leaves, uses);
}

/* The scan makes one decoded copy of a column of strings, in the mode that is asked for first. */
static void find_computed_columns(pq_compiler *self) {
  pq_graph *graph = &self->graph;
  pq_vertex_list copied = {0};
  for (uint32_t i = 1; i < graph->count; i++) {
    uint32_t operand = graph->vertices[i].operands[0];
    const pq_vertex *source = &graph->vertices[operand];
    if (graph->vertices[i].op != PQ_OP_URL_DECODE || source->op != PQ_OP_READ ||
        source->index >= PQ_COLUMN_FILE || pq_vertex_list_has(&copied, operand)) {
      continue;
    }
    const pq_table_column *column = &self->query->table->columns[source->index];
    bool is_string = column->type.kind == PQ_TYPE_TEXT || column->type.kind == PQ_TYPE_BLOB;
    if (!is_string || column->is_url_decoded) continue;
    pq_vertex_list_append(graph, &copied, operand);
    pq_vertex_list_append(graph, &self->computed_columns, i);
  }
}

static pq_vertex_map find_tags(pq_compiler *self) {
  pq_graph *graph = &self->graph;
  pq_vertex_map map = {0};
  for (uint32_t i = 1, count = graph->count; i < count; i++) {
    pq_vertex tag = graph->vertices[i];
    if (tag.op != PQ_OP_TAG) continue;
    tag.operands[1] = pq_compiler_rowid(self);
    pq_vertex_map_add(graph, &map, i, pq_graph_add(graph, tag));
  }
  return map;
}

static pq_vertex_list list_aggregates(pq_compiler *self, const pq_uses *uses) {
  pq_graph *graph = &self->graph;
  pq_vertex_list all = pq_graph_reach(graph, pq_uses_vertices(graph, uses), NULL), aggregates = {0};
  for (uint32_t i = 0; i < all.count; i++) {
    if (graph->vertices[all.vertices[i]].op == PQ_VERTEX_AGGREGATE)
      pq_vertex_list_append(graph, &aggregates, all.vertices[i]);
  }
  return aggregates;
}

static void replace(pq_compiler *self, pq_vertex_map map, const pq_uses *uses) {
  if (map.from.count > 0) pq_uses_copy(&self->graph, &self->graph, &map, uses);
}

/* Groups are distinct already if the select list has all their keys. */
static bool selects_all_keys(pq_compiler *self) {
  pq_vertex_list selected = pq_key_list_vertices(&self->graph, &self->clauses.distinct);
  for (uint32_t i = 0; i < self->clauses.keys.count; i++) {
    uint32_t key = self->clauses.keys.items[i].vertex;
    if (!pq_graph_value(&self->graph, key) && !pq_vertex_list_has(&selected, key)) return false;
  }
  return true;
}

/* Gives what then orders the rows. */
static pq_key_list add_distinct(pq_compiler *self) {
  const pq_clauses *clauses = &self->clauses;
  if (clauses->is_aggregate && selects_all_keys(self))
    return clauses->sorts_distinct && clauses->keys.count > 0 ? clauses->distinct : clauses->keys;
  pq_vertex_list aggregates = {0};
  pq_key_list ties = clauses->distinct;
  if (!clauses->is_aggregate && !clauses->sorts_distinct && self->query->keeps_order) {
    uint32_t first = pq_graph_aggregate(&self->graph, PQ_AGGREGATE_MIN, pq_compiler_rowid(self));
    pq_vertex_list_append(&self->graph, &aggregates, first);
    ties = (pq_key_list){0};
    pq_key_list_append(&self->graph, &ties, (pq_key){first, .has_one_spelling = true});
  }
  pq_add_grouping(self, &clauses->distinct, &aggregates);
  return ties;
}

static void draft(pq_compiler *self, const pq_uses *uses) {
  pq_query *query = self->query;
  const pq_clauses *clauses = &self->clauses;
  self->drafts[query->stage_count++].filter =
      pq_split_where(self, pq_conjunction(&self->graph, &clauses->filter));
  pq_key_list ties = {0};
  if (clauses->is_aggregate) {
    pq_vertex_list aggregates = list_aggregates(self, uses);
    pq_add_grouping(self, &clauses->keys, &aggregates);
    pq_compiler_last_draft(self)->filter =
        (pq_conjuncts){clauses->having.vertices, clauses->having.count, 0};
    ties = clauses->keys;
  }
  if (clauses->distinct.count > 0) ties = add_distinct(self);
  if (!pq_clauses_group(clauses))
    pq_key_list_append(&self->graph, &ties,
                       (pq_key){pq_compiler_rowid(self), .has_one_spelling = true});
  pq_vertex_list_extend(&self->graph, &pq_compiler_last_draft(self)->outputs, &clauses->outputs);
  if (query->keeps_order && is_clean(self))
    pq_add_sort(self, clauses->ties.count > 0 ? &clauses->ties : &ties);
}

static bool makes_time_keys(const pq_program *program) {
  for (uint32_t i = 0; i < program->step_count; i++) {
    if (program->steps[i].op == PQ_OP_TIME_KEY) return true;
  }
  return false;
}

static void compile(pq_compiler *self) {
  pq_query *query = self->query;
  pq_uses uses = {0};
  copy_clauses(self, &uses);
  replace(self, find_tags(self), &uses);
  if (query->source == PQ_SOURCE_SCAN) find_computed_columns(self);
  pq_vertex_list aggregates = list_aggregates(self, &uses);
  replace(self, pq_share_sums(self, &aggregates), &uses);
  size_t most_stages = pq_clauses_group(&self->clauses) ? PQ_MOST_STAGES : 1;
  query->stages = pq_compiler_keep(self, most_stages, sizeof *query->stages);
  if (is_clean(self)) draft(self, &uses);
  if (is_clean(self)) pq_key_times(self);
  for (uint32_t i = 0; i < query->stage_count && is_clean(self); i++) {
    pq_emit_stage(self, i);
    self->takes_risks |= is_clean(self) && makes_time_keys(&query->stages[i].program);
  }
}

bool pq_make_stages(const pq_outline *outline, pq_query *query) {
  pq_graph *outer = outline->graph;
  pq_compiler self = {.report = outer->report, .outline = outline, .query = query};
  self.graph = (pq_graph){
      .report = outer->report, .arena = outer->arena, .stepper.fallback = outline->host->fallback};
  query->column_count = outline->clauses->outputs.count;
  query->offset = outline->clauses->offset;
  query->limit = outline->clauses->limit;
  pq_graph_start(&self.graph);
  if (is_clean(&self)) compile(&self);
  pq_graph_spend(outer, self.graph.effort + self.graph.count);
  pq_graph_free(&self.graph);
  return self.takes_risks;
}
