#include "plan/forecast.h"

#include <string.h>

#include "base/memory.h"
#include "expr/casts.h"
#include "expr/real_functions.h"
#include "plan/rel.h"

enum {
  INTEGER = PQ_TYPE_BIT(PQ_CELL_INTEGER),
  REAL = PQ_TYPE_BIT(PQ_CELL_REAL),
  TEXT = PQ_TYPE_BIT(PQ_CELL_TEXT),
  BLOB = PQ_TYPE_BIT(PQ_CELL_BLOB),
  NUMBER = INTEGER | REAL,
};

static pq_forecast plain(unsigned cell_types, bool is_guess) {
  bool is_mixed = (cell_types & ~NUMBER) && pq_types_vary(cell_types);
  return (pq_forecast){NULL, (uint8_t)cell_types, is_guess || is_mixed};
}

pq_forecast pq_forecast_of_type(const pq_type *type) {
  if (type->kind == PQ_TYPE_NULL) return plain(0, true);
  const char *declared = pq_type_declared(type);
  unsigned types = *declared ? pq_forecast_of_declared(declared).cell_types : INTEGER | TEXT;
  return (pq_forecast){type->keeps_spelling ? NULL : type, (uint8_t)types, false};
}

pq_forecast pq_forecast_of_declared(const char *declared) {
  static const uint8_t types[] = {[PQ_SQL_AFFINITY_BLOB] = BLOB,
                                  [PQ_SQL_AFFINITY_TEXT] = TEXT,
                                  [PQ_SQL_AFFINITY_NUMERIC] = NUMBER,
                                  [PQ_SQL_AFFINITY_INTEGER] = INTEGER,
                                  [PQ_SQL_AFFINITY_REAL] = REAL};
  if (pq_name_compare(declared, "BOOLEAN") == 0) return plain(INTEGER, true);
  return plain(*declared ? types[pq_affinity_of_type(declared, strlen(declared))] : 0, true);
}

/* ---- Vertices */

typedef struct forecaster {
  pq_planner *planner;
  pq_forecast *known; /* for each vertex before `count` */
  uint32_t count;
} forecaster;

static pq_forecast of_vertex_types(unsigned types) {
  unsigned cell_types = (types & PQ_MAY_BE_INTEGER ? INTEGER : 0) |
                        (types & PQ_MAY_BE_REAL ? REAL : 0) | (types & PQ_MAY_BE_TEXT ? TEXT : 0) |
                        (types & PQ_MAY_BE_BLOB ? BLOB : 0);
  return plain(cell_types, pq_types_vary(cell_types));
}

static pq_forecast known(const forecaster *self, uint32_t vertex) {
  return vertex < self->count ? self->known[vertex]
                              : of_vertex_types(self->planner->graph.vertices[vertex].types);
}

/* The type that holds the values of two others as they are, or NULL. */
static const pq_type *common_type(const forecaster *self, const pq_type *a, const pq_type *b) {
  if (a == b) return a;
  if (!a || !b || a->kind != b->kind || a->is_utc != b->is_utc || a->decimals != b->decimals)
    return NULL;
  pq_type *both = pq_planner_keep(self->planner, 1, sizeof *both);
  if (!both) return NULL;
  *both = *a;
  pq_type_widen(both, b);
  return both;
}

static pq_forecast either(const forecaster *self, pq_forecast a, pq_forecast b) {
  if (!a.cell_types && !a.is_guess) return b;
  if (!b.cell_types && !b.is_guess) return a;
  const pq_type *type = common_type(self, a.type, b.type);
  uint8_t types = a.cell_types | b.cell_types;
  return type ? (pq_forecast){type, types, false} : plain(types, a.is_guess || b.is_guess);
}

/* As arithmetic sees it. */
static pq_forecast as_number(pq_forecast a) {
  if (!(a.cell_types & ~NUMBER)) return plain(a.cell_types, a.is_guess);
  bool has_fraction = a.type && a.type->kind == PQ_TYPE_DECIMAL && !pq_type_is_whole(a.type);
  return has_fraction ? plain(REAL, false) : plain(INTEGER | (a.cell_types & REAL), true);
}

