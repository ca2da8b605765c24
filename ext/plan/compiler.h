/* What the stages of compiling share. The syntax is lowered to a graph (names.c, lower.c, calls.c);
 * WHERE is split and searched for conditions (where.c); the aggregates are laid out in records
 * (aggregates.c); and the graph is written as steps (emit.c). Failures go to the report. */
#ifndef PQ_PLAN_COMPILER_H
#define PQ_PLAN_COMPILER_H

#include "plan/graph.h"
#include "plan/query.h"
#include "sql/syntax.h"

/* A lowered expression. */
typedef struct pq_operand {
  uint32_t vertex;
  pq_affinity affinity;
  const pq_table_column
      *collator; /* the column whose collation it has: it is that column, or +column */
  const pq_table_column *extreme_of; /* it is the min() or max() of that column */
  const pq_token *number;            /* it is that literal, or its negative */
  bool is_column;                    /* and so has an affinity, even if that is none */
  bool is_truth_word;                /* TRUE or FALSE, which change the meaning of IS */
  const char *aggregate;             /* where its first aggregate is in the text, or NULL */
  const char *ungrouped;             /* likewise its first column outside aggregates and keys */
} pq_operand;

typedef struct pq_result_column {
  const pq_select_item *item;
  uint32_t column;   /* of the table, if the item is a `*` */
  const char *alias; /* or NULL */
  pq_operand operand;
} pq_result_column;

typedef struct pq_compiler {
  pq_report report;
  const pq_query_host *host;
  pq_syntax syntax;
  pq_graph graph;
  pq_query *query;
  pq_result_column *results; /* as many as the query has columns */
  bool sees_aliases;
  uint8_t *url_modes;       /* for each of the table's columns, that of its PQ_OP_READ_URL */
  uint64_t known_functions; /* a bit for each that has been found to be built in */
} pq_compiler;

/* Zeros that last while compiling, or as long as the query. */
static inline void *pq_compiler_borrow(pq_compiler *self, size_t count, size_t item_size) {
  return pq_graph_allocate(&self->graph, &self->graph.scratch, count, item_size);
}

static inline void *pq_compiler_keep(pq_compiler *self, size_t count, size_t item_size) {
  return pq_graph_allocate(&self->graph, &self->query->arena, count, item_size);
}

static inline pq_literal pq_literal_of_cell(const pq_cell *cell) {
  pq_literal literal = {.type = (pq_value_type)cell->type, .size = cell->size};
  if (cell->type == PQ_CELL_INTEGER) literal.integer = cell->integer;
  if (cell->type == PQ_CELL_REAL) literal.real = cell->real;
  if (pq_cell_has_bytes(*cell)) literal.bytes = cell->bytes;
  return literal;
}

/* ---- names.c */

/* A token with its quoting undone, which lasts as long as the query; "" after a failure. */
const char *pq_compiler_unquote(pq_compiler *self, pq_token token);

/* Expand `*`, and name the result columns. */
void pq_list_results(pq_compiler *self);

pq_operand pq_lower_column(pq_compiler *self, uint32_t column, const char *at);
pq_operand pq_lower_name(pq_compiler *self, const pq_syntax_node *name);

/* Give a result column the declared type and the collation that its expression has. */
void pq_declare_result(const pq_compiler *self, const pq_operand *operand, pq_query_column *out);

/* The collation of two operands that are compared: that of the first that has one. */
pq_collation pq_collation_between(const pq_operand *left, const pq_operand *right);

/* ---- lower.c, literals.c and calls.c */

pq_operand pq_lower(pq_compiler *self, pq_expression expression);
uint32_t pq_lower_literal(pq_compiler *self, const pq_syntax_node *literal);

/* A function, an aggregate, LIKE or GLOB. *out has the places that its arguments have. */
void pq_lower_call(pq_compiler *self, const pq_syntax_node *node, const pq_operand *arguments,
                   pq_operand *out);

/* ---- where.c */

typedef struct pq_conjuncts {
  uint32_t *vertices;             /* each NULL or an INTEGER; in the order to test them */
  uint32_t count, filtered_count; /* the first so many are the query's exact conditions */
} pq_conjuncts;

/* Also sets the query's conditions. */
pq_conjuncts pq_split_where(pq_compiler *self, uint32_t where);

/* ---- aggregates.c */

typedef struct pq_layout {
  uint32_t *outputs; /* the vertices that the row program gives */
  uint32_t *sources; /* the vertex that each of the query's outcomes is */
  uint32_t output_count, source_count;
} pq_layout;

/* Sets the query's groupings and outcomes. The keys may repeat. */
pq_layout pq_lay_out_groups(pq_compiler *self, const uint32_t *keys, uint32_t key_count);

/* ---- emit.c */

/* Also sets the query's inputs. */
void pq_emit_rows(pq_compiler *self, const pq_conjuncts *where, const pq_layout *layout);
void pq_emit_result(pq_compiler *self, const pq_layout *layout);

#endif
