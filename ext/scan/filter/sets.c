#include "scan/filter/sets.h"

#include <stdlib.h>

static int compare_edges(const pq_edge *a, const pq_edge *b) {
  int order = pq_literal_compare(&a->value, &b->value);
  return order ? order : a->is_after - b->is_after;
}

bool pq_set_intersect(pq_arena *arena, pq_condition *into, const pq_condition *other) {
  pq_edge *edges =
      pq_arena_alloc(arena, (size_t)into->edge_count + other->edge_count + 1, sizeof *edges);
  if (!edges) return false;
  uint32_t count = 0;
  bool inside = into->starts_inside && other->starts_inside;
  for (uint32_t a = 0, b = 0; a < into->edge_count || b < other->edge_count;) {
    int order = (a == into->edge_count) - (b == other->edge_count);
    if (order == 0) order = compare_edges(&into->edges[a], &other->edges[b]);
    edges[count] = order <= 0 ? into->edges[a] : other->edges[b];
    a += order <= 0;
    b += order >= 0;
    bool is_in_both = (a & 1) != into->starts_inside && (b & 1) != other->starts_inside;
    count += is_in_both != inside;
    inside = is_in_both;
  }
  into->starts_inside &= other->starts_inside;
  into->keeps_null &= other->keeps_null;
  into->edges = edges;
  into->edge_count = count;
  return true;
}

void pq_set_invert(pq_condition *set) {
  set->starts_inside = !set->starts_inside;
  set->keeps_null = !set->keeps_null;
}

static int compare_literals(const void *a, const void *b) { return pq_literal_compare(a, b); }

bool pq_set_of_points(pq_arena *arena, pq_literal *points, size_t count, pq_condition *set) {
  pq_edge *edges = pq_arena_alloc(arena, 2 * count + 1, sizeof *edges);
  if (!edges) return false;
  if (count > 1) qsort(points, count, sizeof *points, compare_literals);
  set->edges = edges;
  set->edge_count = 0;
  for (size_t i = 0; i < count; i++) {
    if (i > 0 && pq_literal_compare(&points[i - 1], &points[i]) == 0) continue;
    edges[set->edge_count++] = (pq_edge){points[i], false};
    edges[set->edge_count++] = (pq_edge){points[i], true};
  }
  return true;
}
