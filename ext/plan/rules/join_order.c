/* Greedy ordering. Each inner member starts as a tree of its own. The two trees whose join is
 * thought to be the smallest are then joined, with the smaller as the build side, until one is
 * left. Any other member waits until some tree has all that its ON reads, and is then a candidate
 * too.
 *
 * Every conjunct is applied by the lowest tree that has all that it reads. */
#include <math.h>

#include "base/memory.h"
#include "plan/rules/join_tree.h"
#include "plan/rules/rules.h"

enum { MOST_TERMS = 256 }; /* further equalities are ordinary conjuncts */

/* A join without keys compares every pair of rows. It comes as late as it can, and where both sides
 * are large SQLite does better, with an index. */
static const double LINKED_PENALTY = 1e3, UNLINKED_PENALTY = 1e6;
static const double SMALL_SIDE = 400, MOST_PAIRS = 1e8;
static const double MANY_MATCHES = 4; /* for each row of a join's larger side */

typedef struct conjunct {
  uint32_t vertex;
  pq_rel_set reads;
} conjunct;

/* A tree that is yet to be joined. */
typedef struct part {
  pq_join_tree *tree;
  const pq_join_term **terms; /* for each class, one that the tree can compute; or NULL */
  double *widest;             /* and the rows of the largest table that has one */

  /* For a member that is not inner. `join` has it as the build side, and lacks the probe side. */
  const pq_member *member;
  pq_join_tree *join;
  pq_rel_set needs;
  double pair_share; /* of all pairs, that must be compared if it has no equality */
  bool has_equality;
  double share; /* of pairs that match */
  bool is_read; /* outside its own ON */
} part;

typedef struct orderer {
  pq_planner *planner;
  pq_graph *graph;
  pq_joins joins;
  pq_join_plan plan;
  uint32_t equal_to[MOST_TERMS]; /* terms with the same number here have been compared */
  conjunct *waiting;
  uint32_t waiting_count;
  part *parts;
  uint32_t part_count;
} orderer;

/* ---- Conjuncts */

static bool is_equality(const pq_vertex *test) {
  return test->op == PQ_OP_EQUAL || test->op == PQ_OP_IS;
}

/* IS shares no class with another equality. */
static pq_join_term *place_term(orderer *self, uint32_t vertex, pq_rel_set reads,
                                bool matches_null) {
  pq_join_plan *plan = &self->plan;
  for (uint32_t i = 0; i < plan->term_count && !matches_null; i++) {
    if (plan->terms[i].vertex == vertex && !plan->terms[i].matches_null) return &plan->terms[i];
  }
  uint32_t number = self->equal_to[plan->term_count] = plan->term_count;
  plan->terms[plan->term_count++] =
      (pq_join_term){vertex, number, matches_null, reads, pq_domain_of(self->planner, vertex)};
  return &plan->terms[number];
}

/* Gives whether it is an equality between different relations, which is now part of a class. */
static bool add_to_class(orderer *self, uint32_t vertex) {
  const pq_vertex test = self->graph->vertices[vertex];
  if (!is_equality(&test) || self->joins.count == 1 || self->plan.term_count + 2 > MOST_TERMS)
    return false;
  pq_rel_set a = pq_rels_read_by(self->planner, test.operands[0]);
  pq_rel_set b = pq_rels_read_by(self->planner, test.operands[1]);
  if (pq_rel_set_is_empty(a) || pq_rel_set_is_empty(b) || pq_rel_sets_meet(a, b)) return false;
  uint32_t kept = place_term(self, test.operands[0], a, test.op == PQ_OP_IS)->class;
  uint32_t merged = place_term(self, test.operands[1], b, test.op == PQ_OP_IS)->class;
  for (uint32_t i = 0; i < self->plan.term_count; i++) {
    if (self->plan.terms[i].class == merged) self->plan.terms[i].class = kept;
  }
  return true;
}

