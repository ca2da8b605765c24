/* One run of a query's source, by the engine or by SQLite, as rows of cells. */
#ifndef PQ_SQLITE_QUERY_QUERY_RUN_H
#define PQ_SQLITE_QUERY_QUERY_RUN_H

#include "expr/cell.h"
#include "sqlite/query/rewrite.h"

typedef struct pq_query_run pq_query_run;

/* The source must outlive *out. */
pq_status pq_query_run_open(pq_connection *connection, pq_vtab_source *source, pq_query_run **out,
                            pq_error *error);

/* Likewise for a text that has just been compiled. It takes over *rewrite, whose scope must outlive
 * *out. */
pq_status pq_query_run_adopt(pq_connection *connection, pq_rewrite *rewrite, pq_query_run **out,
                             pq_error *error);

void pq_query_run_close(pq_query_run *self); /* accepts NULL */

/* Start from the first row, over the same files as any earlier time. */
pq_status pq_query_run_start(pq_query_run *self, pq_error *error);

/* As pq_answer_next(), with the source's columns. */
pq_status pq_query_run_next(pq_query_run *self, const pq_cell **cells, size_t *count,
                            pq_error *error);

/* In place of that, if the engine takes the whole text: as pq_answer_next_chunks(), but the caller
 * frees *out also after a failure. */
struct pq_chunk;
pq_status pq_query_run_next_chunks(pq_query_run *self, bool on_host, struct pq_chunk **out,
                                   pq_error *error);

/* Before it starts: say that its rows are wanted on the device. */
void pq_query_run_stay_on_gpu(pq_query_run *self);

/* Whether it prepares statements on the connection as it goes. */
bool pq_query_run_uses_sqlite(const pq_query_run *self);

/* Add what it has done since it was last started. */
void pq_query_run_add_stats(pq_query_run *self, pq_run_stats *out);

#endif
