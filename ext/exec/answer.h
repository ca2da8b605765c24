/* One run of a query. One thread at a time may use it. */
#ifndef PQ_EXEC_ANSWER_H
#define PQ_EXEC_ANSWER_H

#include "base/watch.h"
#include "catalog/snapshot.h"
#include "column/chunk.h"
#include "exec/operator_stats.h"
#include "plan/query.h"
#include "scan/stats.h"

typedef struct pq_answer pq_answer;

/* Fails if the process has been forked since pq_fork_count() gave this. */
pq_status pq_answer_check_fork(unsigned fork_count, pq_error *error);

/* For a query that scans one table and reads no other. */
pq_table_access pq_access_to_one_table(pq_snapshot *snapshot);

/* The query and the fallback must outlive *out, and *tables is copied. `length_limit` is as for a
 * scan. Without `wants_host`, rows that are made on the device stay there until they are asked for.
 */
pq_status pq_answer_open(const pq_query *query, const pq_table_access *tables, bool wants_host,
                         const pq_settings *settings, uint64_t length_limit, pq_fallback *fallback,
                         const pq_watch *watch, pq_answer **out, pq_error *error);

/* The next rows, each of the query's column_count cells, which last until the next call. *count is
 * 0 at the end. After a failure only closing is left. */
pq_status pq_answer_next(pq_answer *self, const pq_cell **cells, size_t *count, pq_error *error);

/* In place of that: the next rows as a list of chunks, or NULL at the end. The first columns are
 * the query's, and those of its late texts are still INTEGERs. Without `on_host`, some chunks may
 * be on the device. The caller frees the list before it closes *self. A partial step is run only
 * this way. */
pq_status pq_answer_next_chunks(pq_answer *self, bool on_host, pq_chunk **out, pq_error *error);

/* By the numbers of the queries in the plan that ran. They last until the next call on *self. */
const pq_operator_stats *pq_answer_operators(pq_answer *self, uint32_t *count);

void pq_answer_stats(pq_answer *self, pq_stats *out); /* rows_returned is left for the caller */
void pq_answer_close(pq_answer *self);                /* accepts NULL */

#endif
