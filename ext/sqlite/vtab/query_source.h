/* An input of parquet_gpu_query: its text, compiled for one connection. */
#ifndef PQ_SQLITE_VTAB_QUERY_SOURCE_H
#define PQ_SQLITE_VTAB_QUERY_SOURCE_H

#include "sqlite/vtab/vtab.h"

/* Fill in an input that has its text and options. If input->query is then set, also after a
 * failure, the caller closes it. */
pq_status pq_query_source_open(pq_connection *connection, pq_vtab_source *input, pq_error *error);
void pq_query_source_close(pq_vtab_source *input);

/* In xBestIndex: fails if a function that the query uses has been replaced since it was compiled.
 */
pq_status pq_query_source_check(pq_connection *connection, const pq_vtab_source *input,
                                pq_error *error);

#endif
