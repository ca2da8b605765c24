#include "plan/clauses.h"

void pq_key_list_append(pq_graph *graph, pq_key_list *list, pq_key key) {
  pq_key *item = pq_graph_append(graph, &list->items, &list->count, sizeof *item);
  if (item) *item = key;
}

pq_vertex_list pq_key_list_vertices(pq_graph *graph, const pq_key_list *list) {
  pq_vertex_list vertices = {0};
  for (uint32_t i = 0; i < list->count; i++)
    pq_vertex_list_append(graph, &vertices, list->items[i].vertex);
  return vertices;
}

static pq_key_list copy_keys(pq_graph *graph, const pq_key_list *list) {
  pq_key_list copy = {0};
  for (uint32_t i = 0; i < list->count; i++) pq_key_list_append(graph, &copy, list->items[i]);
  return copy;
}

pq_clauses pq_clauses_copy(pq_graph *graph, const pq_clauses *clauses) {
  pq_clauses copy = *clauses;
  copy.filter = pq_vertex_list_copy(graph, &clauses->filter);
  copy.keys = copy_keys(graph, &clauses->keys);
  copy.having = pq_vertex_list_copy(graph, &clauses->having);
  copy.distinct = copy_keys(graph, &clauses->distinct);
  copy.outputs = pq_vertex_list_copy(graph, &clauses->outputs);
  copy.order = copy_keys(graph, &clauses->order);
  copy.ties = copy_keys(graph, &clauses->ties);
  return copy;
}

/* ---- Uses */

static void add_use(pq_graph *graph, pq_uses *uses, uint32_t *place) {
  uint32_t **item = pq_graph_append(graph, (void *)&uses->places, &uses->count, sizeof *item);
  if (item) *item = place;
}

void pq_uses_add_list(pq_graph *graph, pq_uses *uses, const pq_vertex_list *list) {
  for (uint32_t i = 0; i < list->count; i++) add_use(graph, uses, &list->vertices[i]);
}

static void add_keys(pq_graph *graph, pq_uses *uses, const pq_key_list *list) {
  for (uint32_t i = 0; i < list->count; i++) add_use(graph, uses, &list->items[i].vertex);
}

void pq_uses_add_grouped(pq_graph *graph, pq_uses *uses, const pq_clauses *clauses) {
  pq_uses_add_list(graph, uses, &clauses->outputs);
  pq_uses_add_list(graph, uses, &clauses->having);
  add_keys(graph, uses, &clauses->distinct);
  add_keys(graph, uses, &clauses->order);
  add_keys(graph, uses, &clauses->ties);
}

void pq_uses_add_clauses(pq_graph *graph, pq_uses *uses, const pq_clauses *clauses) {
  pq_uses_add_grouped(graph, uses, clauses);
  pq_uses_add_list(graph, uses, &clauses->filter);
  add_keys(graph, uses, &clauses->keys);
}

pq_vertex_list pq_uses_vertices(pq_graph *graph, const pq_uses *uses) {
  pq_vertex_list vertices = {0};
  for (uint32_t i = 0; i < uses->count; i++)
    pq_vertex_list_append(graph, &vertices, *uses->places[i]);
  return vertices;
}

void pq_uses_copy(pq_graph *from, pq_graph *to, const pq_vertex_map *map, const pq_uses *uses) {
  pq_vertex_list vertices = pq_uses_vertices(from, uses);
  pq_graph_copy(from, to, map, vertices);
  if (!pq_report_is_clean(to->report)) vertices.count = 0;
  for (uint32_t i = 0; i < uses->count; i++)
    *uses->places[i] = i < vertices.count ? vertices.vertices[i] : 0;
}

/* ---- Conjuncts */

/* `a AND NULL`, which is never true, and is false where `a` is. It is part of `x IN (SELECT ...)`.
 */
static bool is_and_null(const pq_graph *graph, uint32_t vertex) {
  return graph->vertices[vertex].op == PQ_OP_AND && graph->vertices[vertex].operands[1] == 0;
}

/* The stack holds twice a vertex that must be true, or one more than that if it must be false. */
void pq_add_conjuncts(pq_graph *graph, pq_vertex_list *filter, uint32_t condition) {
  pq_vertex_list stack = {0};
  uint32_t next = 2 * pq_graph_apply(graph, PQ_OP_TRUTH, condition, 0);
  while (pq_graph_spend(graph, 1)) {
    bool is_false = next % 2;
    const pq_vertex vertex = graph->vertices[next / 2];
    uint32_t first = 2 * vertex.operands[0] + is_false;
    if (vertex.op == PQ_OP_NOT) {
      next = first ^ 1;
    } else if (is_false ? is_and_null(graph, next / 2)
                        : vertex.op == PQ_OP_OR && is_and_null(graph, vertex.operands[1])) {
      next = first;
    } else if (vertex.op == (is_false ? PQ_OP_OR : PQ_OP_AND)) {
      pq_vertex_list_append(graph, &stack, 2 * vertex.operands[1] + is_false);
      next = first;
    } else {
      uint32_t conjunct = is_false ? pq_graph_apply(graph, PQ_OP_NOT, next / 2, 0) : next / 2;
      const pq_cell *value = pq_graph_value(graph, conjunct);
      if (!value || value->integer == 0) pq_vertex_list_append(graph, filter, conjunct);
      if (stack.count == 0) break;
      next = stack.vertices[--stack.count];
    }
  }
}

void pq_add_all_conjuncts(pq_graph *graph, pq_vertex_list *filter, const pq_vertex_list *list) {
  for (uint32_t i = 0; i < list->count; i++) pq_add_conjuncts(graph, filter, list->vertices[i]);
}

uint32_t pq_conjunction(pq_graph *graph, const pq_vertex_list *filter) {
  if (filter->count == 0) return pq_graph_constant(graph, pq_cell_integer(1));
  uint32_t all = filter->vertices[0];
  for (uint32_t i = 1; i < filter->count; i++)
    all = pq_graph_apply(graph, PQ_OP_AND, all, filter->vertices[i]);
  return all;
}
