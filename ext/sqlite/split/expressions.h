/* Questions about the syntax of a SELECT that need no tables. */
#ifndef PQ_SQLITE_SPLIT_EXPRESSIONS_H
#define PQ_SQLITE_SPLIT_EXPRESSIONS_H

#include "sql/syntax.h"

static inline const pq_syntax_node *pq_expression_top(pq_expression self) {
  return &self.nodes[self.count - 1];
}

/* The expression that ends with this node. */
pq_expression pq_expression_ending(const pq_syntax_node *last);

pq_expression pq_expression_without_collate(pq_expression self);

/* Whether it is one name, with no table. */
bool pq_expression_is_name(pq_expression self);

/* Whether it has only numbers, signs and COLLATE, so that after BY it may be a column's number. */
bool pq_expression_is_number(pq_expression self);

/* Whether they have the same tokens, apart from the letter case of words. */
bool pq_extents_match(pq_extent a, pq_extent b);

/* The first item that has this alias, or NULL. */
const pq_select_item *pq_find_alias(const pq_select_core *core, pq_token name);

/* The item that a term of digits gives the number of. NULL if it is no such term, or a `*` is in
 * the way. */
const pq_select_item *pq_find_numbered(const pq_select_core *core, pq_expression term);

/* Whether a table of the FROM clause is known by this name. */
bool pq_from_has_table(const pq_from_list *from, pq_token name);

#endif
