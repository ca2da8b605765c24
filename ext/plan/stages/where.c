/* Splits WHERE at AND, and finds the parts that the scan can apply. It reads them from the graph,
 * where the conversions are explicit, so a set holds exactly the values that its steps keep. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "expr/regex_step.h"
#include "plan/stages/compiler.h"
#include "scan/filter/needles.h"
#include "scan/filter/sets.h"

/* A part that is past these is left to its steps. Effort counts vertices and edges. */
enum { MOST_DEPTH = 16, MOST_EFFORT = 1 << 20, MOST_NEEDLES = 8 };

typedef struct finder {
  pq_compiler *compiler;
  const pq_vertex *vertices;
  pq_arena *scratch;
  size_t effort;
  uint32_t needle_count;
} finder;

static bool spend(finder *self, size_t effort) { return (self->effort += effort) <= MOST_EFFORT; }

static bool allocated(finder *self, bool succeeded) {
  return pq_report_allocation(self->compiler->report, succeeded);
}

static const pq_cell *value_of(const finder *self, uint32_t vertex) {
  return pq_graph_value(&self->compiler->graph, vertex);
}

/* ---- Sets. Each function gives false if there is none. */

/* The empty set on a column, which may be under an affinity and a collation. */
static bool start_set(const finder *self, uint32_t subject, pq_condition *out) {
  const pq_vertex *vertex = &self->vertices[subject];
  *out = (pq_condition){.convert = self->compiler->outline->host->convert};
  if (vertex->op == PQ_OP_SORT_KEY) {
    out->collation = (pq_collation)vertex->index;
    vertex = &self->vertices[vertex->operands[0]];
  }
  if (vertex->op == PQ_OP_AS_NUMERIC || vertex->op == PQ_OP_AS_TEXT) {
    out->affinity = vertex->op == PQ_OP_AS_TEXT ? PQ_AFFINITY_TEXT : PQ_AFFINITY_NUMERIC;
    vertex = &self->vertices[vertex->operands[0]];
  }
  out->column = vertex->index;
  if (vertex->op != PQ_OP_READ) return false;
  const pq_table_column *columns = self->compiler->query->table->columns;
  return out->collation == PQ_COLLATION_BINARY ||
         (out->column < PQ_COLUMN_FILE &&
          out->collation == pq_type_collation(&columns[out->column].type));
}

static bool set_points(finder *self, const pq_cell *cells, uint32_t count, pq_condition *set) {
  if (!spend(self, 2 * (size_t)count)) return false;
  pq_literal *points = pq_compiler_borrow(self->compiler, count, sizeof *points);
  if (!points) return false;
  for (uint32_t i = 0; i < count; i++) points[i] = pq_literal_of_cell(&cells[i]);
  return allocated(self, pq_set_of_points(self->scratch, points, count, set));
}

static bool set_of_list(finder *self, const pq_vertex *test, bool outcome, pq_condition *out) {
  uint32_t nulls = test->cells[0].type == PQ_CELL_NULL;
  if (!start_set(self, test->operands[0], out)) return false;
  if (nulls && !outcome) return true;
  out->starts_inside = !outcome;
  return set_points(self, test->cells + nulls, test->count - nulls, out);
}

static bool set_of_comparison(finder *self, const pq_vertex *test, bool outcome,
                              pq_condition *out) {
  bool is_mirrored = value_of(self, test->operands[0]) != NULL;
  const pq_cell *value = value_of(self, test->operands[!is_mirrored]);
  if (!value || !start_set(self, test->operands[is_mirrored], out)) return false;
  if (test->op == PQ_OP_IS) {
    out->keeps_null = value->type == PQ_CELL_NULL;
    if (!out->keeps_null && !set_points(self, value, 1, out)) return false;
    if (!outcome) pq_set_invert(out);
    return true;
  }
  if (value->type == PQ_CELL_NULL) return true;
  if (!set_points(self, value, 1, out)) return false;
  if (test->op == PQ_OP_LESS || test->op == PQ_OP_LESS_EQUAL) {
    out->edges += (test->op == PQ_OP_LESS_EQUAL) != is_mirrored; /* before the value, or after */
    out->edge_count = 1;
    out->starts_inside = is_mirrored != outcome;
  } else {
    out->starts_inside = (test->op == PQ_OP_NOT_EQUAL) == outcome;
  }
  return true;
}

static bool are_compatible(const pq_condition *a, const pq_condition *b) {
  return a->needle_size == 0 && a->column == b->column &&
         ((a->affinity == b->affinity && a->collation == b->collation) || a->edge_count == 0 ||
          b->edge_count == 0);
}

static bool intersect(finder *self, pq_condition *into, const pq_condition *other) {
  if (!are_compatible(into, other) || !spend(self, into->edge_count + other->edge_count)) {
    return false;
  }
  if (into->edge_count == 0) {
    into->affinity = other->affinity;
    into->collation = other->collation;
  }
  return allocated(self, pq_set_intersect(self->scratch, into, other));
}

