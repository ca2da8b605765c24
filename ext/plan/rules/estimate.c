#include "plan/rules/estimate.h"

#include <math.h>

/* Where the footer does not tell. */
static const double ROWS_PER_VALUE = 10;
static const double USUAL_SHARE = 0.3;
static const double PATTERN_SHARE = 0.1;
static const double NULL_SHARE = 0.1;
static const double LEAST_EQUAL_SHARE = 0.01; /* of a computed value that equals a constant */

static const double KEY_SHARE =
    0.9; /* of the rows: with so many values, a column is taken for a key */

enum { MOST_DEPTH = 12, MOST_RANGES = 16 };

/* ---- Domains */

static bool keeps_values(unsigned op) {
  return op == PQ_OP_AS_NUMERIC || op == PQ_OP_AS_TEXT || op == PQ_OP_SORT_KEY ||
         op == PQ_OP_CAST || op == PQ_OP_NUMBER;
}

/* The slot of a table or of VALUES whose values a vertex has, through any subqueries; or NULL. */
static const pq_slot *find_stored(const pq_planner *self, uint32_t *vertex) {
  for (;;) {
    while (keeps_values(self->graph.vertices[*vertex].op))
      *vertex = self->graph.vertices[*vertex].operands[0];
    const pq_slot *slot = pq_slot_of(self, *vertex);
    if (!slot || slot->rel->kind != PQ_REL_SUBQUERY || slot->column == PQ_COLUMN_ROWID) return slot;
    *vertex = slot->rel->subquery->blocks[0]->clauses.outputs.vertices[slot->column];
  }
}

static pq_domain domain_of_slot(const pq_slot *slot) {
  const pq_rel *rel = slot->rel;
  const pq_table *table = rel->base.table;
  bool is_parquet = rel->kind == PQ_REL_TABLE && rel->base.kind == PQ_BASE_PARQUET;
  double rows = fmax((double)pq_rel_stored_rows(rel), 1);
  if (!is_parquet || slot->column == PQ_COLUMN_ROWID) return (pq_domain){rows, rows};
  if (slot->column == PQ_COLUMN_FILE || slot->origin->is_partition)
    return (pq_domain){fmax(table->file_count, 1), rows};
  const pq_profile *profile = &slot->origin->profile;
  double distinct = profile->grows ? profile->distinct * rows / profile->rows : profile->distinct;
  return (pq_domain){fmax(fmin(distinct > 0 ? distinct : rows / ROWS_PER_VALUE, rows), 1), rows};
}

/* A computed value has no more values than its operands, and most have fewer. */
static pq_domain domain_at(pq_planner *self, uint32_t vertex, int depth) {
  const pq_slot *slot = find_stored(self, &vertex);
  if (slot) return domain_of_slot(slot);
  const pq_vertex *computed = &self->graph.vertices[vertex];
  pq_domain all = {1, 1};
  for (int i = 0; i < 3 && depth < MOST_DEPTH && pq_graph_spend(&self->graph, 1); i++) {
    if (computed->operands[i])
      all = pq_domain_with(all, domain_at(self, computed->operands[i], depth + 1));
  }
  if (computed->op == PQ_OP_DATE_CALL || computed->op == PQ_OP_SUBSTR)
    all.distinct = sqrt(all.distinct);
  if (computed->types == PQ_MAY_BE_BOOLEAN) all.distinct = fmin(all.distinct, 2);
  return all;
}

pq_domain pq_domain_of(pq_planner *self, uint32_t vertex) { return domain_at(self, vertex, 0); }

pq_domain pq_domain_with(pq_domain a, pq_domain b) {
  double rows = fmax(a.rows, b.rows);
  return (pq_domain){fmin(fmax(a.distinct, 1) * fmax(b.distinct, 1), rows), rows};
}

/* Most joins are of a key and what refers to it. A count of rows is surer than one of values. */
double pq_equality_share(pq_domain a, pq_domain b) {
  bool is_a_key = a.distinct >= KEY_SHARE * a.rows, is_b_key = b.distinct >= KEY_SHARE * b.rows;
  double values = is_a_key && is_b_key ? fmin(a.rows, b.rows)
                  : is_a_key           ? a.rows
                  : is_b_key           ? b.rows
                                       : fmax(a.distinct, b.distinct);
  return 1 / fmax(values, 1);
}

/* ---- Filters */

/* The part of a column's span that its limits leave, from 0 to 1. */
typedef struct range {
  const pq_slot *slot;
  double low, high;
} range;

/* False unless the test sets a limit to a column whose bounds are known. They are those of one
 * file, so with several files a value outside them says nothing. */
