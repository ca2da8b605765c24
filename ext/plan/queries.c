#include "plan/queries.h"

#include "base/memory.h"
#include "plan/describe.h"
#include "plan/rules/join_tree.h"
#include "plan/rules/rules.h"
#include "plan/stages/outline.h"

typedef struct maker {
  pq_planner *planner;
  pq_graph *graph;
  pq_query *root;
  bool is_cautious, takes_risks;
} maker;

/* When a query runs, measured by the first row of the statement. Only before that can the statement
 * start again from its cautious plan. */
typedef enum timing { STARTS_BEFORE, ENDS_BEFORE, MAY_START_AFTER } timing;

/* What is asked of a relation. */
typedef struct demand {
  pq_query *query; /* to be filled in */
  pq_clauses clauses;
  const pq_type **times; /* see pq_outline */
  bool keeps_order;
  timing timing;
  bool is_sorted_back; /* see pq_join */
} demand;

/* The columns of a query's source. */
typedef struct source {
  pq_source_column *columns;
  uint32_t count;
  double rows; /* that its filter keeps */
} source;

static void make_rel(maker *self, pq_rel *rel, demand wanted, double rows);
static void make_joins(maker *self, const pq_joins *joins, demand wanted);

static bool is_clean(const maker *self) { return pq_planner_is_clean(self->planner); }

/* ---- One query */

static void add_column(maker *self, source *from, uint32_t vertex, uint32_t column,
                       const pq_type *time) {
  pq_source_column *item = pq_graph_append(self->graph, &from->columns, &from->count, sizeof *item);
  if (item) *item = (pq_source_column){vertex, column, time};
}

static const pq_type *type_of(const maker *self, uint32_t slot) {
  const pq_table_column *origin = pq_origin_of(self->planner, slot);
  return origin ? &origin->type : NULL;
}

static void make_stages(maker *self, demand *wanted, const source *from) {
  if (wanted->clauses.outputs.count == 0) {
    wanted->times = NULL;
    pq_vertex_list_append(self->graph, &wanted->clauses.outputs,
                          pq_graph_constant(self->graph, pq_cell_integer(0)));
  }
  if (!is_clean(self)) return;
  pq_outline outline = {.graph = self->graph,
                        .host = self->planner->host,
                        .clauses = &wanted->clauses,
                        .sources = from->columns,
                        .source_count = from->count,
                        .output_times = wanted->times,
                        .is_root = wanted->query == self->root,
                        .is_cautious = self->is_cautious || wanted->timing == MAY_START_AFTER,
                        .ends_early = wanted->timing == ENDS_BEFORE};
  wanted->query->keeps_order = wanted->keeps_order;
  wanted->query->estimated_rows = pq_rows_after(self->planner, &wanted->clauses, from->rows);
  self->takes_risks |= pq_make_stages(&outline, wanted->query);
}

static pq_vertex_list vertices_of(maker *self, const pq_clauses *clauses) {
  pq_uses uses = {0};
  pq_uses_add_clauses(self->graph, &uses, clauses);
  return pq_uses_vertices(self->graph, &uses);
}

/* ---- Its children */

static bool needs_source_order(const demand *wanted) {
  const pq_clauses *clauses = &wanted->clauses;
  return wanted->keeps_order && !clauses->is_aggregate && clauses->ties.count == 0 &&
         !(clauses->distinct.count > 0 && clauses->sorts_distinct);
}

/* Whether it surely reads all of its source before it gives a row. */
static bool is_blocking(const maker *self, const demand *wanted) {
  const pq_clauses *clauses = &wanted->clauses;
  if (pq_clauses_group(clauses)) return true;
  if (clauses->order.count == 0 || !wanted->keeps_order) return false;
  const pq_slot *slot = pq_slot_of(self->planner, clauses->order.items->vertex);
  return !pq_graph_value(self->graph, clauses->order.items->vertex) &&
         (!slot || slot->column != PQ_COLUMN_ROWID);
}

static demand new_child(maker *self, const demand *parent, bool is_read_whole) {
  demand child = {
      pq_planner_keep(self->planner, 1, sizeof(pq_query)),        pq_no_clauses(), NULL,
      needs_source_order(parent) || parent->clauses.chooses_rows, parent->timing,  false};
  if (child.timing == STARTS_BEFORE && (is_read_whole || is_blocking(self, parent)))
    child.timing = ENDS_BEFORE;
  return child;
}

