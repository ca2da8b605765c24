/* The terms of GROUP BY, ORDER BY and LIMIT. */
#include "plan/bind/binder.h"

/* SQLite takes an integer of up to 31 bits, with any signs, for the number of a result column. */
static bool read_ordinal(pq_planner *self, pq_expression term, int64_t *out) {
  for (uint32_t i = 1; i < term.count; i++) {
    if (term.nodes[i].kind != PQ_SYNTAX_PLUS && term.nodes[i].kind != PQ_SYNTAX_MINUS) return false;
  }
  if (term.nodes->kind != PQ_SYNTAX_NUMBER) return false;
  const pq_cell *value = pq_graph_value(&self->graph, pq_lower(self, term).vertex);
  *out = value->integer;
  return value->type == PQ_CELL_INTEGER && *out >= -INT32_MAX && *out <= INT32_MAX;
}

const pq_named_column *pq_find_result(pq_planner *self, const pq_named_columns *results,
                                      pq_expression *term, bool sees_aliases,
                                      const pq_syntax_node **collate) {
  const pq_syntax_node *first = term->nodes, *last = first + term->count - 1;
  *collate = last->kind == PQ_SYNTAX_COLLATE ? last : NULL;
  while (first[term->count - 1].kind == PQ_SYNTAX_COLLATE) term->count--;
  int64_t number = 0;
  if (read_ordinal(self, *term, &number)) {
    if (number >= 1 && number <= results->count) return &results->items[number - 1];
    pq_report_refusal(&self->report, term->text.start, "a column number that is out of range");
  }
  if (!sees_aliases || term->count > 1 || first->kind != PQ_SYNTAX_NAME || first->qualifier)
    return NULL;
  const char *name = pq_unquote(self, first->token);
  for (const pq_named_column *result = results->items; result < results->items + results->count;
       result++) {
    if (result->is_alias && pq_name_compare(result->name, name) == 0) return result;
  }
  return NULL;
}

static pq_key key_of(pq_planner *self, const pq_operand *operand, const char *at) {
  pq_collation collation = pq_collation_of(self, operand, 1, at);
  return (pq_key){operand->vertex, collation,
                  .has_one_spelling = pq_has_one_spelling(self, operand->vertex, collation)};
}

pq_key pq_grouping_key(pq_planner *self, const pq_operand *operand, const char *at) {
  pq_key key = key_of(self, operand, at);
  /* The term itself is then a bare column, whose spelling is that of one of the group's rows. */
  if (!key.has_one_spelling)
    return (pq_key){pq_graph_collate(&self->graph, PQ_OP_SORT_KEY, key.collation, key.vertex),
                    .has_one_spelling = true};
  const pq_table_column *origin = pq_origin_of(self, key.vertex);
  key.has_one_spelling = !origin || !origin->type.keeps_spelling;
  return key;
}

pq_key pq_distinct_key(pq_planner *self, const pq_operand *operand, const char *at) {
  pq_key key = pq_grouping_key(self, operand, at);
  if (key.vertex != operand->vertex)
    pq_report_refusal(&self->report, at, "DISTINCT or UNION under a collation");
  return key;
}

pq_key pq_order_key(pq_planner *self, const pq_operand *operand, const pq_order_item *item) {
  const char *at = item->expression.text.start;
  pq_key key = key_of(self, operand, at);
  if (self->host->is_utf16 && pq_graph_may_be(&self->graph, key.vertex, PQ_MAY_BE_TEXT) &&
      key.collation == PQ_COLLATION_BINARY) {
    pq_report_refusal(&self->report, at, "ordering text in a UTF-16 database");
  }
  const pq_table_column *origin = pq_origin_of(self, key.vertex);
  key.has_one_spelling &= !origin || !origin->type.keeps_spelling;
  key.is_descending = item->is_descending;
  key.moves_nulls = item->moves_nulls;
  return key;
}

/* SQLite takes any constant that numeric affinity turns into an integer. */
static int64_t lower_count(pq_planner *self, pq_expression expression, int64_t absent) {
  if (expression.count == 0) return absent;
  uint32_t count = pq_lower(self, expression).vertex;
  const pq_cell *value =
      pq_graph_value(&self->graph, pq_graph_apply(&self->graph, PQ_OP_AS_NUMERIC, count, 0));
  if (value && value->type == PQ_CELL_INTEGER) return value->integer;
  if (value && value->type == PQ_CELL_REAL && value->real > -0x1p63 && value->real < 0x1p63 &&
      (double)(int64_t)value->real == value->real) {
    return (int64_t)value->real;
  }
  pq_report_refusal(&self->report, expression.text.start, "a limit that is no constant integer");
  return absent;
}

void pq_bind_limit(pq_planner *self, const pq_select *select, pq_clauses *clauses) {
  pq_scope *own = self->binder->scope;
  pq_scope empty = {.first_rel = self->rel_count};
  self->binder->scope = &empty;
  int64_t limit = lower_count(self, select->limit, -1);
  int64_t offset = lower_count(self, select->offset, 0);
  self->binder->scope = own;
  clauses->limit = limit < 0 ? PQ_NO_LIMIT : (uint64_t)limit;
  clauses->offset = offset < 0 ? 0 : (uint64_t)offset;
}