static bool set_of(finder *self, uint32_t vertex, bool outcome, int depth, pq_condition *out);

/* A chain of ANDs or of ORs. Its sets are merged in pairs, so that a long one is not quadratic; a
 * union is what lies outside the intersection of what lies outside each. */
static bool set_of_chain(finder *self, uint32_t vertex, bool outcome, int depth,
                         pq_condition *out) {
  unsigned op = self->vertices[vertex].op;
  bool is_union = (op == PQ_OP_OR) == outcome;
  size_t count = 1;
  for (uint32_t at = vertex; self->vertices[at].op == op; at = self->vertices[at].operands[0]) {
    count++;
  }
  if (!spend(self, count)) return false;
  pq_condition *sets = pq_compiler_borrow(self->compiler, count, sizeof *sets);
  if (!sets) return false;
  for (size_t i = 0; i < count; i++) {
    const uint32_t *operands = self->vertices[vertex].operands;
    if (!set_of(self, i + 1 < count ? operands[1] : vertex, outcome, depth + 1, &sets[i])) {
      return false;
    }
    if (is_union) pq_set_invert(&sets[i]);
    vertex = operands[0];
  }
  for (size_t gap = 1; gap < count; gap *= 2) {
    for (size_t i = 0; i + gap < count; i += 2 * gap) {
      if (!intersect(self, &sets[i], &sets[i + gap])) return false;
    }
  }
  *out = sets[0];
  if (is_union) pq_set_invert(out);
  return true;
}

/* The values of one column for which a test has this outcome, and not the other or NULL. */
static bool set_of(finder *self, uint32_t vertex, bool outcome, int depth, pq_condition *out) {
  const pq_vertex *test = &self->vertices[vertex];
  if (depth > MOST_DEPTH) return false;
  if (test->op == PQ_OP_NOT) return set_of(self, test->operands[0], !outcome, depth + 1, out);
  if (test->op == PQ_OP_IN) return set_of_list(self, test, outcome, out);
  if (test->op == PQ_OP_AND || test->op == PQ_OP_OR) {
    return set_of_chain(self, vertex, outcome, depth, out);
  }
  return test->op >= PQ_OP_EQUAL && test->op <= PQ_OP_IS &&
         set_of_comparison(self, test, outcome, out);
}

/* Sets on one column become one, which takes one pass. */
static bool add_set(finder *self, uint32_t vertex) {
  pq_query *query = self->compiler->query;
  pq_condition set;
  if (!set_of(self, vertex, true, 0, &set)) return false;
  for (uint32_t i = 0; i < query->condition_count; i++) {
    pq_condition *known = &query->conditions[i];
    if (are_compatible(known, &set)) return intersect(self, known, &set);
  }
  query->conditions[query->condition_count++] = set;
  return true;
}

static void keep_edges(pq_compiler *compiler, pq_condition *set) {
  pq_edge *edges = pq_compiler_keep(compiler, set->edge_count, sizeof *edges);
  if (edges && set->edge_count > 0) memcpy(edges, set->edges, set->edge_count * sizeof *edges);
  set->edges = edges;
  if (set->edge_count == 0) set->affinity = PQ_AFFINITY_NONE;
}

/* ---- Needles */

static bool is_integer(const finder *self, uint32_t vertex, int64_t integer) {
  const pq_cell *value = value_of(self, vertex);
  return value && value->type == PQ_CELL_INTEGER && value->integer == integer;
}

/* The LIKE, GLOB, REGEXP or instr() that must find its text if this test is to hold; or NULL. */
static const pq_vertex *search_in(const finder *self, const pq_vertex *test) {
  if (test->op == PQ_OP_GLOB || (test->op == PQ_OP_LIKE && test->count == 2)) return test;
  if (test->op == PQ_OP_REGEXP) return test->count > 0 ? test : NULL;
  const uint32_t *operands = test->operands;
  if ((test->op == PQ_OP_LESS && is_integer(self, operands[0], 0)) ||
      (test->op == PQ_OP_LESS_EQUAL && is_integer(self, operands[0], 1))) {
    test = &self->vertices[operands[1]];
  } else if (test->op == PQ_OP_TRUTH ||
             (test->op == PQ_OP_NOT_EQUAL && is_integer(self, operands[1], 0))) {
    test = &self->vertices[operands[0]];
  }
  return test->op == PQ_OP_INSTR ? test : NULL;
}

