/* Where the CPU back end puts the rows of a program. Each thread that feeds a sink has a share of
 * it to itself, such as a hash table. Shares are handed from task to task, and so outlast a batch.
 */
#ifndef PQ_CPU_EXEC_SINK_H
#define PQ_CPU_EXEC_SINK_H

#include "column/context.h"
#include "cpu/eval/vector.h"
#include "job/job.h"
#include "job/reduction.h"

/* Each kind of share starts with this. */
typedef struct pq_share {
  struct pq_share *next;
  bool is_fresh; /* its task has not added any rows yet */
} pq_share;

/* A vector of rows that a program has kept. */
typedef struct pq_output_rows {
  const pq_grouping *feed; /* for an aggregation */
  pq_bench *bench;
  const pq_register *outputs;
  uint64_t position; /* ascends with the order of the reduction's rows */
} pq_output_rows;

typedef struct pq_cpu_sink pq_cpu_sink;

typedef struct pq_sink_methods {
  size_t share_size;
  pq_status (*open)(pq_cpu_sink *sink, pq_share *share, pq_error *error); /* it starts as zeros */
  void (*close)(pq_share *share);                                         /* also after a failure */
  pq_status (*add)(pq_cpu_sink *sink, pq_share *share, const pq_output_rows *rows, pq_error *error);

  /* Take rows of a chunk that the GPU has made, which only an operator does; and hand on all that
   * is held. */
  pq_status (*absorb)(pq_cpu_sink *sink, pq_share *share, const pq_chunk *chunk, uint32_t first,
                      uint32_t count, pq_error *error);
  pq_status (*flush)(pq_cpu_sink *sink, pq_share *share, pq_error *error);

  /* Hand on rows of such a chunk as they are, with no share. */
  pq_status (*pass)(pq_cpu_sink *sink, const pq_chunk *rows, pq_error *error);
} pq_sink_methods;

struct pq_cpu_sink {
  const pq_sink_methods *methods;
  pq_context *context;
  uint32_t most_rows; /* that it takes at once */
  uint32_t capacity;  /* for an operator: the rows or groups that a share holds */
  bool keeps_order;   /* a share is flushed after each morsel, so its rows are always consecutive */
  pthread_mutex_t lock;
  pq_share *idle;
};

void pq_cpu_sink_init(pq_cpu_sink *self, const pq_sink_methods *methods, pq_context *context,
                      uint32_t most_rows);
void pq_cpu_sink_close(pq_cpu_sink *self);

/* Take a share for this thread, and give it back. One that has failed may be in any state, and is
 * abandoned instead. Both ways accept NULL. */
pq_status pq_cpu_sink_enter(pq_cpu_sink *self, pq_share **out, pq_error *error);
void pq_cpu_sink_leave(pq_cpu_sink *self, pq_share *share);
void pq_cpu_sink_abandon(pq_cpu_sink *self, pq_share *share);

/* Take all the rows of a chunk that is in host memory. */
pq_status pq_cpu_sink_absorb(pq_cpu_sink *self, const pq_chunk *chunk, pq_error *error);

/* The same, for many rows that a share could do no more for: they are sorted, or distinct groups.
 */
pq_status pq_cpu_sink_pass(pq_cpu_sink *self, const pq_chunk *chunk, pq_error *error);

/* Flush and close the shares, once no more rows will come. */
pq_status pq_cpu_sink_finish(pq_cpu_sink *self, pq_error *error);

/* reduce.c: run a reduction into its sinks. The job gives the crew, the account and the counters.
 * An overflow that reaches an output or a condition is PQ_INVALID. */
pq_status pq_cpu_reduce(pq_job *job, const pq_reduction *reduction, pq_cpu_sink *const *sinks,
                        pq_error *error);

#endif
