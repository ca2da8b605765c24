/* A result is the eponymous virtual table that a rewritten statement reads:
 *
 *   SELECT c0 AS "mode", c1 AS "count(*)" FROM "parquet_gpu:result 1"('SELECT mode, count(*) ...')
 *
 * The statement holds the SELECT, and its cursor holds the plan, so a result has little more than a
 * list of columns. SQLite does not tell when a statement is finalized. A result is vacant once no
 * statement's text names it, and then serves another that has the same columns. */
#ifndef PQ_SQLITE_PREPARE_RESULTS_H
#define PQ_SQLITE_PREPARE_RESULTS_H

#include "sqlite/prepare/columns.h"
#include "sqlite/prepare/recent.h"

#define PQ_RESULT_PREFIX PQ_SLOT_PREFIX "result "

typedef struct pq_result_table {
  struct pq_result_table *next; /* the most recently taken is first */
  pq_connection *connection;
  unsigned number;
  uint64_t key; /* for pq_recent. It changes with the SELECT and with the columns */
  pq_destination destination;
  char *select;              /* of the statements that name it */
  char *declaration, *items; /* see pq_result_columns */
  uint32_t column_count;
  char *outline; /* for EXPLAIN QUERY PLAN; or NULL */
  bool is_named; /* when the statements were last searched */
} pq_result_table;

/* Give a result for the SELECT, which has these columns unless they are only a guess. The methods
 * get it as their client data. */
pq_status pq_results_take(pq_connection *connection, const sqlite3_module *methods,
                          const char *select, pq_destination destination,
                          const pq_result_columns *columns, bool is_guess, pq_result_table **out,
                          pq_error *error);

/* Give it other columns, for statements that are prepared from now on. */
pq_status pq_result_table_redeclare(pq_result_table *self, const sqlite3_module *methods,
                                    const pq_result_columns *columns, pq_error *error);

/* Drop vacant results and slots if there are many. No statement of the caller's may be running,
 * apart from `own_statements`. */
void pq_results_trim(pq_connection *connection, unsigned own_statements);

pq_recent *pq_results_recent(pq_connection *connection); /* once a result has been taken */

#endif
