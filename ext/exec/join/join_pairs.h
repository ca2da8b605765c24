/* The pairs of a join's two children. It reads the build child whole, publishes its key filters,
 * and only then starts the probe child.
 *
 * A build side that is too large is divided by the hashes of its keys, and so is the probe side.
 * Both may spill. Their partitions are then joined a few at a time. */
#ifndef PQ_EXEC_JOIN_JOIN_PAIRS_H
#define PQ_EXEC_JOIN_JOIN_PAIRS_H

#include "exec/plan_run.h"

/* The field that gives a column of a pair, or PQ_COLUMN_ROWID. */
pq_span_field pq_join_field(const pq_query *query, uint32_t column);

typedef struct pq_join_request {
  const pq_query *query;
  const pq_span_field *fields; /* for the spans; they must outlive the pairs */
  bool wants_all;

  /* If it is partitioned, each side gets one more column: its row's number, negated. */
  bool numbers_rows;
} pq_join_request;

/* This reads the build side. If *is_partitioned, the pairs are not in their order. Close *out also
 * after a failure. */
pq_status pq_join_pairs_open(pq_plan_run *run, const pq_join_request *request, bool *is_partitioned,
                             pq_span_producer **out, pq_error *error);

#endif
