/* ORDER BY, LIMIT and OFFSET. The user's terms are followed by the keys that tell one row from
 * another, so the order is total, and the same on every run. */
#include "plan/compiler.h"

/* ---- LIMIT and OFFSET */

/* SQLite takes any constant that numeric affinity turns into an integer. */
static int64_t lower_count(pq_compiler *self, pq_expression expression, const char *subject,
                           int64_t absent) {
  if (expression.count == 0) return absent;
  pq_operand count = pq_lower(self, expression);
  if (count.aggregate || count.ungrouped) {
    pq_report_fault(&self->report, expression.start, " is not a constant", "%s", subject);
  }
  uint32_t number = pq_graph_apply(&self->graph, PQ_OP_AS_NUMERIC, count.vertex, 0);
  const pq_cell *value = pq_graph_value(&self->graph, number);
  if (value && value->type == PQ_CELL_INTEGER) return value->integer;
  if (value && value->type == PQ_CELL_REAL && value->real > -0x1p63 && value->real < 0x1p63 &&
      (double)(int64_t)value->real == value->real) {
    return (int64_t)value->real;
  }
  pq_report_fault(&self->report, expression.start, " is not an integer", "%s", subject);
  return absent;
}

void pq_lower_limit(pq_compiler *self) {
  int64_t limit = lower_count(self, self->syntax.limit, "the limit", -1);
  int64_t offset = lower_count(self, self->syntax.offset, "the offset", 0);
  self->query->limit = limit < 0 ? PQ_NO_LIMIT : (uint64_t)limit;
  self->query->offset = offset < 0 ? 0 : (uint64_t)offset;
}

/* ---- ORDER BY */

pq_operand *pq_lower_order(pq_compiler *self, bool is_aggregate) {
  pq_operand *order = pq_compiler_borrow(self, self->syntax.order_count, sizeof *order);
  for (uint32_t i = 0; i < self->syntax.order_count && pq_report_is_clean(&self->report); i++) {
    pq_expression term = self->syntax.order[i].expression;
    const pq_result_column *named = pq_find_named_result(self, term);
    order[i] = named ? named->operand : pq_lower_term(self, term);
    if (is_aggregate) {
      pq_refuse_ungrouped(self, &order[i]);
    } else if (order[i].aggregate) {
      pq_report_fault(&self->report, order[i].aggregate,
                      " needs GROUP BY, or an aggregate in the select list", "the aggregate");
    }
  }
  return order;
}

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

static void check_order(pq_compiler *self, const pq_operand *order) {
  const bool *is_available = mark_available(self);
  for (uint32_t i = 0; is_available && i < self->syntax.order_count; i++) {
    const char *at = self->syntax.order[i].expression.start;
    if (!is_available[order[i].vertex]) {
      pq_report_fault(&self->report, at, " is not determined by the columns of SELECT DISTINCT",
                      "the ORDER BY term");
    }
    if (self->host->is_utf16 && pq_graph_may_be(&self->graph, order[i].vertex, PQ_MAY_BE_TEXT) &&
        pq_collation_between(&order[i], &order[i]) == PQ_COLLATION_BINARY) {
      pq_report_refusal(&self->report, at, "ordering text in a UTF-16 database");
    }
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

static bool has_ties(const sorter *self, const pq_operand *keys, uint32_t key_count) {
  for (uint32_t i = 0; i < key_count; i++) {
    if (!is_settled(self, keys[i].vertex)) return true;
  }
  return false;
}

static void add_term(sorter *self, uint32_t vertex, bool is_descending) {
  pq_compiler *compiler = self->compiler;
  if (is_settled(self, vertex)) return;
  pq_vertex_list_append(compiler, &self->settled, vertex);
  uint32_t column =
      pq_vertex_list_place(compiler, &pq_compiler_last_draft(compiler)->outputs, vertex);
  self->terms[compiler->query->term_count++] = (pq_sort_term){column, is_descending};
}

/* A column has one spelling for each value, unless it is a partition key that keeps those of its
 * folders. So its rank can stand for its sort key. The rank tells all values apart, and that of a
 * usual timestamp takes no work. */
static void add_collated(sorter *self, const pq_operand *operand, bool is_descending) {
  pq_graph *graph = &self->compiler->graph;
  if (is_settled(self, operand->vertex)) return;
  bool is_column = graph->vertices[operand->vertex].op == PQ_OP_READ &&
                   !(operand->collator && operand->collator->type.keeps_spelling);
  pq_op op = is_column ? PQ_OP_RANK : PQ_OP_SORT_KEY;
  pq_collation collation = pq_collation_between(operand, operand);
  add_term(self, pq_graph_collate(graph, op, collation, operand->vertex), is_descending);
  if (is_column) pq_vertex_list_place(self->compiler, &self->settled, operand->vertex);
}

/* The scan may drop the rows that are too late in the first term, if that is a column and no step
 * drops any rows afterwards. */
static void hint_top(pq_compiler *self, const pq_operand *first) {
  pq_query *query = self->query;
  const pq_vertex *vertex = &self->graph.vertices[first->vertex];
  const pq_conjuncts *filter = &self->drafts[0].filter;
  if (vertex->op != PQ_OP_READ || vertex->index >= PQ_COLUMN_FILE ||
      self->syntax.order->moves_nulls || filter->count > filter->filtered_count ||
      query->limit > INT32_MAX || query->offset > INT32_MAX) {
    return;
  }
  query->top = (pq_top_hint){.count = (uint32_t)(query->offset + query->limit),
                             .column = vertex->index,
                             .collation = pq_collation_between(first, first),
                             .is_descending = self->syntax.order->is_descending,
                             .has_stored_ties = self->syntax.order_count == 1};
}

void pq_add_sort(pq_compiler *self, const pq_operand *order, const pq_operand *keys,
                 uint32_t key_count) {
  pq_query *query = self->query;
  uint32_t order_count = self->syntax.order_count;
  sorter sort = {.compiler = self};
  sort.terms = pq_compiler_keep(self, 2 * ((size_t)order_count + key_count), sizeof *sort.terms);
  query->terms = sort.terms;
  check_order(self, order);
  if (!pq_report_is_clean(&self->report)) return;

  /* The rows of a scan come in the order of their key, the rowid. */
  bool is_scan = query->stage_count == 1;
  for (uint32_t i = 0; i < order_count && has_ties(&sort, keys, key_count); i++) {
    const pq_order_item *item = &self->syntax.order[i];
    if (is_scan && order[i].vertex == keys->vertex && !item->is_descending) break;
    if (item->moves_nulls && !is_settled(&sort, order[i].vertex)) {
      add_term(&sort, pq_graph_apply(&self->graph, PQ_OP_IS, order[i].vertex, 0),
               item->is_descending);
    }
    add_collated(&sort, &order[i], item->is_descending);
  }
  if (is_scan && query->term_count == 0) return;
  if (is_scan) hint_top(self, order);
  for (uint32_t i = 0; i < key_count; i++) {
    add_collated(&sort, &keys[i], false);
    add_term(&sort, keys[i].vertex, false);
  }
}
