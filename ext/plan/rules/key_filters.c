/* Conjuncts that are not needed, but drop rows early. A join's build side is complete before its
 * probe side starts, so the tables there can test their rows against the keys that it has. And what
 * holds for an expression holds for all that are joined to it by equalities. */
#include "plan/rules/join_tree.h"

/* A build side that has this share of the probe side's values would drop few rows. */
static const double MOST_USEFUL_SHARE = 0.7;

/* The leaf that has these relations, unless an outer join may put NULLs in the place of its rows.
 */
static pq_join_tree *find_leaf(pq_join_tree *tree, pq_rel_set reads) {
  while (tree && !tree->rel) {
    pq_join_kind kind = tree->kind;
    bool is_probed = pq_rel_set_within(reads, tree->probe->rels);
    bool is_kept =
        kind == PQ_JOIN_INNER || (is_probed ? kind == PQ_JOIN_LEFT || kind == PQ_JOIN_FIRST
                                            : kind == PQ_JOIN_RIGHT || kind == PQ_JOIN_MARK);
    tree = !is_kept ? NULL : is_probed ? tree->probe : tree->build;
  }
  return tree && pq_rel_set_within(reads, tree->rels) ? tree : NULL;
}

/* Gives whether a leaf of the tree has taken the test. */
static bool push(pq_planner *self, pq_join_tree *tree, pq_vertex test, int side, uint32_t subject) {
  pq_join_tree *leaf = find_leaf(tree, pq_rels_read_by(self, subject));
  test.operands[side] = subject;
  if (leaf) pq_vertex_list_place(&self->graph, &leaf->filter, pq_graph_add(&self->graph, test));
  return leaf != NULL;
}

/* Likewise, for each other expression that equals this operand of the test. */
static bool push_to_equals(pq_planner *self, const pq_join_plan *plan, pq_join_tree *tree,
                           const pq_vertex *test, int side) {
  const pq_join_term *own = NULL;
  const pq_vertex *subject = &self->graph.vertices[test->operands[side]];
  pq_tick tick = subject->op == PQ_OP_SORT_KEY ? subject->count : PQ_TICK_NONE;
  uint32_t plain = pq_with_tick(&self->graph, test->operands[side], PQ_TICK_NONE);
  for (uint32_t i = 0; i < plan->term_count; i++) {
    if (plan->terms[i].vertex == plain && !plan->terms[i].matches_null) own = &plan->terms[i];
  }
  bool is_taken = false;
  for (uint32_t i = 0; own && i < plan->term_count; i++) {
    const pq_join_term *term = &plan->terms[i];
    if (term != own && term->class == own->class)
      is_taken |= push(self, tree, *test, side, pq_with_tick(&self->graph, term->vertex, tick));
  }
  return is_taken;
}

static void add_transitive(pq_planner *self, const pq_join_plan *plan) {
  for (uint32_t i = 0;
       i < plan->filter.count && pq_graph_spend(&self->graph, plan->term_count / PQ_CHEAP_STEPS);
       i++) {
    const pq_vertex test = self->graph.vertices[plan->filter.vertices[i]];
    if (test.op != PQ_OP_MAY_JOIN && (test.op < PQ_OP_EQUAL || test.op > PQ_OP_IN)) continue;
    int side = pq_graph_value(&self->graph, test.operands[0]) != NULL;
    if (pq_graph_value(&self->graph, test.operands[!side]))
      push_to_equals(self, plan, plan->tree, &test, side);
  }
}

static bool is_filtered(const pq_join_tree *tree) {
  return tree->filter.count > 0 ||
         (!tree->rel && (is_filtered(tree->probe) || is_filtered(tree->build)));
}

static bool push_filter(pq_planner *self, const pq_join_plan *plan, const pq_join_tree *join,
                        const pq_vertex *test) {
  bool is_taken = push(self, join->probe, *test, 0, test->operands[0]);
  if (join->kind == PQ_JOIN_INNER || join->kind == PQ_JOIN_FIRST)
    is_taken |= push_to_equals(self, plan, join->probe, test, 0);
  return is_taken;
}

static bool is_read_from(pq_planner *self, uint32_t vertex, const pq_join_tree *side) {
  pq_rel_set reads = pq_rels_read_by(self, vertex);
  return !pq_rel_set_is_empty(reads) && pq_rel_set_within(reads, side->rels);
}

/* As for `day > (SELECT max(day) ...)`. The values of a large build side would leave little out. */
static void add_limits(pq_planner *self, const pq_join_plan *plan, pq_join_tree *join,
                       uint32_t *filter_count) {
  pq_graph *graph = &self->graph;
  const pq_vertex_list *tests = pq_pair_tests(join);
  for (uint32_t i = 0; i < tests->count && join->build->rows <= PQ_MOST_LIMIT_ROWS; i++) {
    const pq_vertex test = graph->vertices[tests->vertices[i]];
    if (test.op != PQ_OP_LESS && test.op != PQ_OP_LESS_EQUAL) continue;
    bool is_upper = is_read_from(self, test.operands[0], join->probe);
    uint32_t probe = test.operands[!is_upper], build = test.operands[is_upper];
    if (!is_read_from(self, probe, join->probe) || !is_read_from(self, build, join->build))
      continue;
    pq_tick tick = pq_common_tick(self, probe, build);
    pq_vertex filter = {.op = PQ_OP_MAY_JOIN,
                        .operands = {pq_with_tick(graph, probe, tick)},
                        .index = *filter_count};
    if (!push_filter(self, plan, join, &filter)) continue;
    pq_join_limit *limit = pq_graph_append(graph, &join->limits, &join->limit_count, sizeof *limit);
    if (limit) *limit = (pq_join_limit){(*filter_count)++, build, is_upper, (uint8_t)tick};
  }
}

/* From the top down, so that a build side is known to be filtered by the joins above it. */
static void add_filters(pq_planner *self, const pq_join_plan *plan, pq_join_tree *join,
                        uint32_t *filter_count) {
  if (join->rel) return;
  for (uint32_t i = 0; join->drops_unmatched && i < join->key_count; i++) {
    pq_tree_key *key = &join->keys[i];
    if (!is_filtered(join->build) &&
        join->build->rows > MOST_USEFUL_SHARE * pq_domain_of(self, key->probe).distinct)
      continue;
    pq_vertex test = {.op = PQ_OP_MAY_JOIN, .operands = {key->probe}, .index = *filter_count};
    if (push_filter(self, plan, join, &test)) key->key.filter = (*filter_count)++;
  }
  if (join->drops_unmatched) add_limits(self, plan, join, filter_count);
  add_filters(self, plan, join->probe, filter_count);
  add_filters(self, plan, join->build, filter_count);
}

void pq_add_key_filters(pq_planner *self, const pq_join_plan *plan, uint32_t *filter_count) {
  add_transitive(self, plan);
  add_filters(self, plan, plan->tree, filter_count);
}
