/* The pairs of one table with some probe rows, as spans. Each lot of probe rows finds its groups in
 * the index, and its pairs are then listed a window at a time, so that any number of them streams.
 */
#ifndef PQ_EXEC_JOIN_HASH_JOIN_H
#define PQ_EXEC_JOIN_HASH_JOIN_H

#include "exec/chunk_spans.h"
#include "exec/join/join_table.h"
#include "exec/span_runner.h"

enum { PQ_JOIN_ARRAYS = 6 };

typedef enum pq_join_phase {
  PQ_JOIN_STARTING,
  PQ_JOIN_PROBING,
  PQ_JOIN_FINISHING, /* it gives build rows */
} pq_join_phase;

/* The caller opens `table` and sets the fields down to `condition_fields`. The rest start as zeros.
 */
typedef struct pq_hash_join {
  pq_join_table table;
  pq_lots probe;
  pq_stage_run *condition; /* guarded; NULL if the join has none */
  const pq_span_field *condition_fields;

  pq_join_phase phase;
  const pq_join_methods *methods;
  pq_probe_lot lot;
  size_t piece_capacity, run_capacity;
  uint32_t piece; /* the next pair of the lot: its piece, and its number in that */
  uint64_t pair;
  uint64_t judged_count, next_thinning; /* of the lot's pairs: so far, and when that is next due */
  pq_pair_window window;
  pq_span_runner judge;    /* of the condition */
  uint32_t finished_count; /* of build rows */
  pq_span_list spans;
  pq_buffer arrays[PQ_JOIN_ARRAYS];
} pq_hash_join;

/* Accepts all zeros, and leaves them. */
void pq_hash_join_close(pq_hash_join *self);

/* As for a pq_span_producer, but `fields` is left as it is. */
pq_status pq_hash_join_next(pq_hash_join *self, pq_pair_spans *out, pq_error *error);

#endif
