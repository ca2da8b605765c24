/* A decoded batch as a program's stretches and readers. */
#ifndef PQ_EXEC_SCANNING_READERS_H
#define PQ_EXEC_SCANNING_READERS_H

#include "exec/scanning/unnest.h"
#include "job/reduction.h"
#include "plan/query.h"

/* Set the reduction's stretches, readers and `read`, for the unnester's batch and in its memory. It
 * may have no rows. `places` has the place of each of the query's inputs in the batch's projection.
 * *needs_fallback says that a column has a type that only the host can read. */
pq_status pq_readers_make(const pq_query *query, const uint32_t *places, pq_unnester *unnester,
                          pq_reduction *out, bool *needs_fallback, pq_error *error);

/* Its bytes are copied to the arena, with their padding. */
pq_status pq_cell_of_value(const pq_value *value, pq_arena *arena, pq_cell *out, pq_error *error);

#endif
