/* The rows of a query, for all the passes that one run of a statement makes over them.
 *
 * A first pass does not know whether another will follow, so it keeps the rows only while they fit
 * a share of host_memory, and then lets them stream by. If a second does follow, the query runs
 * once more, and what does not fit is kept in a temporary file. */
#ifndef PQ_SQLITE_VTAB_QUERY_RESULT_H
#define PQ_SQLITE_VTAB_QUERY_RESULT_H

#include "exec/answer.h"
#include "sqlite/vtab/reading.h"
#include "sqlite/workarounds/suspect_terms.h"

/* Rows that lie side by side. */
typedef struct pq_result_run {
  const pq_cell *cells;
  size_t count;
  uint64_t first; /* the number of the first, from 0 */
} pq_result_run;

typedef struct pq_result {
  pq_connection *connection;
  const pq_query *query;
  pq_watch watch;
  pq_reading *reading;
  pq_run_keywords keywords;
  pq_answer *answer; /* NULL before it has started, and once all the rows have come */
  bool is_complete;
  bool keeps_all;   /* set it when a second pass is likely */
  bool has_dropped; /* the runs are gone */
  bool is_numbered; /* SQLite has seen rowids, which a second run of the query would change */
  uint64_t row_count;
  pq_result_run *runs;
  size_t run_count, run_capacity;
  pq_stats stats; /* of the last answer that was closed, and the counts of passes */
  unsigned affinity_failures;

  struct pq_result_block *blocks; /* newest first */
  size_t block_used;              /* of that one */
  uint64_t in_memory, in_file;    /* their bytes */
  int descriptor;                 /* of the file; -1 until it is needed */
  unsigned fork_count;            /* when that was opened */
} pq_result;

pq_result *pq_result_create(pq_connection *connection, const pq_query *query); /* or NULL */
void pq_result_free(pq_result *self);                                          /* accepts NULL */

/* Each pass starts with this. After any failure here or below, only freeing is left. */
pq_status pq_result_rewind(pq_result *self, pq_error *error);

/* Run `index` of the pass, which asks for them in order. It is empty at the end. Unless it is kept,
 * it lasts until the next call. */
pq_status pq_result_read(pq_result *self, size_t index, pq_result_run *out, pq_error *error);

/* Memory that lasts as long as the kept rows, aligned as a cell is. Only with `keeps_all`. */
pq_status pq_result_take(pq_result *self, size_t size, void **out, pq_error *error);

/* rows_returned is left for the caller. */
void pq_result_stats(const pq_result *self, pq_stats *out);

#endif
