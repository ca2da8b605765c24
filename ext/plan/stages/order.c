/* ORDER BY. The user's terms are followed by the keys that tell one row from
 * another, so the order is total, and the same on every run. */
#include "plan/stages/compiler.h"

/* For each vertex, whether the last stage can compute it from what it reads. */
static bool *mark_available(pq_compiler *self) {
  const pq_vertex_list *sources = &pq_compiler_last_draft(self)->sources;
  bool *is_available = pq_compiler_borrow(self, self->graph.count, sizeof *is_available);
  if (!is_available) return NULL;
  is_available[0] = true;
  for (uint32_t i = 0; i < sources->count; i++) is_available[sources->vertices[i]] = true;
  for (uint32_t i = 1; i < self->graph.count; i++) {
    const pq_vertex *vertex = &self->graph.vertices[i];
    bool is_computed = vertex->op != PQ_VERTEX_AGGREGATE &&
                       (vertex->op != PQ_OP_READ || self->query->stage_count == 1);
    for (int j = 0; j < 3; j++) is_computed &= is_available[vertex->operands[j]];
    is_available[i] |= is_computed;
  }
  return is_available;
}

static void check_order(pq_compiler *self) {
  const bool *is_available = mark_available(self);
  for (uint32_t i = 0; is_available && i < self->clauses.order.count; i++) {
    if (!is_available[self->clauses.order.items[i].vertex])
      pq_report_refusal(self->report, NULL,
                        "an ORDER BY term that SELECT DISTINCT does not determine");
  }
}

typedef struct sorter {
  pq_compiler *compiler;
  pq_sort_term *terms;
  pq_vertex_list settled; /* what is equal in any two rows that the terms so far leave tied */
} sorter;

static bool is_settled(const sorter *self, uint32_t vertex) {
  return pq_graph_value(&self->compiler->graph, vertex) ||
         pq_vertex_list_has(&self->settled, vertex);
}

static bool has_ties(const sorter *self, const pq_key_list *ties) {
  for (uint32_t i = 0; i < ties->count; i++) {
    if (!is_settled(self, ties->items[i].vertex)) return true;
  }
  return false;
}

static void add_term(sorter *self, uint32_t vertex, bool is_descending) {
  pq_compiler *compiler = self->compiler;
  if (is_settled(self, vertex)) return;
  pq_vertex_list_append(&compiler->graph, &self->settled, vertex);
  uint32_t column =
      pq_vertex_list_place(&compiler->graph, &pq_compiler_last_draft(compiler)->outputs, vertex);
  self->terms[compiler->query->term_count++] = (pq_sort_term){column, is_descending};
}

/* Where a value has one spelling, its rank can stand for its sort key. The rank tells all values
 * apart, and that of a usual timestamp takes no work. */
static void add_collated(sorter *self, const pq_key *key) {
  pq_graph *graph = &self->compiler->graph;
  if (is_settled(self, key->vertex)) return;
  pq_op op = key->has_one_spelling ? PQ_OP_RANK : PQ_OP_SORT_KEY;
  add_term(self, pq_graph_collate(graph, op, key->collation, key->vertex), key->is_descending);
  if (key->has_one_spelling) pq_vertex_list_place(graph, &self->settled, key->vertex);
}

/* The scan may drop the rows that are too late in the first term, if that is a column under its own
 * collation and no step drops any rows afterwards. */
static void hint_top(pq_compiler *self, const pq_key *first) {
  pq_query *query = self->query;
  const pq_vertex *vertex = &self->graph.vertices[first->vertex];
  const pq_conjuncts *filter = &self->drafts[0].filter;
  if (vertex->op != PQ_OP_READ || vertex->index >= PQ_COLUMN_FILE || first->moves_nulls ||
      first->collation != pq_type_collation(&query->table->columns[vertex->index].type) ||
      filter->count > filter->filtered_count || query->limit > INT32_MAX ||
      query->offset > INT32_MAX) {
    return;
  }
  query->top = (pq_top_hint){.count = (uint32_t)(query->offset + query->limit),
                             .column = vertex->index,
                             .collation = first->collation,
                             .is_descending = first->is_descending,
                             .has_stored_ties = self->clauses.order.count == 1};
}

void pq_add_sort(pq_compiler *self, const pq_key_list *ties) {
  pq_query *query = self->query;
  const pq_key_list *order = &self->clauses.order;
  sorter sort = {.compiler = self};
  sort.terms = pq_compiler_keep(self, 2 * ((size_t)order->count + ties->count), sizeof *sort.terms);
  query->terms = sort.terms;
  check_order(self);
  if (!pq_report_is_clean(self->report)) return;

  /* The rows of a source come in the order of their rowid. */
  bool is_in_order = query->stage_count == 1 && self->clauses.ties.count == 0;
  for (uint32_t i = 0; i < order->count && has_ties(&sort, ties); i++) {
    const pq_key *key = &order->items[i];
    if (is_in_order && key->vertex == ties->items->vertex && !key->is_descending) break;
    if (key->moves_nulls && !is_settled(&sort, key->vertex))
      add_term(&sort, pq_graph_apply(&self->graph, PQ_OP_IS, key->vertex, 0), key->is_descending);
    add_collated(&sort, key);
  }
  if (is_in_order && query->term_count == 0) return;
  if (is_in_order && query->source == PQ_SOURCE_SCAN && !pq_table_is_unnested(query->table))
    hint_top(self, order->items);
  for (uint32_t i = 0; i < ties->count; i++) {
    add_collated(&sort, &ties->items[i]);
    add_term(&sort, ties->items[i].vertex, false);
  }
}
