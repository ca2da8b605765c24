/* What the parts of the compiler share. compile.c calls them in this order:
 *
 *   names.c, lower.c, calls.c   lower the syntax of each clause to one graph of operations
 *   having.c, where.c           split the filters, and find the conditions that the scan can use
 *   aggregates.c                drafts the stages that group rows, for aggregates and DISTINCT
 *   order.c                     finds the sort terms, the limit and the offset
 *   times.c                     puts integers in the place of times, where rows are compared
 *   emit.c                      writes each draft as a program
 *
 * Failures go to the report. */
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

typedef struct pq_vertex_list {
  uint32_t *vertices;
  uint32_t count, capacity;
} pq_vertex_list;

/* The parts of a filter, all of which must be true. */
typedef struct pq_conjuncts {
  uint32_t *vertices;             /* each NULL or an INTEGER; in the order to test them */
  uint32_t count, filtered_count; /* the first so many are the query's exact conditions */
} pq_conjuncts;

/* The program of a stage, while it is still vertices. */
typedef struct pq_draft {
  pq_vertex_list sources; /* the vertex that each outcome is; empty in stage 0 */
  pq_conjuncts filter;
  pq_vertex_list outputs;
} pq_draft;

/* The scan, one for each argument of DISTINCT aggregates, the groups, and SELECT DISTINCT. */
enum { PQ_MOST_STAGES = PQ_QUERY_MOST_DISTINCT + 3 };

typedef struct pq_compiler {
  pq_report report;
  const pq_query_host *host;
  pq_syntax syntax;
  pq_graph graph;
  pq_query *query;
  pq_result_column *results;       /* as many as the query has columns */
  pq_draft drafts[PQ_MOST_STAGES]; /* as many as the query has stages */
  bool sees_aliases;
  bool is_cautious, takes_risks; /* see pq_query.cautious_plan */
  uint8_t *url_modes;            /* for each of the table's columns, that of its PQ_OP_READ_URL */
} pq_compiler;

/* Allocate zeroed memory that is freed when compilation ends; or, below, with the query. */
static inline void *pq_compiler_borrow(pq_compiler *self, size_t count, size_t item_size) {
  return pq_graph_allocate(&self->graph, &self->graph.scratch, count, item_size);
}

static inline void *pq_compiler_keep(pq_compiler *self, size_t count, size_t item_size) {
  return pq_graph_allocate(&self->graph, &self->query->arena, count, item_size);
}

static inline pq_draft *pq_compiler_last_draft(pq_compiler *self) {
  return &self->drafts[self->query->stage_count - 1];
}

static inline pq_literal pq_literal_of_cell(const pq_cell *cell) {
  pq_literal literal = {.type = (pq_value_type)cell->type, .size = cell->size};
  if (cell->type == PQ_CELL_INTEGER) literal.integer = cell->integer;
  if (cell->type == PQ_CELL_REAL) literal.real = cell->real;
  if (pq_cell_has_bytes(*cell)) literal.bytes = cell->bytes;
  return literal;
}

/* ---- vertex_list.c */

/* The first place of a vertex in a list, or the list's length if it is not there. */
uint32_t pq_vertex_list_find(const pq_vertex_list *list, uint32_t vertex);

static inline bool pq_vertex_list_has(const pq_vertex_list *list, uint32_t vertex) {
  return pq_vertex_list_find(list, vertex) < list->count;
}

void pq_vertex_list_append(pq_compiler *self, pq_vertex_list *list, uint32_t vertex);

/* The place of a vertex in a list, to which it is appended if it is new. */
uint32_t pq_vertex_list_place(pq_compiler *self, pq_vertex_list *list, uint32_t vertex);

/* ---- names.c */

/* A token with its quoting undone, which lasts as long as the query; "" after a failure. */
const char *pq_compiler_unquote(pq_compiler *self, pq_token token);

/* Expand `*`, and name the result columns. */
void pq_list_results(pq_compiler *self);

pq_operand pq_lower_column(pq_compiler *self, uint32_t number, const char *at);
pq_operand pq_lower_name(pq_compiler *self, const pq_syntax_node *name);

/* A term of GROUP BY or ORDER BY, which may be the number of a result column. */
pq_operand pq_lower_term(pq_compiler *self, pq_expression term);

/* The result column that a term of ORDER BY names, or NULL. There a bare name is an alias first. */
const pq_result_column *pq_find_named_result(pq_compiler *self, pq_expression term);

/* Refuse an operand that SQLite would take from an arbitrary row of a group. */
void pq_refuse_ungrouped(pq_compiler *self, const pq_operand *operand);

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

/* ---- where.c and having.c */

/* Also sets the query's conditions. */
pq_conjuncts pq_split_where(pq_compiler *self, uint32_t where);

/* Gives the parts of HAVING that groups must be tested for, and adds the others to *where. */
pq_conjuncts pq_split_having(pq_compiler *self, uint32_t having, uint32_t *where);

/* ---- aggregates.c */

/* Group the rows of the last stage by these keys, which may repeat, and add the stages up to the
 * one that reads the groups. That one can read the keys, and with `has_aggregates` every aggregate
 * in the graph. */
void pq_add_grouping(pq_compiler *self, const pq_operand *keys, uint32_t key_count,
                     bool has_aggregates);

/* ---- order.c */

/* Sets the query's limit and offset. Call it before any vertex is marked as a key. */
void pq_lower_limit(pq_compiler *self);

/* Gives an operand for each term of ORDER BY. */
pq_operand *pq_lower_order(pq_compiler *self, bool is_aggregate);

/* Sets the query's terms, and adds the outputs that they need to the last stage. No two rows of
 * that stage are equal in all of `keys`. */
void pq_add_sort(pq_compiler *self, const pq_operand *order, const pq_operand *keys,
                 uint32_t key_count);

/* ---- sums.c and times.c. Both rewrite only where the plan need not be cautious. */

/* What computes a call of sum() from aggregates that other calls share; or 0. */
uint32_t pq_share_sum(pq_compiler *self, const pq_syntax_node *call, uint32_t summand);

/* Rewrite the drafts to work on times as integers. This also sets the query's late texts. */
void pq_key_times(pq_compiler *self);

/* ---- plans.c */

/* Fills in the drafts and the query. It may be called twice, each time on a fresh compiler. */
typedef void pq_drafter(pq_compiler *self, const void *context);

/* The compiler has only its report, host, syntax and query. Free the plans also after a failure. */
void pq_make_plans(pq_compiler *self, pq_drafter *draft, const void *context);
void pq_free_plans(pq_query *query);

/* ---- emit.c */

/* Write the program of a stage from its draft. For stage 0 this also sets the query's inputs. */
void pq_emit_stage(pq_compiler *self, uint32_t stage);

#endif
