/* Expressions as a graph of operations. Equal ones are one vertex, and those of
 * constants are folded. A vertex is known by its number, which is greater than its operands'.
 * Vertex 0 is NULL: it stands for an unused operand, and for any result after a failure. */
#ifndef PQ_PLAN_GRAPH_H
#define PQ_PLAN_GRAPH_H

#include "expr/collation.h"
#include "job/fallback.h"
#include "scan/filter/condition.h"
#include "sql/report.h"

/* A vertex has one of these or a pq_op. The `index` of PQ_OP_READ is a slot of the statement, or
 * in the graph of one query a column of its source, and its `count` the types that it may be.
 * A PQ_OP_READ with an operand reads that vertex as a count of the pq_tick `index`. */
/* The `count` of PQ_OP_UNTAG is its types too. PQ_OP_TAG gets its position only in a query's graph.
 */
enum { PQ_VERTEX_CONSTANT = 128, PQ_VERTEX_AGGREGATE };

/* The `index` of an aggregate. A sum, total or avg with DISTINCT has `count` 1, and its operand has
 * not been through PQ_OP_SUMMAND. A statistic has such a `count` too. Its operands are its
 * argument, the function's name and, for the part of a percentile, a fraction that is a constant
 * REAL. */
typedef enum pq_aggregate {
  PQ_AGGREGATE_MIN,
  PQ_AGGREGATE_MAX,
  PQ_AGGREGATE_SUM,
  PQ_AGGREGATE_TOTAL,
  PQ_AGGREGATE_AVG,

  /* The statistics. The variances are in the order of the forms in expr/variance.h. */
  PQ_AGGREGATE_VARIANCE,
  PQ_AGGREGATE_VARIANCE_POP,
  PQ_AGGREGATE_STDDEV,
  PQ_AGGREGATE_STDDEV_POP,
  PQ_AGGREGATE_BELOW,   /* the value at or just below a percentile */
  PQ_AGGREGATE_ABOVE,   /* that at or just above it */
  PQ_AGGREGATE_BETWEEN, /* how far it lies from the one to the other, from 0 up to 1 */

  PQ_AGGREGATE_COUNT,
  PQ_AGGREGATE_ROWS,
  PQ_AGGREGATE_DISTINCT,
  PQ_AGGREGATE_RANKING, /* only in stages: a column of counted values, which `count` tells apart */
} pq_aggregate;

static inline bool pq_aggregate_is_statistic(uint32_t kind) {
  return kind >= PQ_AGGREGATE_VARIANCE && kind <= PQ_AGGREGATE_BETWEEN;
}

/* What a result may be, besides NULL. */
enum {
  PQ_MAY_BE_BOOLEAN = 1, /* 0 or 1 */
  PQ_MAY_BE_INTEGER = 3,
  PQ_MAY_BE_REAL = 4,
  PQ_MAY_BE_NUMBER = 7,
  PQ_MAY_BE_TEXT = 8,
  PQ_MAY_BE_BLOB = 16,
  PQ_MAY_BE_ANY = 31,
};

typedef struct pq_vertex {
  const pq_cell *cells; /* a constant's value, or the list of PQ_OP_IN: `count` of them */
  uint32_t operands[3];
  uint32_t index, count; /* as in a step */
  uint8_t op;
  uint8_t types;
  uint32_t cost; /* a rough measure of the work for one row, with that of its operands */
  uint32_t hash;
  uint32_t stamp, image; /* for the walk that is under way */
} pq_vertex;

/* Set the first four and call pq_graph_start(). */
typedef struct pq_graph {
  pq_report *report;
  pq_arena *arena; /* for the bytes of constants, which outlive the graph */
  pq_stepper stepper;
  bool is_utf16;       /* the database is, so SQLite reads a blob as text otherwise than we do */
  pq_vertex *vertices; /* they move as more are added */
  uint32_t count;
  size_t capacity;
  uint32_t *buckets;
  size_t bucket_count;
  pq_arena scratch; /* freed with the graph */

  size_t effort;
  uint32_t stamp, *walked; /* see plan/walk.h */
  size_t walked_capacity;
} pq_graph;

