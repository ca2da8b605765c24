/* What the parts of the binder share:
 *
 *   bind.c                      the statement, and its result columns
 *   compound.c                  WITH, VALUES, UNION and its like
 *   select.c, terms.c           the clauses of a simple SELECT
 *   from.c, tables.c            joins; and the tables, views and CTEs that they name
 *   names.c                     what a name refers to
 *   lower.c, compare.c, calls.c expressions, to vertices
 *   json_calls.c, json_each.c   JSON functions of nested columns, to derived columns and unnests
 *   bare_columns.c              columns outside GROUP BY, to aggregates
 *   subqueries.c                a subquery in an expression, to a join
 *   decorrelate.c               a correlated subquery, to one that runs once
 *   late_joins.c                those joins, where they come after GROUP BY */
#ifndef PQ_PLAN_BIND_BINDER_H
#define PQ_PLAN_BIND_BINDER_H

#include "expr/tags.h"
#include "plan/query.h"
#include "plan/rel.h"
#include "sql/affinity.h"
#include "sql/syntax.h"

/* One that the engine lacks, or that depends on SQLite's version or plan. */
#define PQ_COLLATION_UNKNOWN PQ_COLLATION_COUNT

/* A lowered expression. */
typedef struct pq_operand {
  uint32_t vertex;
  pq_sql_affinity affinity;
  pq_collation collation;
  pq_collation_rank rank;
  bool has_unsure_affinity; /* it depends on SQLite's version or plan */
  bool is_truth_word;       /* TRUE or FALSE, which change the meaning of IS */
  bool has_aggregate;
  bool is_cast;                  /* it is a CAST, though that may have left the vertex as it was */
  const char *declared;          /* the type of the table's column that it is; else NULL */
  const pq_table_column *column; /* it is that Parquet column, or +column */
  const pq_table_column *extreme_of; /* it is the min() or max() of that column */
  const pq_token *number;            /* it is that literal, or its negative */

  /* A row value has only these. */
  const struct pq_operand *elements;
  uint32_t width;
} pq_operand;

/* A column of a table in FROM, or of the result of a SELECT. */
typedef struct pq_named_column {
  const char *name;
  pq_operand operand;        /* in FROM, its vertex is made when it is first used */
  uint32_t number;           /* in its relation */
  bool has_mixed_collations; /* the arms of a compound differ, and its operand has the first */
  bool is_hidden;
  bool is_alias; /* of a result: its name can be used in other clauses */

  /* USING makes one column of two. The left one then stands for both, if it is not qualified. */
  bool is_merged;
  const pq_operand *unqualified; /* NULL unless that has another value, after RIGHT or FULL JOIN */
} pq_named_column;

/* That of a result column, for the query around it. */
static inline pq_collation pq_collation_outside(const pq_named_column *column) {
  return column->has_mixed_collations ? PQ_COLLATION_UNKNOWN : column->operand.collation;
}

typedef struct pq_named_columns {
  pq_named_column *items;
  uint32_t count;
} pq_named_columns;

typedef struct pq_scope_table {
  const char *name; /* NULL for a subquery with no alias */
  pq_rel *rel;
  pq_named_columns columns;
  pq_vertex_list using_conditions; /* of the USING or NATURAL join that has it on its right */
  bool is_nested;                  /* in parentheses */
  bool may_be_missing;             /* an outer join may give NULLs in the place of its rows */

  /* json_each() has no `rel` if it has become a part of its argument's table. */
  bool is_json_each;
  uint32_t subject; /* that argument */
} pq_scope_table;

/* One row of each group. */
typedef struct pq_row_choice {
  pq_chosen_row chosen;
  uint32_t key; /* what is least or greatest in it */
} pq_row_choice;

