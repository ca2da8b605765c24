/* One execution of a query's stages, from the scan to the rows of the result. */
#ifndef PQ_EXEC_EXECUTION_H
#define PQ_EXEC_EXECUTION_H

#include "cpu/run_reader.h"
#include "plan/query.h"
#include "scan/request.h"

typedef struct pq_execution pq_execution;

/* The request says what does not depend on the query: the snapshot, the settings, the length limit,
 * the watch and `avoids_gpu`. Close *out also after a failure. */
pq_status pq_execution_open(const pq_query *query, const pq_scan_request *request,
                            pq_fallback *fallback, pq_execution **out, pq_error *error);
void pq_execution_close(pq_execution *self); /* accepts NULL */

/* The next rows of the result, which last until the next call; none at the end. A query that groups
 * or sorts does all of that in the first call. */
pq_status pq_execution_next(pq_execution *self, pq_window *out, pq_error *error);

/* Whether its operators may have held rows on the GPU, which are lost if that fails. */
bool pq_execution_relies_on_gpu(pq_execution *self);

void pq_execution_stats(pq_execution *self, pq_stats *out);

#endif