void pq_graph_start(pq_graph *self);
void pq_graph_free(pq_graph *self);

/* The vertex with this op, operands, index, count and cells. The cells are not copied. */
uint32_t pq_graph_add(pq_graph *self, pq_vertex vertex);

static inline uint32_t pq_graph_apply(pq_graph *self, pq_op op, uint32_t a, uint32_t b) {
  return pq_graph_add(self, (pq_vertex){.op = (uint8_t)op, .operands = {a, b}});
}

/* PQ_OP_SORT_KEY, PQ_OP_RANK or PQ_OP_UNRANK, none of which the BINARY collation needs. */
static inline uint32_t pq_graph_collate(pq_graph *self, pq_op op, pq_collation collation,
                                        uint32_t a) {
  if (collation == PQ_COLLATION_BINARY) return a;
  return pq_graph_add(self, (pq_vertex){.op = (uint8_t)op, .operands = {a}, .index = collation});
}

static inline uint32_t pq_graph_choose(pq_graph *self, uint32_t test, uint32_t yes, uint32_t no) {
  return pq_graph_add(self, (pq_vertex){.op = PQ_OP_CHOOSE, .operands = {test, yes, no}});
}

/* Its bytes are copied, and need no padding. */
uint32_t pq_graph_constant(pq_graph *self, pq_cell cell);

static inline uint32_t pq_graph_text_constant(pq_graph *self, const char *text) {
  return pq_graph_constant(
      self, pq_cell_bytes(PQ_CELL_TEXT, (const uint8_t *)text, (uint32_t)strlen(text)));
}

static inline uint32_t pq_graph_aggregate(pq_graph *self, pq_aggregate kind, uint32_t value) {
  return pq_graph_add(self,
                      (pq_vertex){.op = PQ_VERTEX_AGGREGATE, .operands = {value}, .index = kind});
}

/* NULL unless it is a constant. */
static inline const pq_cell *pq_graph_value(const pq_graph *self, uint32_t vertex) {
  return self->vertices[vertex].op == PQ_VERTEX_CONSTANT ? self->vertices[vertex].cells : NULL;
}

static inline pq_literal pq_literal_of_cell(const pq_cell *cell) {
  pq_literal literal = {.type = (pq_value_type)cell->type, .size = cell->size};
  if (cell->type == PQ_CELL_INTEGER) literal.integer = cell->integer;
  if (cell->type == PQ_CELL_REAL) literal.real = cell->real;
  if (pq_cell_has_bytes(*cell)) literal.bytes = cell->bytes;
  return literal;
}

/* NULL unless it is a constant text without a NUL. */
const char *pq_graph_text(const pq_graph *self, uint32_t vertex);

static inline bool pq_graph_may_be(const pq_graph *self, uint32_t vertex, unsigned types) {
  return (self->vertices[vertex].types & types) != 0;
}

/* Zeros, aligned for cells; or NULL, which is reported. */
void *pq_graph_allocate(const pq_graph *self, pq_arena *arena, size_t count, size_t item_size);

/* Add a zeroed item to a list that is freed with the graph, and give it; or NULL after any failure.
 * `items` is the address of the list's pointer. The list may also be made shorter. */
void *pq_graph_append(pq_graph *self, void *items, uint32_t *count, size_t item_size);

/* Count work towards PQ_QUERY_MOST_EFFORT, and give whether there has been no failure. A unit is a
 * visit to a vertex, or PQ_CHEAP_STEPS steps of a search. */
enum { PQ_CHEAP_STEPS = 16 };
bool pq_graph_spend(pq_graph *self, size_t effort);

unsigned pq_types_of_cell(pq_cell cell);

#endif