/* The names that the expressions of one SELECT can use. */
typedef struct pq_scope {
  struct pq_scope *outer;
  pq_scope_table *tables;
  uint32_t table_count;
  pq_named_columns results; /* once they are all known */
  uint32_t first_rel;       /* those before it belong to other SELECTs */
  bool is_sealed;           /* the engine cannot let a name reach the outer scopes */
  bool merges_to_right;     /* it has a RIGHT or a FULL JOIN with a USING */
  bool has_aggregate, chooses_rows;
  bool has_unsure_row;     /* we cannot tell which row SQLite takes bare columns from */
  pq_row_choice bare_row;  /* otherwise it is this one */
  pq_vertex_list extremes; /* its different calls of min() and max() */
  pq_joins pending;        /* the joins that its subqueries have become, until they are placed */
} pq_scope;

/* A bound SELECT. */
typedef struct pq_bound_select {
  pq_subquery *subquery;
  pq_named_columns columns; /* only the subquery has their vertices */

  /* Its arms differ in affinity, and SQLite may convert their values if it is a table. */
  bool may_be_converted;
} pq_bound_select;

typedef struct pq_cte_state {
  bool is_being_bound;
  pq_bound_select shared; /* if all its mentions read one result */
} pq_cte_state;

/* The CTEs that are in sight. */
typedef struct pq_with {
  const struct pq_with *outer;
  const pq_select *select;
  pq_cte_state *states;
} pq_with;

typedef struct pq_binder {
  pq_scope *scope;
  const pq_with *with;
  void *view; /* the host's handle of the view whose text is being bound */
  uint32_t depth;
  uint32_t outer_names; /* counts those that were found in an outer scope */
  pq_syntax *texts;     /* of the statement and of its views */
  uint32_t text_count;
  bool has_derived; /* some table has a derived column */
} pq_binder;

static inline bool pq_has_token(pq_token token) { return token.kind != PQ_TOKEN_END; }

/* ---- bind.c */

/* Parse a text, which becomes the one that reports refer to. NULL after a failure. */
const pq_select *pq_bind_text(pq_planner *self, const char *sql);

/* ---- compound.c and select.c. After a failure the result must not be used. */

pq_bound_select pq_bind_select(pq_planner *self, const pq_select *select);

/* `whole` gives the ORDER BY, and is NULL for an arm of a compound. */
pq_bound_select pq_bind_core(pq_planner *self, const pq_select_core *core, const pq_select *whole);

/* ---- terms.c */

/* The result column that a term of ORDER BY or GROUP BY gives the number of, or that is its alias
 * if `sees_aliases`; or else NULL. *term loses any COLLATE, of which *collate becomes the last. */
const pq_named_column *pq_find_result(pq_planner *self, const pq_named_columns *results,
                                      pq_expression *term, bool sees_aliases,
                                      const pq_syntax_node **collate);

/* Each of these declines what it cannot be sure of. */
pq_key pq_grouping_key(pq_planner *self, const pq_operand *operand, const char *at);
pq_key pq_distinct_key(pq_planner *self, const pq_operand *operand, const char *at);
pq_key pq_order_key(pq_planner *self, const pq_operand *operand, const pq_order_item *item);
void pq_bind_limit(pq_planner *self, const pq_select *select, pq_clauses *clauses);

/* ---- from.c and tables.c */

/* Add the tables of a FROM clause to the scope; and then, once aliases are known, join them. */
void pq_bind_tables(pq_planner *self, const pq_from_list *from);
pq_joins pq_bind_joins(pq_planner *self, const pq_from_list *from);

/* A table, a view, a CTE or a subquery. */
pq_scope_table pq_bind_table(pq_planner *self, const pq_from_item *item);

/* The result of a SELECT as a table. */
pq_scope_table pq_table_of_select(pq_planner *self, const pq_bound_select *select);

/* ---- names.c */

/* A token with its quoting undone, which lasts as long as the query; "" after a failure. */
const char *pq_unquote(pq_planner *self, pq_token token);

pq_named_column *pq_add_column(pq_planner *self, pq_named_columns *columns, const char *name);
pq_named_column *pq_find_column(const pq_named_columns *columns, const char *name);

/* Rename columns as SQLite does for a subquery, so that no two are alike. */
void pq_make_names_unique(pq_planner *self, pq_named_columns *columns);