static void sort_conjuncts(orderer *self) {
  pq_rel_set all = pq_joins_give(&self->joins);
  for (uint32_t i = 0; i < self->joins.filter.count && pq_planner_is_clean(self->planner); i++) {
    conjunct next = {self->joins.filter.vertices[i],
                     pq_rels_read_by(self->planner, self->joins.filter.vertices[i])};
    if (!pq_rel_set_within(next.reads, all))
      pq_report_refusal(&self->planner->report, NULL, "a column that is out of its join's reach");
    if (add_to_class(self, next.vertex)) continue;
    conjunct *place =
        pq_graph_append(self->graph, &self->waiting, &self->waiting_count, sizeof next);
    if (place) *place = next;
    pq_vertex_list_append(self->graph, &self->plan.filter, next.vertex);
  }
}

/* Gives whether the two had not been compared before. */
static bool note_equal(orderer *self, const pq_join_term *a, const pq_join_term *b) {
  uint32_t kept = self->equal_to[a - self->plan.terms],
           merged = self->equal_to[b - self->plan.terms];
  for (uint32_t i = 0; i < self->plan.term_count; i++) {
    if (self->equal_to[i] == merged) self->equal_to[i] = kept;
  }
  return kept != merged;
}

/* Give a tree all the conjuncts that it can apply. */
static part complete(orderer *self, pq_join_tree *tree) {
  part made = {tree,
               .terms = pq_planner_borrow(self->planner, self->plan.term_count, sizeof(void *)),
               .widest = pq_planner_borrow(self->planner, self->plan.term_count, sizeof(double))};
  for (uint32_t i = 0; made.terms && made.widest && i < self->plan.term_count; i++) {
    const pq_join_term *term = &self->plan.terms[i], **known = &made.terms[term->class];
    if (!pq_rel_set_within(term->reads, tree->rels)) continue;
    if (*known && note_equal(self, *known, term)) {
      pq_add_conjuncts(self->graph, &tree->filter,
                       pq_graph_apply(self->graph, term->matches_null ? PQ_OP_IS : PQ_OP_EQUAL,
                                      (*known)->vertex, term->vertex));
    }
    if (!*known || term->domain.rows < (*known)->domain.rows) *known = term;
    made.widest[term->class] = fmax(made.widest[term->class], term->domain.rows);
  }
  uint32_t kept = 0;
  for (uint32_t i = 0; i < self->waiting_count && pq_graph_spend(self->graph, 1); i++) {
    if (pq_rel_set_within(self->waiting[i].reads, tree->rels)) {
      pq_vertex_list_append(self->graph, &tree->filter, self->waiting[i].vertex);
    } else {
      self->waiting[kept++] = self->waiting[i];
    }
  }
  self->waiting_count = kept;
  return made;
}

static void apply_share(orderer *self, pq_join_tree *tree) {
  tree->rows = fmax(tree->rows * pq_filter_share(self->planner, &tree->filter), 1);
}

/* ---- Leaves */

static pq_join_tree *new_tree(orderer *self) {
  return pq_planner_borrow(self->planner, 1, sizeof(pq_join_tree));
}

static void add_key(orderer *self, pq_join_tree *join, uint32_t probe, uint32_t build,
                    bool matches_null) {
  pq_tree_key *key = pq_graph_append(self->graph, &join->keys, &join->key_count, sizeof *key);
  if (key)
    *key = (pq_tree_key){probe, build, {.matches_null = matches_null, .filter = PQ_NO_KEY_FILTER}};
}

/* Whether it is an equality with one side, the second of `sides`, on these relations alone. */
static bool splits_at(orderer *self, const pq_vertex *test, pq_rel_set rels, uint32_t sides[2]) {
  for (int own = 0; is_equality(test) && own < 2; own++) {
    sides[0] = test->operands[!own];
    sides[1] = test->operands[own];
    pq_rel_set reads = pq_rels_read_by(self->planner, sides[1]);
    if (!pq_rel_set_is_empty(reads) && pq_rel_set_within(reads, rels) &&
        !pq_rel_sets_meet(pq_rels_read_by(self->planner, sides[0]), rels)) {
      return true;
    }
  }
  return false;
}