static void add_child(maker *self, pq_query *parent, pq_query *child, uint32_t most) {
  if (is_clean(self) && !parent->children)
    parent->children = pq_planner_keep(self->planner, most, sizeof(pq_query *));
  if (is_clean(self)) parent->children[parent->child_count++] = child;
}

/* Make these slots outputs of a child, after any that it has, and columns of its parent's source
 * from `first` on. A time goes as an integer, where the child can make one. */
static void carry(maker *self, demand *child, const pq_vertex_list *slots, source *parent,
                  uint32_t first) {
  pq_vertex_list *outputs = &child->clauses.outputs;
  child->times =
      pq_planner_borrow(self->planner, (size_t)outputs->count + slots->count, sizeof(pq_type *));
  for (uint32_t i = 0; i < slots->count && is_clean(self); i++) {
    uint32_t slot = slots->vertices[i];
    const pq_type *time = pq_tick_of(type_of(self, slot)) ? type_of(self, slot) : NULL;
    uint32_t column = time ? outputs->count : pq_vertex_list_find(outputs, slot);
    if (column == outputs->count) pq_vertex_list_append(self->graph, outputs, slot);
    child->times[column] = time;
    add_column(self, parent, slot, first + column, time);
  }
}

/* ---- Joins */

/* The condition is compiled as the filter of a query that is never run as one. */
static void make_condition(maker *self, const pq_join_tree *tree, const demand *wanted,
                           source pairs) {
  pq_query query = {.source = PQ_SOURCE_JOIN};
  demand test = {&query, pq_no_clauses(), NULL, false, new_child(self, wanted, false).timing,
                 false};
  test.clauses.filter = tree->condition;
  const uint32_t columns[] = {PQ_JOIN_HAS_PROBE_ROW, PQ_JOIN_HAS_BUILD_ROW};
  for (uint32_t i = 0; i < 2; i++) {
    uint32_t vertex = pq_rel_column(self->planner, self->planner->pair, i);
    pq_vertex_list_append(self->graph, &test.clauses.outputs, vertex);
    add_column(self, &pairs, vertex, columns[i], NULL);
  }
  make_stages(self, &test, &pairs);
  uint32_t count = is_clean(self) ? query.stages->program.reader_count : 0;
  uint32_t *read = pq_planner_keep(self->planner, count, sizeof *read);
  if (!is_clean(self)) return;
  for (uint32_t i = 0; i < count; i++) read[i] = query.inputs[i].column;
  wanted->query->join.condition = query.stages->program;
  wanted->query->join.condition_columns = read;
}

static void make_tree(maker *self, const pq_join_tree *tree, demand wanted);

/* Then it must stay an expression of the keys, since a group has no other column of the source. */
static bool is_made_from_groups(maker *self, const pq_clauses *clauses, uint32_t vertex) {
  if (!pq_clauses_group(clauses)) return false;
  pq_uses uses = {0};
  pq_uses_add_grouped(self->graph, &uses, clauses);
  pq_vertex_list parts =
      pq_graph_reach_outside(self->graph, pq_uses_vertices(self->graph, &uses), NULL);
  return pq_vertex_list_has(&parts, vertex);
}

/* Where rows have many pairs, each side computes its own operands of the comparisons. Those columns
 * are only for testing pairs: where an outer join has no row, they may have the wrong value. */
static void add_operands(maker *self, const pq_join_tree *tree, pq_rel_set rels,
                         const demand *wanted, demand *child, source *operands, uint32_t first) {
  const pq_vertex_list *tests = pq_pair_tests(tree);
  bool has_many =
      tree->key_count == 0 && (tree->build->rows > 1 || pq_rel_sets_meet(rels, tree->build->rels));
  for (uint32_t i = 0; has_many && i < 2 * tests->count; i++) {
    const pq_vertex *test = &self->graph->vertices[tests->vertices[i / 2]];
    uint32_t operand = test->operands[i % 2];
    if (test->op < PQ_OP_EQUAL || test->op > PQ_OP_IS || pq_graph_value(self->graph, operand) ||
        pq_slot_of(self->planner, operand) ||
        !pq_rel_set_within(pq_rels_read_by(self->planner, operand), rels) ||
        is_made_from_groups(self, &wanted->clauses, operand)) {
      continue;
    }
    add_column(self, operands, operand,
               first + pq_vertex_list_place(self->graph, &child->clauses.outputs, operand), NULL);
  }
}

