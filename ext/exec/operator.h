/* An aggregation or a sort: a sink that takes all of its input before it gives any rows.
 *
 * It has a side on the host and a side on the device, and each back end feeds its own. If the
 * device has any of the input at the end, the host's part joins it there, and the device finishes.
 * If the input outgrows gpu_memory, the device's part moves to the host, where it can spill.
 * The device still groups or sorts each later batch before that follows. */
#ifndef PQ_EXEC_OPERATOR_H
#define PQ_EXEC_OPERATOR_H

#include "cpu/exec/groups.h"
#include "cpu/exec/runs.h"
#include "exec/device.h"

typedef struct pq_operator {
  pq_query_device *device;
  const pq_grouping *shape; /* NULL for a sort */
  union {
    pq_groups groups;
    pq_runs runs;
  };
  pq_cpu_sink *sink; /* of that one; NULL once it is closed */

  pthread_mutex_t lock; /* for the device's side */
  pq_chunk *chunks;
  bool is_reducing; /* combining its chunks early has always made them fewer */
  bool is_evicted;
} pq_operator;

/* The statement has `count` aggregations. Close it also after a failure. */
pq_status pq_operator_open_groups(pq_operator *self, pq_query_device *device,
                                  const pq_grouping *shape, uint32_t count, pq_error *error);
pq_status pq_operator_open_sort(pq_operator *self, pq_query_device *device,
                                const pq_ordering *ordering, uint32_t column_count,
                                pq_error *error);
void pq_operator_close(pq_operator *self); /* accepts one that is all zeros, or closed */

/* Take over a chunk that is on the device, also if this fails. Several threads may call it. */
pq_status pq_operator_add(pq_operator *self, pq_chunk *chunk, pq_error *error);

/* When all the input has come. *out is the result, on the device, and the caller frees it. Or it is
 * NULL, and the result is to be read from `groups` or `runs`. */
pq_status pq_operator_finish(pq_operator *self, pq_chunk **out, pq_error *error);

#endif
