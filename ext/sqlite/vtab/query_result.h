/* The rows of a query, for all the passes that one run of a statement makes over them.
 *
 * A first pass does not know whether another will follow, so it keeps the rows only while they fit
 * a share of host_memory, and then lets them stream by. If a second does follow, the query runs
 * once more, and what does not fit is kept in a temporary file. */
#ifndef PQ_SQLITE_VTAB_QUERY_RESULT_H
#define PQ_SQLITE_VTAB_QUERY_RESULT_H

#include "exec/answer.h"
#include "exec/feed.h"
#include "exec/lookup.h"
#include "sqlite/connection.h"

typedef struct pq_result pq_result;

/* NULL if memory is short. The query and the snapshot must outlive it. */
pq_result *pq_result_create(pq_connection *connection, const pq_query *query,
                            pq_snapshot *snapshot);
void pq_result_free(pq_result *self); /* accepts NULL */

/* Say that a second pass is likely, so that all rows are kept from the first. */
void pq_result_keep_all(pq_result *self);

/* Say that SQLite has seen a rowid, by which it may want to know the row in a later pass. */
void pq_result_note_rowid(pq_result *self);

/* Start a pass that has at least the rows which meet the tests. Either *lookup gives them, or it is
 * NULL and *feed gives every row. After a failure here or in either, only freeing is left. */
pq_status pq_result_start(pq_result *self, pq_tests tests, pq_lookup **lookup, pq_feed **feed,
                          pq_error *error);

/* rows_returned is left for the caller. */
void pq_result_stats(const pq_result *self, pq_stats *out);

#endif
