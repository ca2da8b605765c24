/* Joining chunks end to end on the host. */
#ifndef PQ_CPU_EXEC_CONCATENATE_H
#define PQ_CPU_EXEC_CONCATENATE_H

#include "column/collection.h"

/* One chunk with the rows of a list, which has at least one. The collection holds its block, and
 * the caller frees it, also after a failure. */
pq_status pq_cpu_concatenate(const pq_chunk *chunks, pq_collection *memory, pq_chunk **out,
                             pq_error *error);

#endif