static pq_forecast calculated(pq_forecast a, pq_forecast b) {
  if ((a.cell_types == REAL && !a.is_guess) || (b.cell_types == REAL && !b.is_guess))
    return plain(REAL, false);
  return plain(a.cell_types | b.cell_types, a.is_guess || b.is_guess);
}

static pq_forecast of_output(const forecaster *self, const pq_subquery *subquery, uint32_t column) {
  pq_forecast all = {0};
  for (uint32_t i = 0; i < subquery->block_count; i++) {
    const pq_vertex_list *outputs = &subquery->blocks[i]->clauses.outputs;
    all = either(self, all,
                 column < outputs->count ? known(self, outputs->vertices[column]) : plain(0, true));
  }
  return all;
}

static pq_forecast of_slot(const forecaster *self, const pq_vertex *read) {
  const pq_slot *slot = &self->planner->slots[read->index];
  const pq_rel *rel = slot->rel;
  if (slot->column == PQ_COLUMN_ROWID) return plain(INTEGER, false);
  if (rel->kind == PQ_REL_SUBQUERY) return of_output(self, rel->subquery, slot->column);
  if (rel->kind == PQ_REL_TABLE && slot->origin) return pq_forecast_of_type(&slot->origin->type);
  if (rel->kind == PQ_REL_TABLE && slot->column < rel->base.column_count)
    return pq_forecast_of_declared(rel->base.columns[slot->column].declared);
  return plain(of_vertex_types(read->types).cell_types, false);
}

static pq_forecast of_vertex(const forecaster *self, const pq_vertex *vertex) {
  pq_forecast a = known(self, vertex->operands[0]), b = known(self, vertex->operands[1]);
  pq_forecast possible = of_vertex_types(vertex->types);
  switch (vertex->op) {
    case PQ_OP_READ:
      return of_slot(self, vertex);
    case PQ_OP_RANK:
    case PQ_OP_UNRANK:
    case PQ_OP_TAG:
    case PQ_OP_UNTAG:
      return a;
    case PQ_OP_CHOOSE:
      return either(self, b, known(self, vertex->operands[2]));
    case PQ_OP_COALESCE:
      return either(self, a, b);
    case PQ_OP_ADD:
    case PQ_OP_SUBTRACT:
    case PQ_OP_MULTIPLY:
    case PQ_OP_DIVIDE:
    case PQ_OP_REMAINDER:
      return calculated(as_number(a), as_number(b));
    case PQ_OP_NUMBER:
    case PQ_OP_WHOLE:
    case PQ_OP_SUMMAND:
    case PQ_OP_ABS:
      return as_number(a);
    case PQ_OP_MATH:
      return vertex->index <= PQ_MATH_TRUNC ? as_number(a) : possible;
    case PQ_OP_CAST:
      return vertex->index == PQ_CAST_TO_NUMERIC ? as_number(a) : possible;
    case PQ_OP_DATE_CALL: /* unixepoch() gives a REAL only with 'subsec' */
      return possible.cell_types == NUMBER ? plain(INTEGER, true) : possible;
    case PQ_VERTEX_AGGREGATE:
      if (vertex->index <= PQ_AGGREGATE_MAX) return a;
      if (vertex->index == PQ_AGGREGATE_SUM) return as_number(a);
      return vertex->index < PQ_AGGREGATE_COUNT ? plain(REAL, false) : possible;
    default:
      return possible;
  }
}

void pq_forecast_columns(pq_planner *planner, const pq_subquery *statement, pq_query *query) {
  const pq_graph *graph = &planner->graph;
  forecaster self = {planner, pq_planner_borrow(planner, graph->count, sizeof(pq_forecast)), 1};
  if (!self.known) return;
  for (; self.count < graph->count; self.count++)
    self.known[self.count] = of_vertex(&self, &graph->vertices[self.count]);
  for (uint32_t i = 0; i < query->column_count; i++) {
    pq_query_column *column = &query->columns[i];
    column->forecast = of_output(&self, statement, i);
    if (column->is_cast)
      column->forecast = plain(column->forecast.cell_types, column->forecast.is_guess);
  }
}
