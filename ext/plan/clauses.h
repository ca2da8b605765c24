/* What a SELECT does with the rows of its FROM clause, as vertices of a graph. */
#ifndef PQ_PLAN_CLAUSES_H
#define PQ_PLAN_CLAUSES_H

#include "expr/order.h"
#include "plan/walk.h"

/* A term of GROUP BY or of ORDER BY. */
typedef struct pq_key {
  uint32_t vertex;
  pq_collation collation;
  bool has_one_spelling; /* texts that are equal under the collation are the same text */
  bool is_descending;
  bool moves_nulls; /* ASC NULLS LAST or DESC NULLS FIRST */
} pq_key;

typedef struct pq_key_list {
  pq_key *items;
  uint32_t count;
} pq_key_list;

/* In the order in which they apply. A filter is a list of conjuncts: each is NULL, 0 or 1, and all
 * must be 1. */
typedef struct pq_clauses {
  pq_vertex_list filter;
  bool is_aggregate;
  bool chooses_rows; /* some aggregate depends on the order of the rows: see expr/tags.h */
  pq_key_list keys;
  pq_vertex_list having;
  pq_key_list distinct; /* the select list, if that has DISTINCT */
  pq_vertex_list outputs;
  pq_key_list order;

  /* What orders the rows that ORDER BY leaves tied. Groups need none, since their keys do that, and
   * with none other rows keep the order of their source. */
  pq_key_list ties;
  bool sorts_distinct; /* else rows come from DISTINCT in the order in which they were first seen */
  uint64_t offset, limit;
} pq_clauses;

static inline pq_clauses pq_no_clauses(void) { return (pq_clauses){.limit = PQ_NO_LIMIT}; }

static inline bool pq_clauses_group(const pq_clauses *self) {
  return self->is_aggregate || self->distinct.count > 0;
}

static inline bool pq_clauses_limit(const pq_clauses *self) {
  return self->offset > 0 || self->limit != PQ_NO_LIMIT;
}

/* Whether they only filter rows and compute outputs. */
static inline bool pq_clauses_are_plain(const pq_clauses *self) {
  return !pq_clauses_group(self) && !pq_clauses_limit(self) &&
         self->order.count + self->ties.count == 0;
}

void pq_key_list_append(pq_graph *graph, pq_key_list *list, pq_key key);
pq_vertex_list pq_key_list_vertices(pq_graph *graph, const pq_key_list *list);

/* One that shares no list with the original. */
pq_clauses pq_clauses_copy(pq_graph *graph, const pq_clauses *clauses);

/* Where some vertices are kept, so that all can be read or replaced at once. */
typedef struct pq_uses {
  uint32_t **places;
  uint32_t count;
} pq_uses;

void pq_uses_add_list(pq_graph *graph, pq_uses *uses, const pq_vertex_list *list);
void pq_uses_add_clauses(pq_graph *graph, pq_uses *uses, const pq_clauses *clauses);

/* Only those of the clauses that come after grouping. */
void pq_uses_add_grouped(pq_graph *graph, pq_uses *uses, const pq_clauses *clauses);

pq_vertex_list pq_uses_vertices(pq_graph *graph, const pq_uses *uses);

/* As pq_graph_copy(). */
void pq_uses_copy(pq_graph *from, pq_graph *to, const pq_vertex_map *map, const pq_uses *uses);

/* Add to a filter the conjuncts of a condition, which may be any value. */
void pq_add_conjuncts(pq_graph *graph, pq_vertex_list *filter, uint32_t condition);

/* Likewise for each of a list. */
void pq_add_all_conjuncts(pq_graph *graph, pq_vertex_list *filter, const pq_vertex_list *list);

/* The AND of them all. */
uint32_t pq_conjunction(pq_graph *graph, const pq_vertex_list *filter);

#endif