static void add_limits(maker *self, const pq_join_tree *tree, demand *build, pq_join *join) {
  pq_join_limit *limits = pq_planner_keep(self->planner, tree->limit_count, sizeof *limits);
  for (uint32_t i = 0; limits && i < tree->limit_count; i++) {
    limits[i] = tree->limits[i];
    limits[i].column = pq_vertex_list_place(self->graph, &build->clauses.outputs, limits[i].column);
  }
  join->limits = limits;
  join->limit_count = tree->limit_count;
}

/* Gives the number of its columns. */
static uint32_t make_side(maker *self, const pq_join_tree *tree, bool is_build,
                          const demand *wanted, source *pairs, source *operands, uint32_t first) {
  const pq_join_tree *side = is_build ? tree->build : tree->probe;
  demand child = new_child(self, wanted, is_build);
  child.is_sorted_back = wanted->is_sorted_back;
  for (uint32_t i = 0; i < tree->key_count; i++)
    pq_vertex_list_append(self->graph, &child.clauses.outputs,
                          is_build ? tree->keys[i].build : tree->keys[i].probe);
  if (is_build) add_limits(self, tree, &child, &wanted->query->join);
  add_operands(self, tree, side->rels, wanted, &child, operands, first);
  pq_vertex_list read = vertices_of(self, &wanted->clauses);
  if (tree->kind == (is_build ? PQ_JOIN_FIRST : PQ_JOIN_MARK))
    child.keeps_order = pq_rel_sets_meet(pq_rels_read(self->planner, read), side->rels);
  pq_vertex_list_extend(self->graph, &read, &tree->condition);
  pq_vertex_list slots = pq_slots_read(self->planner, read, side->rels);
  carry(self, &child, &slots, pairs, first);
  if (is_clean(self)) make_tree(self, side, child);
  add_child(self, wanted->query, child.query, 2);
  if (!is_clean(self)) return 0;
  if (is_build && tree->kind == PQ_JOIN_FIRST && tree->key_count + tree->condition.count == 0)
    child.query->limit = PQ_MIN(child.query->limit, 1);
  return child.query->column_count;
}

static void make_tree(maker *self, const pq_join_tree *tree, demand wanted) {
  wanted.clauses.filter = tree->filter;
  if (tree->rel) {
    make_rel(self, tree->rel, wanted, tree->rows);
    return;
  }
  pq_query *query = wanted.query;
  pq_join_key *keys = pq_planner_keep(self->planner, tree->key_count, sizeof *keys);
  for (uint32_t i = 0; keys && i < tree->key_count; i++) keys[i] = tree->keys[i].key;
  query->source = PQ_SOURCE_JOIN;
  query->join = (pq_join){.kind = tree->kind, .keys = keys, .key_count = tree->key_count};
  query->join.is_sorted_back = wanted.is_sorted_back;
  source pairs = {.rows = tree->rows}, operands = {0};
  source *tested = tree->kind == PQ_JOIN_INNER ? &pairs : &operands;
  uint32_t first = make_side(self, tree, false, &wanted, &pairs, tested, 0);
  make_side(self, tree, true, &wanted, &pairs, tested, first);
  if (tree->marker) {
    add_column(self, &pairs, pq_rel_column(self->planner, tree->marker, 0),
               tree->kind == PQ_JOIN_MARK ? PQ_JOIN_HAS_PROBE_ROW : PQ_JOIN_HAS_BUILD_ROW, NULL);
  }
  make_stages(self, &wanted, &pairs);
  for (const pq_source_column *each = operands.columns;
       each && each < operands.columns + operands.count; each++)
    add_column(self, &pairs, each->vertex, each->column, NULL);
  if (tree->condition.count > 0 && is_clean(self)) make_condition(self, tree, &wanted, pairs);
  pq_describe_join(self->planner, tree, &wanted.clauses, query);
}

static bool follows(const pq_join_tree *tree, const pq_rel *driver) {
  while (!tree->rel && tree->kind != PQ_JOIN_RIGHT)
    tree = tree->kind == PQ_JOIN_MARK ? tree->build : tree->probe;
  return tree->rel == driver;
}

static void make_joins(maker *self, const pq_joins *joins, demand wanted) {
  pq_planner *planner = self->planner;
  pq_clauses *clauses = &wanted.clauses;
  pq_join_plan plan = pq_order_joins(planner, joins, &clauses->filter,
                                     pq_rels_read(planner, vertices_of(self, clauses)));
  if (!plan.tree) return;
  pq_key_times_in_joins(planner, plan.tree);
  pq_add_key_filters(planner, &plan, &self->root->filter_count);
  const pq_member *driver = pq_find_driver(joins);
  wanted.is_sorted_back = driver && needs_source_order(&wanted) && clauses->distinct.count == 0 &&
                          !follows(plan.tree, driver->rel);
  if (wanted.is_sorted_back) {
    *clauses = pq_clauses_copy(self->graph, clauses);
    uint32_t position =
        pq_rel_column(planner, driver->rel, pq_position_column(driver->rel->base.table));
    pq_key_list_append(self->graph, &clauses->order, (pq_key){position, .has_one_spelling = true});
  }
  make_tree(self, plan.tree, wanted);
}

