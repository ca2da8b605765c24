/* Finds where a text of SQL compares a table's column directly with a literal:
 *
 *   c = 1    1 < c    c IS NOT 1    c NOT IN (1, 2)    c BETWEEN 1 AND 2    CASE c WHEN 1
 *
 * The name is that column if its qualifier, or else the FROM clause of its own SELECT, names the
 * table, or a subquery or common table that passes the column on under that name. */
#ifndef PQ_SQLITE_WORKAROUNDS_COMPARED_TEXT_H
#define PQ_SQLITE_WORKAROUNDS_COMPARED_TEXT_H

#include "scan/filter/comparison.h"
#include "sql/token.h"

typedef struct pq_compared_column {
  const char *name;
  void *context;
  /* Whether a token of a FROM clause stands for a table that has the column. `schema` is
   * PQ_TOKEN_END if it has none. */
  bool (*is_table)(void *context, pq_token schema, pq_token token);
  /* Is called for each comparison. A failure ends the search. */
  pq_status (*check)(void *context, const pq_comparison *comparison, pq_error *error);
} pq_compared_column;

/* *gives_column says whether the text, taken as a view, passes the column on. */
pq_status pq_compared_find(const pq_compared_column *column, const char *sql, bool *gives_column,
                           pq_error *error);

#endif