static bool read_limit(const pq_planner *self, const pq_vertex *test, range *out) {
  if (test->op != PQ_OP_LESS && test->op != PQ_OP_LESS_EQUAL) return false;
  bool is_lower = pq_graph_value(&self->graph, test->operands[0]) != NULL;
  const pq_cell *limit = pq_graph_value(&self->graph, test->operands[!is_lower]);
  uint32_t subject = test->operands[is_lower];
  const pq_slot *slot = find_stored(self, &subject);
  if (!limit || !slot || !slot->origin) return false;
  const pq_profile *profile = &slot->origin->profile;
  pq_literal literal = pq_literal_of_cell(limit);
  pq_value value = {.type = literal.type,
                    .integer = literal.integer,
                    .real = literal.real,
                    .bytes = literal.bytes,
                    .size = literal.size};
  double number = 0;
  if (profile->most <= profile->least || !pq_profile_measure(&value, &number)) return false;
  double place = (number / 2 - profile->least / 2) / (profile->most / 2 - profile->least / 2);
  double inside = fmin(fmax(place, 0), 1);
  *out = (range){slot, is_lower ? inside : 0, is_lower ? 1 : inside};
  return inside == place || slot->rel->base.table->file_count == 1;
}

static double range_share(const range *self) {
  return fmax(self->high - self->low, 1 / domain_of_slot(self->slot).distinct);
}

static double one_value_share(pq_planner *self, uint32_t vertex) {
  double share = 1 / pq_domain_of(self, vertex).distinct;
  return find_stored(self, &vertex) ? share : fmin(fmax(share, LEAST_EQUAL_SHARE), USUAL_SHARE);
}

static double equality_share(pq_planner *self, const pq_vertex *test) {
  uint32_t a = test->operands[0], b = test->operands[1];
  if (pq_graph_value(&self->graph, a)) return one_value_share(self, b);
  if (!pq_graph_value(&self->graph, b))
    return pq_equality_share(pq_domain_of(self, a), pq_domain_of(self, b));
  if (b != 0) return one_value_share(self, a);
  const pq_slot *slot = find_stored(self, &a);
  bool is_known = slot && slot->origin && slot->origin->profile.has_null_share;
  return is_known ? slot->origin->profile.null_share : NULL_SHARE;
}

static double share_at(pq_planner *self, uint32_t vertex, int depth) {
  const pq_vertex *test = &self->graph.vertices[vertex];
  range limits;
  if (depth > MOST_DEPTH || !pq_graph_spend(&self->graph, 1)) return USUAL_SHARE;
  if (read_limit(self, test, &limits)) return range_share(&limits);
  switch (test->op) {
    case PQ_OP_AND:
      return share_at(self, test->operands[0], depth + 1) *
             share_at(self, test->operands[1], depth + 1);
    case PQ_OP_OR:
      return fmin(share_at(self, test->operands[0], depth + 1) +
                      share_at(self, test->operands[1], depth + 1),
                  1);
    case PQ_OP_NOT:
      return fmax(1 - share_at(self, test->operands[0], depth + 1), PATTERN_SHARE);
    case PQ_OP_EQUAL:
    case PQ_OP_IS:
      return equality_share(self, test);
    case PQ_OP_NOT_EQUAL:
      return fmax(1 - equality_share(self, test), PATTERN_SHARE);
    case PQ_OP_IN:
      return fmin(test->count * one_value_share(self, test->operands[0]), 1);
    case PQ_OP_LIKE:
    case PQ_OP_GLOB:
      return PATTERN_SHARE;
    case PQ_OP_MAY_JOIN:
      return 1;
    default:
      return USUAL_SHARE;
  }
}

/* All the limits on one column are judged together. */
double pq_filter_share(pq_planner *self, const pq_vertex_list *filter) {
  range ranges[MOST_RANGES + 1];
  uint32_t count = 0;
  double share = 1;
  for (uint32_t i = 0; i < filter->count; i++) {
    range *last = &ranges[count], *same = ranges;
    if (count == MOST_RANGES ||
        !read_limit(self, &self->graph.vertices[filter->vertices[i]], last)) {
      share *= share_at(self, filter->vertices[i], 0);
      continue;
    }
    while (same->slot != last->slot) same++;
    *same = (range){last->slot, fmax(same->low, last->low), fmin(same->high, last->high)};
    count += same == last;
  }
  for (uint32_t i = 0; i < count; i++) share *= range_share(&ranges[i]);
  return share;
}

/* ---- Groups */

static double count_groups(pq_planner *self, const pq_key_list *keys, double rows) {
  pq_domain all = {1, 1};
  for (uint32_t i = 0; i < keys->count; i++)
    all = pq_domain_with(all, pq_domain_of(self, keys->items[i].vertex));
  return fmin(rows, all.distinct);
}

double pq_rows_after(pq_planner *self, const pq_clauses *clauses, double rows) {
  if (clauses->is_aggregate) rows = count_groups(self, &clauses->keys, rows);
  rows *= pq_filter_share(self, &clauses->having);
  if (clauses->distinct.count > 0) rows = count_groups(self, &clauses->distinct, rows);
  return fmax(fmin(rows, (double)clauses->limit), 1);
}
