/* What the operators of one statement share: its budgets, its threads and its interrupt. */
#ifndef PQ_COLUMN_CONTEXT_H
#define PQ_COLUMN_CONTEXT_H

#include "base/pool.h"
#include "base/watch.h"
#include "base/workers.h"

/* It must not move once it has been set up. Any thread may use it. */
typedef struct pq_context {
  pq_budget host, gpu;
  pq_account on_host, on_gpu; /* of what the operators hold */
  pq_crew crew;               /* has fewer threads than the setting where host_memory is small */
  uint64_t seed;              /* of hashes. It varies, so that no file's keys can all collide */

  pq_watch watch;
  pthread_t caller; /* the only thread that may ask the watch; atomic */
  bool is_stopped;  /* atomic */

  uint64_t collected; /* bytes that collections hold in memory; atomic */
  uint64_t spilled;   /* bytes that they have put in files; atomic */
} pq_context;

void pq_context_init(pq_context *self, uint64_t host_memory, uint64_t gpu_memory, unsigned threads,
                     const pq_watch *watch);

/* How many threads may feed a sink at once. */
unsigned pq_context_worker_count(const pq_context *self);

/* The most that one thread should use for a table of its own, of which it has `count`. */
size_t pq_context_working_size(const pq_context *self, uint32_t count);

/* Long work calls this often. PQ_STOPPED once the caller's thread has seen an interrupt. */
pq_status pq_context_check(pq_context *self, pq_error *error);

static inline pq_status pq_context_take(pq_context *self, size_t size, pq_buffer *out,
                                        pq_error *error) {
  return pq_buffer_take(&self->on_host, &pq_plain_memory, size, out, error);
}

static inline void pq_context_give(pq_context *self, pq_buffer *buffer) {
  if (!buffer->data) return;
  pq_buffer_give(&self->on_host, buffer);
  pq_account_settle(&self->on_host);
}

/* Give up what is reserved for buffers that have been freed. */
static inline void pq_context_settle(pq_context *self) {
  pq_account_settle(&self->on_host);
  pq_account_settle(&self->on_gpu);
}

#endif
