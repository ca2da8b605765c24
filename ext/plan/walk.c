#include "plan/walk.h"

#include "base/memory.h"

/* ---- Lists. The limits on a query keep them short enough to search from the start. */

uint32_t pq_vertex_list_find(const pq_vertex_list *list, uint32_t vertex) {
  uint32_t place = 0;
  while (place < list->count && list->vertices[place] != vertex) place++;
  return place;
}

void pq_vertex_list_append(pq_graph *graph, pq_vertex_list *list, uint32_t vertex) {
  uint32_t *item = pq_graph_append(graph, &list->vertices, &list->count, sizeof *item);
  if (item) *item = vertex;
}

void pq_vertex_list_extend(pq_graph *graph, pq_vertex_list *list, const pq_vertex_list *more) {
  for (uint32_t i = 0; i < more->count; i++) pq_vertex_list_append(graph, list, more->vertices[i]);
}

uint32_t pq_vertex_list_place(pq_graph *graph, pq_vertex_list *list, uint32_t vertex) {
  uint32_t place = pq_vertex_list_find(list, vertex);
  pq_graph_spend(graph, place / PQ_CHEAP_STEPS);
  if (place == list->count) pq_vertex_list_append(graph, list, vertex);
  return place;
}

/* ---- Walks */

enum { ALL_OPERANDS = 3 };

/* A vertex's `image` counts the operands that the walk has entered. The stack grows down from the
 * end of the buffer in which the result grows up. */
static pq_vertex_list walk(pq_graph *self, pq_vertex_list roots, const pq_vertex_list *stops,
                           bool enters_aggregates) {
  if (!pq_report_is_clean(self->report) ||
      !pq_report_allocation(self->report, pq_grow((void *)&self->walked, &self->walked_capacity,
                                                  self->count, sizeof *self->walked))) {
    return (pq_vertex_list){0};
  }
  uint32_t is_stop = ++self->stamp, is_seen = ++self->stamp;
  for (uint32_t i = 0; stops && i < stops->count; i++)
    self->vertices[stops->vertices[i]].stamp = is_stop;
  self->vertices[0].stamp = is_seen;

  uint32_t count = 0, top = self->count;
  for (uint32_t i = 0; i < roots.count; i++) {
    for (uint32_t next = roots.vertices[i];;) {
      pq_vertex *vertex = &self->vertices[next];
      if (vertex->stamp != is_seen) {
        bool is_closed =
            vertex->stamp == is_stop || (!enters_aggregates && pq_graph_is_aggregate(self, next));
        vertex->image = is_closed ? ALL_OPERANDS : 0;
        vertex->stamp = is_seen;
        self->walked[--top] = next;
      }
      while (top < self->count && self->vertices[self->walked[top]].image == ALL_OPERANDS)
        self->walked[count++] = self->walked[top++];
      if (top == self->count) break;
      vertex = &self->vertices[self->walked[top]];
      next = vertex->operands[vertex->image++];
    }
  }
  pq_graph_spend(self, (size_t)count + roots.count + (stops ? stops->count : 0));
  return (pq_vertex_list){self->walked, count};
}

pq_vertex_list pq_graph_reach(pq_graph *self, pq_vertex_list roots, const pq_vertex_list *stops) {
  return walk(self, roots, stops, true);
}

pq_vertex_list pq_graph_reach_outside(pq_graph *self, pq_vertex_list roots,
                                      const pq_vertex_list *stops) {
  return walk(self, roots, stops, false);
}

pq_vertex_list pq_graph_aggregates(pq_graph *self, pq_vertex_list roots) {
  pq_vertex_list all = pq_graph_reach_outside(self, roots, NULL), found = {0};
  for (uint32_t i = 0; i < all.count; i++) {
    if (pq_graph_is_aggregate(self, all.vertices[i]))
      pq_vertex_list_append(self, &found, all.vertices[i]);
  }
  return found;
}

void pq_graph_copy(pq_graph *from, pq_graph *to, const pq_vertex_map *map, pq_vertex_list roots) {
  pq_vertex_list all = pq_graph_reach(from, roots, &map->from);
  if (!pq_report_is_clean(from->report)) return;
  uint32_t is_mapped = ++from->stamp;
  from->vertices[0].image = 0;
  for (uint32_t i = 0; i < map->from.count; i++) {
    from->vertices[map->from.vertices[i]].stamp = is_mapped;
    from->vertices[map->from.vertices[i]].image = map->to.vertices[i];
  }
  for (uint32_t i = 0; i < all.count; i++) {
    pq_vertex vertex = from->vertices[all.vertices[i]];
    if (vertex.stamp == is_mapped) continue;
    if (vertex.op == PQ_OP_READ && to != from)
      pq_report_refusal(to->report, NULL, "a column that is out of its join's reach");
    for (int j = 0; j < ALL_OPERANDS; j++)
      vertex.operands[j] = from->vertices[vertex.operands[j]].image;
    uint32_t image = pq_graph_add(to, vertex);
    from->vertices[all.vertices[i]].image = image;
  }
  for (uint32_t i = 0; i < roots.count; i++)
    roots.vertices[i] = from->vertices[roots.vertices[i]].image;
}
