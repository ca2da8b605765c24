/* Running a guarded stage over spans. Its readers go through the pairs' row numbers, so a column is
 * gathered only when a step reads it, and only for the rows that are left. */
#ifndef PQ_EXEC_SPAN_RUNNER_H
#define PQ_EXEC_SPAN_RUNNER_H

#include "exec/stage.h"

/* The caller sets the first two fields, and the rest start as zeros. */
typedef struct pq_span_runner {
  pq_stage_run *stage;
  bool wants_all; /* else it starts with few rows at a time */

  pq_pair_spans spans;   /* those that are left */
  uint32_t skipped;      /* of the first's pairs */
  uint64_t position;     /* of the next pair */
  uint64_t most_rows[2]; /* at a time, on the host and on the device; 0 at first */
} pq_span_runner;

/* Run the stage over the next of the spans' pairs. *out is as for pq_stage_reduce(), but is charged
 * to the statement. */
pq_status pq_span_runner_step(pq_span_runner *self, pq_chunk **out, pq_error *error);

/* The stage's product, over all the spans of a producer, which this takes over, also if it fails. A
 * stage that has targets takes all the rows in the first call. *on_gpu is set once some were there.
 */
pq_status pq_span_source_open(pq_stage_run *stage, pq_span_producer *rows, bool wants_all,
                              bool *on_gpu, pq_producer **out, pq_error *error);

#endif