/* Its ON becomes a filter of its own rows, keys, and a condition. */
static void split_on(orderer *self, part *own) {
  pq_planner *planner = self->planner;
  pq_join_tree *leaf = own->tree, *join = own->join;
  pq_domain domains[2] = {{0}};
  pq_vertex_list tests = {0};
  for (uint32_t i = 0; i < own->member->on.count && pq_planner_is_clean(planner); i++) {
    uint32_t vertex = own->member->on.vertices[i], sides[2];
    const pq_vertex test = self->graph->vertices[vertex];
    pq_rel_set others = pq_rel_set_without(pq_rels_read_by(planner, vertex), leaf->rels);
    own->needs = pq_rel_set_union(own->needs, others);
    if (pq_rel_set_is_empty(others) && own->member->role != PQ_ROLE_FULL) {
      pq_vertex_list_append(self->graph, &leaf->filter, vertex);
    } else if (!pq_rel_sets_meet(pq_rels_read_by(planner, vertex), leaf->rels) &&
               !pq_rel_set_is_empty(others)) {
      /* As a key, it is tested once for each row of the other side, and not for each pair. */
      add_key(self, join, vertex, pq_graph_constant(self->graph, pq_cell_integer(1)), false);
      pq_vertex_list_append(self->graph, &tests, vertex);
    } else if (!pq_rel_set_is_empty(others) && splits_at(self, &test, leaf->rels, sides)) {
      add_key(self, join, sides[0], sides[1], test.op == PQ_OP_IS);
      for (int k = 0; k < 2; k++)
        domains[k] = pq_domain_with(domains[k], pq_domain_of(planner, sides[k]));
    } else {
      pq_vertex_list_append(self->graph, &join->condition, vertex);
    }
  }
  own->share = pq_equality_share(domains[0], domains[1]) *
               pq_filter_share(planner, &join->condition) * pq_filter_share(planner, &tests);
  own->pair_share = pq_filter_share(planner, &tests);
  own->has_equality = join->key_count > tests.count;
}

static bool is_read_elsewhere(orderer *self, const pq_member *member, pq_rel_set read) {
  for (const pq_member *other = self->joins.members;
       other < self->joins.members + self->joins.count; other++) {
    if (other != member) read = pq_rel_set_union(read, pq_rels_read(self->planner, other->on));
  }
  return pq_rel_sets_meet(read, pq_rel_gives(member->rel));
}

static void add_leaf(orderer *self, const pq_member *member, pq_rel_set read) {
  pq_join_tree *leaf = new_tree(self);
  part own = {leaf, .member = member, .join = new_tree(self)};
  if (!pq_planner_is_clean(self->planner)) return;
  *leaf = (pq_join_tree){pq_rel_gives(member->rel), .rows = pq_rel_rows(self->planner, member->rel),
                         .rel = member->rel};
  if (member->role != PQ_ROLE_INNER) {
    split_on(self, &own);
    own.is_read = member->role != PQ_ROLE_FIRST || is_read_elsewhere(self, member, read);
    own.join->drops_unmatched =
        member->role == PQ_ROLE_FIRST &&
        pq_rejects_nulls(self->planner, &self->joins.filter, pq_member_gives(member));
  } else if (self->joins.members[self->joins.count - 1].role == PQ_ROLE_FULL) {
    own = (part){.tree = leaf};
  } else {
    own = complete(self, leaf);
  }
  apply_share(self, leaf);
  self->parts[self->part_count++] = own;
}

/* ---- Joins */

static bool is_linked(orderer *self, const part *a, const part *b) {
  pq_rel_set both = pq_rel_set_union(a->tree->rels, b->tree->rels);
  for (uint32_t i = 0; i < self->waiting_count && pq_graph_spend(self->graph, 1); i++) {
    if (pq_rel_set_within(self->waiting[i].reads, both)) return true;
  }
  return false;
}

/* The rows of a join, and the cost by which it is chosen: infinite if it cannot be made yet. */
typedef struct candidate {
  part *a, *b;
  double rows, cost;
} candidate;

/* Several keys together may have as many values as the table in which they meet has rows. */
static pq_domain add_domain(pq_domain others, const part *side, uint32_t class) {
  pq_domain own = side->terms[class]->domain;
  if (others.rows > 0) own.rows = side->widest[class];
  return pq_domain_with(others, own);
}

