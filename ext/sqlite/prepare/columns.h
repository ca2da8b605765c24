/* The columns of the table that takes the place of a statement's SELECT. */
#ifndef PQ_SQLITE_PREPARE_COLUMNS_H
#define PQ_SQLITE_PREPARE_COLUMNS_H

#include "sqlite/prepare/selection.h"

/* The texts are in the selection's arena. */
typedef struct pq_result_columns {
  uint32_t count;
  const char *declaration; /* as between the parentheses of CREATE TABLE */
  const char *items;       /* that give them the SELECT's names: "*" if they have those already */
} pq_result_columns;

/* `may_use_star` allows "*", with which SQLite can find other columns when it prepares the
 * statement again. `must_use_star` gives it even where names then have to be told apart by numbers.
 */
typedef struct pq_columns_request {
  pq_destination destination;
  bool may_use_star, must_use_star;
} pq_columns_request;

pq_status pq_result_columns_find(pq_selection *selection, const pq_rewrite *rewrite,
                                 pq_columns_request request, pq_result_columns *out,
                                 pq_error *error);

/* Give the rewrite's headings the names that they have with the parameters as they were written. */
pq_status pq_result_columns_name(pq_selection *selection, pq_rewrite *rewrite, pq_error *error);

/* So many that have no types, and names that do not matter. */
pq_status pq_result_columns_invent(pq_selection *selection, uint32_t count, pq_result_columns *out,
                                   pq_error *error);

#endif
