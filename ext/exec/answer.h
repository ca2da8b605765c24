/* One run of a query. One thread at a time may use it. */
#ifndef PQ_EXEC_ANSWER_H
#define PQ_EXEC_ANSWER_H

#include "base/watch.h"
#include "catalog/snapshot.h"
#include "plan/query.h"
#include "scan/stats.h"

typedef struct pq_answer pq_answer;

/* The query and the fallback must outlive *out. `snapshot` and `length_limit` are as for a scan. */
pq_status pq_answer_open(const pq_query *query, pq_snapshot *snapshot, const pq_settings *settings,
                         uint64_t length_limit, pq_fallback *fallback, const pq_watch *watch,
                         pq_answer **out, pq_error *error);

/* The next rows, each of the query's column_count cells, which last until the next call. *count is
 * 0 at the end. After a failure only closing is left. */
pq_status pq_answer_next(pq_answer *self, const pq_cell **cells, size_t *count, pq_error *error);

void pq_answer_stats(pq_answer *self, pq_stats *out); /* rows_returned is left for the caller */
void pq_answer_close(pq_answer *self);                /* accepts NULL */

#endif
