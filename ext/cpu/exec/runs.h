/* Sorting on the host, in two phases. While rows come, each thread sorts as many as it can hold,
 * and writes them to the collection as a run. With a limit, a run keeps only so many rows, and the
 * last row of the best run turns away all later rows that come after it. At the end the runs are
 * read together (run_reader.h). */
#ifndef PQ_CPU_EXEC_RUNS_H
#define PQ_CPU_EXEC_RUNS_H

#include "column/collection.h"
#include "cpu/exec/sink.h"

typedef struct pq_runs {
  pq_cpu_sink sink;
  const pq_ordering *ordering;
  uint32_t column_count;
  size_t text_capacity;
  pq_collection *sorted;
  const pq_chunk *best; /* the full run whose last row comes first; or NULL. Atomic */
} pq_runs;

/* Close it also after a failure. */
pq_status pq_runs_open(pq_runs *self, pq_context *context, const pq_ordering *ordering,
                       uint32_t column_count, pq_error *error);
void pq_runs_close(pq_runs *self);

#endif
