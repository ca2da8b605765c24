/* Running one stage of a query over some rows, on the back end that has them. Several threads may
 * run one stage at once. */
#ifndef PQ_EXEC_STAGE_H
#define PQ_EXEC_STAGE_H

#include "exec/operator.h"
#include "exec/plan_run.h"

/* It must not move once it has been opened. */
typedef struct pq_stage_run {
  const pq_stage *stage;
  pq_query_device *device;
  pq_program program, inputs;
  bool is_guarded;
  uint64_t first_position; /* of the pairs that it reads */
  pq_reduction reduction;  /* without any rows */
  pq_operator **targets;   /* for each sink; NULL for rows that keep their order */
  pq_cpu_sink **sinks;     /* the host's sides of those */
  pq_key_filters *published;
  pq_key_filter *filters[2]; /* those of them that it uses: on the host, and on the device */
  uint64_t room_per_row;     /* see pq_gpu_product; atomic */
  pq_arena arena;
} pq_stage_run;

/* A guarded stage has one more reader, and first takes these steps to drop the rows for which that
 * gives NULL. */
enum { PQ_GUARD_STEPS = 2 };

/* Close it also after a failure. Closing accepts all zeros. */
pq_status pq_stage_open(pq_stage_run *self, pq_plan_run *run, const pq_stage *stage,
                        bool is_guarded, pq_error *error);
void pq_stage_close(pq_stage_run *self);

/* Give it targets: operators[i] takes the rows for stage i, and `sort` those of the last stage,
 * unless it is NULL. */
pq_status pq_stage_aim(pq_stage_run *self, pq_operator *operators, pq_operator *sort,
                       pq_error *error);

/* A program whose output i is what reader i gives. False if memory is short. */
bool pq_identity_program(pq_arena *arena, uint32_t count, pq_program *out);

typedef struct pq_stage_product {
  /* The rows of a stage that has no targets, in order, for the caller to free; NULL after a
   * failure. Those on the host are charged to the job. */
  pq_chunk *chunks;
  uint32_t fallback_count; /* of rows on the GPU that needed SQLite */
  bool has_delivered;      /* some rows may have reached the targets */
} pq_stage_product;

/* Run the stage's reduction, once it has been given rows. After PQ_SPLIT or PQ_FOR_HOST nothing has
 * been delivered. */
pq_status pq_stage_reduce(pq_stage_run *self, pq_job *job, const pq_reduction *reduction,
                          bool is_on_gpu, pq_stage_product *out, pq_error *error);

/* The same, for some rows of a chunk's columns. With no outcomes, reader i reads column i as it is.
 */
pq_status pq_stage_reduce_columns(pq_stage_run *self, pq_job *job, const pq_outcome *outcomes,
                                  const pq_chunk *chunk, uint32_t first, uint32_t count,
                                  pq_stage_product *out, pq_error *error);

#endif