static candidate consider_inner(orderer *self, part *a, part *b) {
  pq_domain left = {0}, right = {0};
  for (uint32_t i = 0; i < self->plan.term_count; i++) {
    if (!a->terms[i] || !b->terms[i]) continue;
    left = add_domain(left, a, i);
    right = add_domain(right, b, i);
  }
  double rows = fmax(a->tree->rows * b->tree->rows * pq_equality_share(left, right), 1);
  if (left.rows > 0) return (candidate){a, b, rows, rows};
  bool has_one_row = fmin(a->tree->rows, b->tree->rows) <= 1;
  double penalty = !is_linked(self, a, b) ? UNLINKED_PENALTY : has_one_row ? 1 : LINKED_PENALTY;
  return (candidate){a, b, rows, rows * penalty};
}

static candidate consider_outer(part *a, part *b) {
  double rows = a->tree->rows, matches = rows * b->tree->rows * b->share;
  if (b->member->role != PQ_ROLE_FIRST) rows = fmax(rows, matches);
  if (b->member->role == PQ_ROLE_FULL) rows = fmax(rows, b->tree->rows);
  if (b->join->drops_unmatched) rows = fmax(fmin(rows, matches), 1);
  return (candidate){a, b, rows, pq_rel_set_within(b->needs, a->tree->rels) ? rows : INFINITY};
}

static candidate choose(orderer *self) {
  candidate best = {.cost = INFINITY};
  for (part *a = self->parts; a < self->parts + self->part_count; a++) {
    for (part *b = self->parts; !a->member && b < self->parts + self->part_count; b++) {
      if (!b->member && b <= a) continue;
      candidate next = b->member ? consider_outer(a, b) : consider_inner(self, a, b);
      if (next.cost < best.cost) best = next;
    }
  }
  return best;
}

static void swap_sides(pq_join_tree *join, pq_join_kind kind) {
  pq_join_tree *probe = join->build;
  join->build = join->probe;
  join->probe = probe;
  join->kind = kind;
  join->drops_unmatched = kind != PQ_JOIN_FULL;
  for (pq_tree_key *key = join->keys; key && key < join->keys + join->key_count; key++)
    *key = (pq_tree_key){key->build, key->probe, key->key};
}

static void join_inner(orderer *self, const part *a, const part *b, pq_join_tree *join) {
  for (uint32_t i = 0; i < self->plan.term_count; i++) {
    if (!a->terms[i] || !b->terms[i]) continue;
    add_key(self, join, a->terms[i]->vertex, b->terms[i]->vertex, a->terms[i]->matches_null);
    note_equal(self, a->terms[i], b->terms[i]);
  }
  join->drops_unmatched = true;
  if (a->tree->rows < b->tree->rows) swap_sides(join, PQ_JOIN_INNER);
}

static void join_outer(const part *b, pq_join_tree *join) {
  static const pq_join_kind kinds[][2] = {[PQ_ROLE_LEFT] = {PQ_JOIN_LEFT, PQ_JOIN_RIGHT},
                                          [PQ_ROLE_FIRST] = {PQ_JOIN_FIRST, PQ_JOIN_MARK},
                                          [PQ_ROLE_FULL] = {PQ_JOIN_FULL, PQ_JOIN_FULL}};
  pq_role role = b->member->role;
  join->kind = kinds[role][0];
  join->marker = b->member->marker;
  join->rels = pq_rel_set_union(join->rels, pq_member_gives(b->member));
  bool may_swap =
      role != PQ_ROLE_FIRST || (!b->is_read && join->key_count + join->condition.count > 0);
  /* Beside so many pairs the build side costs little, and they then come in SQLite's order. */
  may_swap &= role != PQ_ROLE_LEFT || join->rows < MANY_MATCHES * join->build->rows;
  if (may_swap && join->probe->rows < join->build->rows) swap_sides(join, kinds[role][1]);
}

static void check_pairs(orderer *self, const pq_join_tree *join, const part *second) {
  bool has_equality = second->member ? second->has_equality : join->key_count > 0;
  bool compares = second->member ? join->condition.count > 0 : join->filter.count > 0;
  double share = second->member ? second->pair_share : 1;
  double smaller = fmin(join->probe->rows, join->build->rows) * share;
  if (!has_equality && compares && smaller > SMALL_SIDE &&
      smaller * fmax(join->probe->rows, join->build->rows) > MOST_PAIRS) {
    pq_report_refusal(&self->planner->report, NULL,
                      "a join of two large tables without an equality");
  }
}

