/* Chunks on the host, in Arrow's layout. */
#ifndef PQ_CPU_EXEC_RECORD_H
#define PQ_CPU_EXEC_RECORD_H

#include "column/context.h"
#include "job/record.h"

/* Fill a record from the first columns of a list. The context pays for its buffer, which the caller
 * gives back also after a failure. */
pq_status pq_cpu_make_record(pq_context *context, const pq_chunk *chunks, pq_record *record,
                             pq_error *error);

#endif
