/* The order in which some joins are made, and the place of each conjunct among them. */
#ifndef PQ_PLAN_RULES_JOIN_TREE_H
#define PQ_PLAN_RULES_JOIN_TREE_H

#include "expr/dates.h"
#include "plan/join.h"
#include "plan/rules/estimate.h"

typedef struct pq_tree_key {
  uint32_t probe, build; /* vertices */
  pq_join_key key;
} pq_tree_key;

/* A leaf, which has a `rel`, or a join of two trees. */
typedef struct pq_join_tree {
  pq_rel_set rels;
  pq_vertex_list filter; /* of its rows */
  double rows;           /* an estimate of those that the filter keeps */
  pq_rel *rel;

  struct pq_join_tree *probe, *build;
  pq_join_kind kind;
  pq_tree_key *keys;
  uint32_t key_count;
  pq_vertex_list condition;
  pq_join_limit *limits; /* each has a vertex in the place of its column */
  uint32_t limit_count;
  pq_rel *marker;       /* for FIRST and MARK */
  bool drops_unmatched; /* the rows of its probe side that have no match never reach the result */
} pq_join_tree;

/* The conjuncts that every pair of a join is tested by. */
static inline const pq_vertex_list *pq_pair_tests(const pq_join_tree *join) {
  return join->kind == PQ_JOIN_INNER ? &join->filter : &join->condition;
}

/* An expression in an equality of an inner join. Those of one class are all equal in the result. */
typedef struct pq_join_term {
  uint32_t vertex, class;
  bool matches_null;
  pq_rel_set reads;
  pq_domain domain;
} pq_join_term;

typedef struct pq_join_plan {
  pq_join_tree *tree;    /* NULL after a failure */
  pq_vertex_list filter; /* all the conjuncts that are not those equalities, nor in an ON */
  pq_join_term *terms;
  uint32_t term_count;
} pq_join_plan;

/* ---- join_order.c. `filter` has more conjuncts, and `read` the relations that are read
 * afterwards.
 */
pq_join_plan pq_order_joins(pq_planner *self, const pq_joins *joins, const pq_vertex_list *filter,
                            pq_rel_set read);

/* An estimate. */
double pq_rel_rows(pq_planner *self, pq_rel *rel);

/* ---- time_joins.c */

/* Make integers of the keys that are times. */
void pq_key_times_in_joins(pq_planner *self, pq_join_tree *join);

/* The tick in which two sort keys can be compared, or none. */
pq_tick pq_common_tick(const pq_planner *self, uint32_t probe, uint32_t build);

/* The same PQ_OP_SORT_KEY for another tick. Any other vertex stays as it is. */
uint32_t pq_with_tick(pq_graph *graph, uint32_t key, pq_tick tick);

/* ---- key_filters.c */

/* Add to the leaves the key filters that joins above them make, numbered from *filter_count on, and
 * the conjuncts that follow from those on equal expressions. */
void pq_add_key_filters(pq_planner *self, const pq_join_plan *plan, uint32_t *filter_count);

#endif
