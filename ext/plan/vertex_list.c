/* Growing lists of vertices, which are freed when compilation ends. The limits on a query keep them
 * short enough to search from the start. */
#include <string.h>

#include "plan/compiler.h"

uint32_t pq_vertex_list_find(const pq_vertex_list *list, uint32_t vertex) {
  uint32_t place = 0;
  while (place < list->count && list->vertices[place] != vertex) place++;
  return place;
}

void pq_vertex_list_append(pq_compiler *self, pq_vertex_list *list, uint32_t vertex) {
  if (list->count == list->capacity) {
    uint32_t capacity = 2 * list->capacity + 8;
    uint32_t *vertices = pq_compiler_borrow(self, capacity, sizeof *vertices);
    if (!vertices) return;
    if (list->count > 0) memcpy(vertices, list->vertices, list->count * sizeof *vertices);
    *list = (pq_vertex_list){vertices, list->count, capacity};
  }
  list->vertices[list->count++] = vertex;
}

uint32_t pq_vertex_list_place(pq_compiler *self, pq_vertex_list *list, uint32_t vertex) {
  uint32_t place = pq_vertex_list_find(list, vertex);
  if (place == list->count) pq_vertex_list_append(self, list, vertex);
  return place;
}
