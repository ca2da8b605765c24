/* A join's build rows as one chunk, and their index: on the host, or on the device. */
#ifndef PQ_EXEC_JOIN_JOIN_TABLE_H
#define PQ_EXEC_JOIN_JOIN_TABLE_H

#include "exec/materialized.h"
#include "exec/plan_run.h"

enum { PQ_INDEX_ARRAYS = 5 };

/* The caller sets the fields down to `prefers_gpu`, and the rest start as zeros. */
typedef struct pq_join_table {
  pq_plan_run *run;
  const pq_join *join;
  bool is_partition; /* of a larger one, so that both sides have been read already */
  bool prefers_gpu;  /* also for rows that are on the host */

  pq_chunk *rows;           /* NULL if there are none */
  pq_integer_range *ranges; /* of the integers of each key, where they are of use */
  bool *matches_null;
  pq_join_index index;
  uint32_t *spare; /* for listing its groups on the host */

  pq_collection *on_host;
  pq_buffer on_gpu[PQ_INDEX_ARRAYS];
  uint32_t buffer_count;
} pq_join_table;

/* Whether the host's budget, or what is left of the device's, has room for a table of these rows.
 */
bool pq_join_table_fits_host(const pq_context *context, uint64_t row_count, uint64_t size);
bool pq_join_table_fits_gpu(const pq_context *context, uint64_t row_count, uint64_t size);

/* Make a table of all the rows, which it takes: on the device if it fits, and some are there or it
 * prefers that. It has no index yet. Close it also after a failure; closing accepts all zeros, and
 * leaves them. */
pq_status pq_join_table_open(pq_join_table *self, pq_materialized *rows, pq_error *error);
void pq_join_table_close(pq_join_table *self);

pq_status pq_join_table_publish_filters(pq_join_table *self, pq_error *error);

/* Index a table that has rows. With `moves_to_gpu` it first moves there, if it fits. */
pq_status pq_join_table_index(pq_join_table *self, bool moves_to_gpu, pq_error *error);

static inline bool pq_join_has_condition(const pq_join *join) {
  return join->condition.step_count > 0;
}

/* Whether a probe row, or a build row, that has no match is in the result. */
static inline bool pq_join_keeps_probe_rows(const pq_join *join) {
  return join->kind == PQ_JOIN_LEFT || join->kind == PQ_JOIN_FULL || join->kind == PQ_JOIN_FIRST;
}

static inline bool pq_join_keeps_build_rows(const pq_join *join) {
  return join->kind == PQ_JOIN_RIGHT || join->kind == PQ_JOIN_FULL || join->kind == PQ_JOIN_MARK;
}

#endif