static void join_best(orderer *self) {
  static const double MOST_ROWS = 1e30;
  candidate best = choose(self);
  if (!best.a) {
    pq_report_refusal(&self->planner->report, NULL, "a column that is out of its join's reach");
    return;
  }
  pq_join_tree *join = best.b->member ? best.b->join : new_tree(self);
  if (!join) return;
  join->probe = best.a->tree;
  join->build = best.b->tree;
  join->rels = pq_rel_set_union(join->probe->rels, join->build->rels);
  join->rows = fmin(best.rows, MOST_ROWS);
  if (best.b->member) {
    join_outer(best.b, join);
  } else {
    join_inner(self, best.a, best.b, join);
  }
  *best.a = complete(self, join);
  if (!join->marker) apply_share(self, join);
  check_pairs(self, join, best.b);
  *best.b = self->parts[--self->part_count];
}

/* A copy that has the further conjuncts, and on which the other rules have run. */
static pq_joins prepare(pq_planner *self, const pq_joins *joins, const pq_vertex_list *filter) {
  pq_joins own = {0};
  pq_add_all_conjuncts(&self->graph, &own.filter, &joins->filter);
  pq_add_all_conjuncts(&self->graph, &own.filter, filter);
  for (uint32_t i = 0; i < joins->count; i++) {
    pq_member member = joins->members[i];
    member.on = (pq_vertex_list){0};
    pq_add_all_conjuncts(&self->graph, &member.on, &joins->members[i].on);
    pq_add_implied(self, joins, &member.on);
    pq_joins_add(self, &own, member);
  }
  pq_add_implied(self, joins, &own.filter);
  if (pq_planner_is_clean(self)) pq_simplify_outer_joins(self, &own);
  return own;
}

pq_join_plan pq_order_joins(pq_planner *self, const pq_joins *joins, const pq_vertex_list *filter,
                            pq_rel_set read) {
  orderer *all = pq_planner_borrow(self, 1, sizeof *all);
  if (!all) return (pq_join_plan){0};
  *all = (orderer){self, &self->graph, prepare(self, joins, filter),
                   .parts = pq_planner_borrow(self, joins->count, sizeof(part))};
  all->plan.terms = pq_planner_borrow(self, PQ_MIN(2 * (size_t)all->joins.filter.count, MOST_TERMS),
                                      sizeof(pq_join_term));
  sort_conjuncts(all);
  read = pq_rel_set_union(read, pq_rels_read(self, all->joins.filter));
  for (uint32_t i = 0; i < all->joins.count && pq_planner_is_clean(self); i++)
    add_leaf(all, &all->joins.members[i], read);
  while (all->part_count > 1 &&
         pq_graph_spend(&self->graph, (size_t)all->part_count * all->part_count))
    join_best(all);
  if (pq_planner_is_clean(self)) all->plan.tree = all->parts->tree;
  return all->plan;
}

/* ---- The rows of a relation */

static double count_joined(pq_planner *self, const pq_joins *joins) {
  const pq_join_tree *tree =
      pq_order_joins(self, joins, &(pq_vertex_list){0}, pq_joins_give(joins)).tree;
  return tree ? tree->rows : 1;
}

double pq_rel_rows(pq_planner *self, pq_rel *rel) {
  pq_subquery *subquery = rel->subquery;
  if (rel->kind == PQ_REL_JOINS) {
    if (rel->rows == 0) rel->rows = count_joined(self, &rel->joins);
    return rel->rows;
  }
  if (!subquery) return fmax((double)pq_rel_stored_rows(rel), 1);
  for (uint32_t i = 0, count = subquery->rows == 0 ? subquery->block_count : 0; i < count; i++) {
    const pq_block *block = subquery->blocks[i];
    subquery->rows += pq_rows_after(self, &block->clauses, count_joined(self, &block->from));
  }
  return subquery->rows;
}
