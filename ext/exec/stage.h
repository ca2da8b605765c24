/* Running one stage of a query over some rows, on the back end that has them. Several threads may
 * run one stage at once. */
#ifndef PQ_EXEC_STAGE_H
#define PQ_EXEC_STAGE_H

#include "exec/operator.h"
#include "plan/query.h"

typedef struct pq_stage_run {
  const pq_stage *stage;
  pq_query_device *device;
  pq_reduction reduction; /* without any rows */
  pq_program inputs;
  pq_operator **targets; /* for each sink; NULL for rows that keep their order */
  pq_cpu_sink **sinks;   /* the host's sides of those */
  uint64_t room_per_row; /* see pq_gpu_product; atomic */
  pq_arena arena;
} pq_stage_run;

/* operators[i] takes the rows for stage i, and `sort` those of the last stage, unless it is NULL.
 * Close it also after a failure. */
pq_status pq_stage_open(pq_stage_run *self, const pq_stage *stage, pq_operator *operators,
                        pq_operator *sort, pq_query_device *device, pq_fallback *fallback,
                        pq_error *error);
void pq_stage_close(pq_stage_run *self);

/* Run a reduction on the GPU. Nothing has reached any sink until the product is delivered. Free the
 * product also after a failure. */
pq_status pq_stage_reduce_on_gpu(pq_stage_run *self, pq_job *job, const pq_reduction *reduction,
                                 pq_gpu_product *out, pq_error *error);
void pq_stage_free_product(const pq_stage_run *self, pq_gpu_product *product);

/* Give the product's chunks to the targets, if there are any, and run its deferred rows on the host
 * into these sinks. */
pq_status pq_stage_deliver(pq_stage_run *self, pq_job *job, pq_gpu_product *product,
                           pq_cpu_sink *const *sinks, pq_error *error);

/* Run a later stage over all the groups of the operator before it, and close that. */
pq_status pq_stage_run_groups(pq_stage_run *self, pq_operator *source, pq_error *error);

#endif