/* ---- Subqueries */

/* The block computes the outputs itself, and applies the filter as early as it can. */
static void make_block(maker *self, const pq_rel *rel, const pq_block *block, demand wanted) {
  pq_graph *graph = self->graph;
  pq_vertex_map map = pq_map_into_block(self->planner, rel, block);
  pq_vertex_list filter = pq_vertex_list_copy(graph, &wanted.clauses.filter);
  pq_vertex_list outputs = pq_vertex_list_copy(graph, &wanted.clauses.outputs);
  pq_graph_copy(graph, graph, &map, filter);
  pq_graph_copy(graph, graph, &map, outputs);
  wanted.clauses = pq_clauses_copy(graph, &block->clauses);
  wanted.clauses.outputs = outputs;
  pq_vertex_list_extend(graph, &wanted.clauses.having, &filter);
  pq_push_having(self->planner, &wanted.clauses);
  wanted.keeps_order |= pq_clauses_limit(&wanted.clauses);
  if (!wanted.keeps_order) wanted.clauses.order.count = wanted.clauses.ties.count = 0;
  if (is_clean(self)) make_joins(self, &block->from, wanted);
}

static bool has_limit(const pq_subquery *subquery) {
  for (uint32_t i = 0; i < subquery->block_count; i++) {
    if (pq_clauses_limit(&subquery->blocks[i]->clauses)) return true;
  }
  return false;
}

/* The slots of a subquery that some clauses read, but for its rowid, which is the reader's own. */
static pq_vertex_list list_read(maker *self, pq_rel *rel, const pq_clauses *clauses, source *from) {
  pq_vertex_list slots =
      pq_slots_read(self->planner, vertices_of(self, clauses), pq_rel_gives(rel));
  uint32_t kept = 0;
  for (uint32_t i = 0; i < slots.count; i++) {
    if (pq_slot_of(self->planner, slots.vertices[i])->column == PQ_COLUMN_ROWID) {
      add_column(self, from, slots.vertices[i], PQ_COLUMN_ROWID, NULL);
    } else {
      slots.vertices[kept++] = slots.vertices[i];
    }
  }
  slots.count = kept;
  return slots;
}

static void make_unshared(maker *self, pq_rel *rel, demand wanted, double rows) {
  const pq_subquery *subquery = rel->subquery;
  source from = {.rows = rows};
  pq_vertex_list pushed = {0};
  if (!has_limit(subquery)) {
    pushed = wanted.clauses.filter;
    wanted.clauses.filter = (pq_vertex_list){0};
  }
  pq_vertex_list slots = list_read(self, rel, &wanted.clauses, &from);
  if (subquery->block_count == 1 && pq_clauses_are_plain(&wanted.clauses) &&
      wanted.clauses.filter.count + from.count == 0) {
    wanted.clauses.filter = pushed;
    make_block(self, rel, subquery->blocks[0], wanted);
    return;
  }
  wanted.query->source = PQ_SOURCE_QUERIES;
  for (uint32_t i = 0; i < subquery->block_count && is_clean(self); i++) {
    demand arm = new_child(self, &wanted, false);
    if (i > 0 && arm.timing == STARTS_BEFORE) arm.timing = MAY_START_AFTER;
    arm.clauses.filter = pushed;
    carry(self, &arm, &slots, i == 0 ? &from : &(source){0}, 0);
    if (is_clean(self)) make_block(self, rel, subquery->blocks[i], arm);
    add_child(self, wanted.query, arm.query, subquery->block_count);
  }
  make_stages(self, &wanted, &from);
  pq_describe_rel(self->planner, rel, &wanted.clauses, wanted.query);
}

/* One query serves every reader. It is made again if a later one needs more columns, or its order.
 */
