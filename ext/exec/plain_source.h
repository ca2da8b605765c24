/* The sources whose rows are plain chunks: VALUES, an ordinary table, and the results of queries.
 */
#ifndef PQ_EXEC_PLAIN_SOURCE_H
#define PQ_EXEC_PLAIN_SOURCE_H

#include "exec/plan_run.h"

/* Close *out also after a failure. */
pq_status pq_plain_source_open(pq_plan_run *run, const pq_query *query, bool wants_all,
                               pq_span_producer **out, pq_error *error);

#endif
