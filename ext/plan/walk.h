/* Lists of vertices, and walks over the part of a graph that some vertices are made from. */
#ifndef PQ_PLAN_WALK_H
#define PQ_PLAN_WALK_H

#include "plan/graph.h"

/* It is freed with the graph. All zeros is an empty list. */
typedef struct pq_vertex_list {
  uint32_t *vertices;
  uint32_t count;
} pq_vertex_list;

/* The first place of a vertex in a list, or the list's length if it is not there. */
uint32_t pq_vertex_list_find(const pq_vertex_list *list, uint32_t vertex);

static inline bool pq_vertex_list_has(const pq_vertex_list *list, uint32_t vertex) {
  return pq_vertex_list_find(list, vertex) < list->count;
}

void pq_vertex_list_append(pq_graph *graph, pq_vertex_list *list, uint32_t vertex);
void pq_vertex_list_extend(pq_graph *graph, pq_vertex_list *list, const pq_vertex_list *more);

/* The place of a vertex in a list, to which it is appended if it is new. */
uint32_t pq_vertex_list_place(pq_graph *graph, pq_vertex_list *list, uint32_t vertex);

static inline pq_vertex_list pq_vertex_list_copy(pq_graph *graph, const pq_vertex_list *list) {
  pq_vertex_list copy = {0};
  pq_vertex_list_extend(graph, &copy, list);
  return copy;
}

/* A list of one, which must not be added to. */
static inline pq_vertex_list pq_just(uint32_t *vertex) { return (pq_vertex_list){vertex, 1}; }

/* All that the roots are made from, and the roots: each once, and after its operands. The walk does
 * not look inside the `stops`, which may be NULL. The list lasts until the next walk. */
pq_vertex_list pq_graph_reach(pq_graph *self, pq_vertex_list roots, const pq_vertex_list *stops);

/* Likewise, but it does not look inside aggregates either. */
pq_vertex_list pq_graph_reach_outside(pq_graph *self, pq_vertex_list roots,
                                      const pq_vertex_list *stops);

/* An aggregate, or the step that makes a min() or a max() of one under a collation. */
static inline bool pq_graph_is_aggregate(const pq_graph *self, uint32_t vertex) {
  unsigned op = self->vertices[vertex].op;
  return op == PQ_VERTEX_AGGREGATE || op == PQ_OP_UNRANK;
}

/* The outermost of those in the roots, in a list of their own. */
pq_vertex_list pq_graph_aggregates(pq_graph *self, pq_vertex_list roots);

typedef struct pq_vertex_map {
  pq_vertex_list from, to;
} pq_vertex_map;

static inline void pq_vertex_map_add(pq_graph *graph, pq_vertex_map *map, uint32_t from,
                                     uint32_t to) {
  pq_vertex_list_append(graph, &map->from, from);
  pq_vertex_list_append(graph, &map->to, to);
}

/* Replace each root by its copy in `to`, in which the map's vertices are replaced. That may be the
 * same graph. If it is another, the map must have every PQ_OP_READ. */
void pq_graph_copy(pq_graph *from, pq_graph *to, const pq_vertex_map *map, pq_vertex_list roots);

#endif
