/* One execution of a query: from its source through its stages to the rows of its result. */
#ifndef PQ_EXEC_EXECUTION_H
#define PQ_EXEC_EXECUTION_H

#include "cpu/exec/run_reader.h"
#include "exec/operator.h"
#include "exec/plan_run.h"

/* A plan's `open_query`. A query that groups or sorts does all of that when it is first asked for
 * rows. */
pq_status pq_execution_open(pq_plan_run *run, const pq_query *query, pq_demand demand,
                            pq_span_producer *rows, pq_producer **out, pq_error *error);

/* In place of `next`: the next rows on the host, which last until the next call; none at the end.
 * Sorted rows are not copied. */
pq_status pq_execution_next_window(pq_producer *base, pq_window *out, pq_error *error);

/* In place of either, for a query that groups and whose limit is not 0: run only its first stage.
 * (*operators)[i] then has what that stage made for stage i, and is yet to be finished. */
pq_status pq_execution_feed_groups(pq_producer *base, pq_operator **operators, pq_error *error);

#endif