static void add_needles(finder *self, uint32_t vertex) {
  pq_query *query = self->compiler->query;
  const pq_vertex *search = search_in(self, &self->vertices[vertex]);
  if (!search || self->needle_count == MOST_NEEDLES) return;
  bool is_regex = search->op == PQ_OP_REGEXP;
  const char *text = is_regex ? (const char *)value_of(self, search->operands[1])->bytes
                              : pq_graph_text(&self->compiler->graph, search->operands[1]);
  const pq_vertex *source = &self->vertices[search->operands[0]];
  bool is_of_copy = pq_vertex_list_has(&self->compiler->computed_columns, search->operands[0]);
  if (is_of_copy) source = &self->vertices[source->operands[0]];
  if (!text || source->op != PQ_OP_READ || source->index >= PQ_COLUMN_FILE) return;

  size_t size = is_regex ? search->count : strlen(text);
  uint8_t *pattern = pq_compiler_keep(self->compiler, size + PQ_CELL_PADDING, 1);
  if (!pattern) return;
  memcpy(pattern, text, size);
  pattern[size] = 0;
  pq_needle needles[2] = {{pattern, (uint32_t)size}};
  if (search->op == PQ_OP_LIKE || search->op == PQ_OP_GLOB)
    pq_pattern_needles(pattern, search->op == PQ_OP_GLOB, needles);
  for (size_t i = 0; i < 2 && needles[i].size > 0 && self->needle_count < MOST_NEEDLES; i++) {
    self->needle_count++;
    query->conditions[query->condition_count++] = (pq_condition){
        .column = source->index,
        .convert = self->compiler->outline->host->convert,
        .needle = needles[i].bytes,
        .needle_size = needles[i].size,
        .folds_case = is_regex ? search->index & PQ_LITERAL_FOLDS_CASE : search->op == PQ_OP_LIKE,
        .is_of_copy = is_of_copy};
  }
}

/* ---- Conjuncts */

typedef struct conjunct {
  uint32_t vertex, cost;
  bool is_filtered;
} conjunct;

static int compare_conjuncts(const void *left, const void *right) {
  const conjunct *a = left;
  const conjunct *b = right;
  if (a->is_filtered != b->is_filtered) return a->is_filtered ? -1 : 1;
  if (a->cost != b->cost) return a->cost < b->cost ? -1 : 1;
  return (a->vertex > b->vertex) - (a->vertex < b->vertex);
}

/* Marks the vertices that must be true, and counts them. Operands have lower numbers, so one pass
 * downwards reaches all. */
static uint32_t mark_conjuncts(const finder *self, uint32_t where, bool *is_required) {
  uint32_t count = 0;
  is_required[where] = true;
  for (uint32_t i = where + 1; i-- > 0;) {
    const pq_vertex *vertex = &self->vertices[i];
    if (!is_required[i]) continue;
    if (vertex->op == PQ_OP_AND) {
      is_required[vertex->operands[0]] = is_required[vertex->operands[1]] = true;
    }
    is_required[i] = vertex->op != PQ_OP_AND && !is_integer(self, i, 1);
    count += is_required[i];
  }
  return count;
}

static void add_bound(pq_compiler *self, uint32_t vertex) {
  pq_query *query = self->query;
  const pq_vertex *test = &self->graph.vertices[vertex];
  const pq_vertex *subject = &self->graph.vertices[test->operands[0]];
  if (subject->op == PQ_OP_SORT_KEY && subject->count)
    subject = &self->graph.vertices[subject->operands[0]];
  if (test->op != PQ_OP_MAY_JOIN || subject->op != PQ_OP_READ || subject->index == PQ_COLUMN_FILE)
    return;
  pq_key_bound *bound = pq_arena_append(self->graph.arena, (void *)&query->bounds,
                                        &query->bound_count, sizeof *bound);
  if (pq_report_allocation(self->report, bound != NULL))
    *bound = (pq_key_bound){test->index, subject->index};
}

pq_conjuncts pq_split_where(pq_compiler *self, uint32_t where) {
  pq_query *query = self->query;
  bool is_scan = query->source == PQ_SOURCE_SCAN;
  pq_conjuncts result = {0};
  where = pq_graph_apply(&self->graph, PQ_OP_TRUTH, where, 0);
  finder find = {self, self->graph.vertices, &self->graph.scratch, 0, 0};
  bool *is_required = pq_compiler_borrow(self, (size_t)where + 1, sizeof *is_required);
  if (!is_required) return result;
  size_t count = mark_conjuncts(&find, where, is_required);
  conjunct *parts = pq_compiler_borrow(self, count, sizeof *parts);
  result.vertices = pq_compiler_borrow(self, count, sizeof *result.vertices);
  query->conditions =
      pq_compiler_keep(self, is_scan ? count + MOST_NEEDLES : 0, sizeof *query->conditions);
  if (!pq_report_is_clean(self->report)) return result;

  for (uint32_t i = 0; i <= where; i++) {
    if (is_required[i])
      parts[result.count++] = (conjunct){i, find.vertices[i].cost, is_scan && add_set(&find, i)};
  }
  for (uint32_t i = 0; i < query->condition_count; i++) keep_edges(self, &query->conditions[i]);
  qsort(parts, count, sizeof *parts, compare_conjuncts);
  for (uint32_t i = 0; i < count; i++) {
    result.vertices[i] = parts[i].vertex;
    result.filtered_count += parts[i].is_filtered;
    if (is_scan) add_needles(&find, parts[i].vertex);
    if (is_scan) add_bound(self, parts[i].vertex);
  }
  return result;
}
