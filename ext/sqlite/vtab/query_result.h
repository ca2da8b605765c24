/* The rows of a query, for all the passes that one run of a statement makes over them.
 *
 * A first pass does not know whether another will follow, so it keeps the rows only while they fit
 * a share of host_memory, and then lets them stream by. If a second does follow, the query runs
 * once more, and what does not fit is kept in a temporary file. */
#ifndef PQ_SQLITE_VTAB_QUERY_RESULT_H
#define PQ_SQLITE_VTAB_QUERY_RESULT_H

#include "exec/feed.h"
#include "exec/lookup/lookup.h"
#include "sqlite/vtab/source.h"

typedef struct pq_result pq_result;

/* The source must outlive *out. */
pq_status pq_result_open(pq_connection *connection, pq_vtab_source *source, pq_result **out,
                         pq_error *error);
void pq_result_free(pq_result *self); /* accepts NULL */

/* Say that a second pass is likely, so that all rows are kept from the first. */
void pq_result_keep_all(pq_result *self);

/* Say that SQLite has seen a rowid, by which it may want to know the row in a later pass. */
void pq_result_note_rowid(pq_result *self);

/* Start a pass that has at least the rows which meet the tests. Either *lookup gives them, or it is
 * NULL and *feed gives every row. After a failure here or in either, only freeing is left. */
pq_status pq_result_start(pq_result *self, pq_tests tests, pq_lookup **lookup, pq_feed **feed,
                          pq_error *error);

/* As pq_query_run_uses_sqlite(). */
bool pq_result_uses_sqlite(const pq_result *self);

/* Add what it has done. rows_returned is left for the caller. */
void pq_result_add_stats(const pq_result *self, pq_run_stats *out);

#endif