static void make_shared(maker *self, pq_rel *rel, demand wanted, double rows) {
  pq_subquery *subquery = rel->subquery;
  demand all = new_child(self, &wanted, false);
  all.timing = self->planner->has_union ? MAY_START_AFTER : STARTS_BEFORE;
  source from = {.rows = rows};
  bool is_made = subquery->compiled && subquery->is_cautious == self->is_cautious;
  uint32_t given = subquery->columns.count;
  pq_vertex_list read = list_read(self, rel, &wanted.clauses, &from), slots = {0};
  for (uint32_t i = 0; i < read.count; i++)
    pq_vertex_list_place(self->graph, &subquery->columns,
                         pq_slot_of(self->planner, read.vertices[i])->column);
  for (uint32_t i = 0; i < subquery->columns.count; i++)
    pq_vertex_list_append(self->graph, &slots,
                          pq_rel_column(self->planner, rel, subquery->columns.vertices[i]));
  carry(self, &all, &slots, &from, 0);
  if (!is_clean(self)) return;
  bool lacks_order = is_made && all.keeps_order && !subquery->compiled->keeps_order;
  if (is_made) all.query = subquery->compiled;
  if (!is_made || lacks_order || slots.count > given) {
    all.keeps_order |= all.query->keeps_order;
    *all.query = (pq_query){0};
    make_unshared(self, rel, all, pq_rel_rows(self->planner, rel));
    subquery->compiled = all.query;
    subquery->is_cautious = self->is_cautious;
  }
  wanted.query->source = PQ_SOURCE_QUERIES;
  add_child(self, wanted.query, all.query, 1);
  make_stages(self, &wanted, &from);
  pq_describe_rel(self->planner, rel, &wanted.clauses, wanted.query);
}

/* ---- Any relation */

static void make_stored(maker *self, const pq_rel *rel, demand wanted, double rows) {
  pq_query *query = wanted.query;
  bool is_parquet = rel->kind == PQ_REL_TABLE && rel->base.kind == PQ_BASE_PARQUET;
  query->source = is_parquet                  ? PQ_SOURCE_SCAN
                  : rel->kind == PQ_REL_TABLE ? PQ_SOURCE_ORDINARY
                                              : PQ_SOURCE_VALUES;
  query->table = is_parquet ? rel->base.table : NULL;
  query->is_repeat = rel->is_repeat;
  query->may_renumber = !self->planner->needs_rowids;
  query->handle = rel->base.handle;
  query->values = rel->values;
  query->value_count = rel->value_count;
  query->value_width = rel->width;
  source from = {.rows = rows};
  for (uint32_t i = 0; i < rel->slots.count; i++) {
    uint32_t slot = rel->slots.vertices[i];
    add_column(self, &from, slot, pq_slot_of(self->planner, slot)->column, type_of(self, slot));
  }
  make_stages(self, &wanted, &from);
  pq_describe_rel(self->planner, rel, &wanted.clauses, query);
}

static void make_rel(maker *self, pq_rel *rel, demand wanted, double rows) {
  if (rel->kind == PQ_REL_JOINS) {
    make_joins(self, &rel->joins, wanted);
  } else if (rel->kind == PQ_REL_SUBQUERY) {
    (rel->subquery->use_count > 1 ? make_shared : make_unshared)(self, rel, wanted, rows);
  } else {
    make_stored(self, rel, wanted, rows);
  }
}

/* Parents come before their children. */
static void number(maker *self, pq_query *query) {
  pq_query *root = self->root;
  query->number = root->query_count;
  pq_query **place =
      pq_arena_append(self->graph->arena, (void *)&root->all, &root->query_count, sizeof query);
  pq_report_allocation(&self->planner->report, place != NULL);
  if (!place) return;
  *place = query;
  for (uint32_t i = 0; i < query->child_count; i++) {
    if (query->children[i]->parent_count++ == 0) number(self, query->children[i]);
  }
}

bool pq_make_queries(pq_planner *self, pq_rel *statement, bool is_cautious, pq_query *root) {
  maker all = {self, &self->graph, root, is_cautious, false};
  demand wanted = {root, pq_no_clauses(), NULL, true, STARTS_BEFORE, false};
  for (uint32_t i = 0; i < root->column_count; i++)
    pq_vertex_list_append(&self->graph, &wanted.clauses.outputs, pq_rel_column(self, statement, i));
  if (self->host->takes_ticks)
    wanted.times = pq_planner_borrow(self, root->column_count, sizeof(pq_type *));
  for (uint32_t i = 0; wanted.times && i < root->column_count; i++)
    wanted.times[i] = root->columns[i].forecast.type;
  double rows = statement->subquery->block_count > 1 ? pq_rel_rows(self, statement) : 1;
  if (is_clean(&all)) make_rel(&all, statement, wanted, rows);
  if (is_clean(&all)) number(&all, root);
  return all.takes_risks;
}