pq_operand pq_lower_column(pq_planner *self, const pq_scope_table *table, pq_named_column *column);
pq_operand pq_lower_name(pq_planner *self, const pq_syntax_node *name);

/* ---- compare.c */

/* PQ_COLLATION_UNKNOWN if the engine has none of this name. */
pq_collation pq_collation_named(pq_planner *self, const char *name);

/* Of the first of the operands that has the highest rank. It is BINARY where no text can meet it.
 */
pq_collation pq_collation_of(pq_planner *self, const pq_operand *operands, uint32_t count,
                             const char *at);

/* Whether the texts of a vertex that are equal under a collation are the same text. */
bool pq_has_one_spelling(const pq_planner *self, uint32_t vertex, pq_collation collation);

/* `a op b`, or with `is_mirrored`, `b op a` where `a` is still the one on the left in the text. */
uint32_t pq_lower_comparison(pq_planner *self, const char *at, pq_op op, const pq_operand *a,
                             const pq_operand *b, bool is_mirrored);

/* PQ_OP_EQUAL or PQ_OP_IS, of two values or of two row values. */
uint32_t pq_lower_equality(pq_planner *self, const char *at, pq_op op, const pq_operand *a,
                           const pq_operand *b);

/* `operands[0] IN (the others)`. */
uint32_t pq_lower_in_list(pq_planner *self, const char *at, const pq_operand *operands,
                          uint32_t count);

/* ---- lower.c, literals.c and calls.c */

pq_operand pq_lower(pq_planner *self, pq_expression expression);
pq_operand pq_lower_collate(pq_planner *self, pq_operand operand, const pq_syntax_node *collate);
uint32_t pq_lower_literal(pq_planner *self, const pq_syntax_node *literal);

/* A function, an aggregate, LIKE or GLOB. *out has what it inherits from its arguments. */
void pq_lower_call(pq_planner *self, const pq_syntax_node *node, const pq_operand *arguments,
                   pq_operand *out);

/* ---- json_calls.c and json_each.c */

bool pq_is_json_each(const pq_from_item *item);
pq_scope_table pq_bind_json_each(pq_planner *self, const pq_from_item *item);

/* Its arguments were bound before the tables after it. Decline it if those change their meaning. */
void pq_check_json_each(pq_planner *self, const pq_from_item *item, const pq_scope_table *table);

/* SQLite marks the arrays and objects that its functions give, so that json_array() and its like do
 * not quote them. Ours have no mark, so decline a part of a statement that may give one. */
void pq_check_json_results(pq_planner *self, const pq_bound_select *select);

/* ---- bare_columns.c */

uint32_t pq_value_in_row(pq_planner *self, pq_row_choice row, uint32_t value);

/* Say that the query has a min() or a max(). It is plain if it has neither FILTER nor DISTINCT. */
void pq_note_extreme(pq_planner *self, pq_row_choice row, bool is_plain);

/* Replace the bare columns in what comes after the grouping. */
void pq_bind_bare_columns(pq_planner *self, const pq_block *block, const pq_uses *grouped);

/* ---- subqueries.c, decorrelate.c and late_joins.c */

/* A scalar subquery, EXISTS, or `subject IN (SELECT ...)`. *out is as for a call. */
void pq_lower_subquery(pq_planner *self, const pq_syntax_node *node, const pq_operand *subject,
                       pq_operand *out);

/* A subquery that reads nothing outside itself, and how to join it. The vertices read the outer
 * query's slots, and those of `rel`. */
typedef struct pq_subquery_join {
  pq_rel *rel;
  pq_vertex_list on;
  pq_vertex_list values; /* its columns; none for EXISTS */
  bool has_one_row;      /* for every outer row. The values are then right where ON finds none */
} pq_subquery_join;

/* `outer` has the relations of the queries around it. */
pq_subquery_join pq_decorrelate(pq_planner *self, const pq_syntax_node *node, pq_subquery *subquery,
                                pq_rel_set outer);

/* Add the scope's pending joins to a block, and give it, or a block that reads its groups. */
pq_block *pq_place_pending(pq_planner *self, pq_block *block);

#endif
