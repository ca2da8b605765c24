/* Facts that SQLite has no call for, learnt from statements that are prepared and never run: what
 * the authorizer blanks, and the collations of a result. Some of those read an empty table of ours,
 * parquet_gpu_probe, and see what SQLite tells its xBestIndex. */
#ifndef PQ_SQLITE_QUERY_PROBE_H
#define PQ_SQLITE_QUERY_PROBE_H

#include "plan/host.h"
#include "sqlite/connection.h"

/* In the next two, `view` is NULL or the name of the view that the authorizer is to be told of.
 * Both give PQ_DECLINED if the authorizer denies or blanks the thing. */

/* `table` is quoted as for FROM. The columns need only their names and declared types. */
pq_status pq_probe_columns(pq_connection *connection, const char *table, const char *view,
                           const pq_ordinary_column *columns, uint32_t count, pq_error *error);

pq_status pq_probe_function(pq_connection *connection, const char *name, int argument_count,
                            const char *view, pq_error *error);

/* The collation that each result column of `select` would have in a view, as a name in the arena.
 * out[i] is left alone for BINARY. */
pq_status pq_probe_collations(pq_connection *connection, const char *select, uint32_t count,
                              pq_arena *arena, const char **out, pq_error *error);

#endif
