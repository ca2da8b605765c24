/* The GPU as the operators of one statement use it. They learn of it from the first batch that it
 * has decoded; until then, and in a query that stays on the CPU, they have none. */
#ifndef PQ_EXEC_DEVICE_H
#define PQ_EXEC_DEVICE_H

#include "column/context.h"
#include "job/gpu_operators.h"

typedef struct pq_query_device {
  pq_context *context;
  pthread_mutex_t lock;
  const pq_gpu_operators *operators; /* NULL while there is none */
  int index;
  const pq_allocator *pinned; /* of the memory that it copies fastest; NULL until a fetch. Atomic */
  pq_work work;               /* of the calls that belong to no batch */
} pq_query_device;

/* `memory` is the budget that the scan has found the card to allow. */
void pq_device_attach(pq_query_device *self, const pq_gpu_operators *operators, int index,
                      uint64_t memory);

/* A call on a job's accounts. */
pq_backend_call pq_device_call(const pq_query_device *self, pq_job *job);

/* A job for work that belongs to no batch. It is never split. Ending it counts its work. */
void pq_device_begin(const pq_query_device *self, pq_job *job);
void pq_device_end(pq_query_device *self, pq_job *job);

const pq_join_methods *pq_device_joins(const pq_query_device *self, bool is_on_gpu);

/* Memory on the host or on the device, on the statement's account for that. */
pq_status pq_device_take(pq_query_device *self, bool is_on_gpu, uint64_t size, pq_buffer *out,
                         pq_error *error);

/* Give a chunk a block of such memory, where its `is_on_gpu` says. */
pq_status pq_device_place(pq_query_device *self, pq_chunk *chunk, pq_error *error);

/* The operators of these names, with their copies on the statement's accounts. */
pq_status pq_device_send(pq_query_device *self, const pq_chunk *chunk, pq_chunk **out,
                         pq_error *error);
pq_status pq_device_fetch(pq_query_device *self, const pq_chunk *chunk, uint32_t first,
                          uint64_t size, pq_chunk **out, pq_error *error);

/* How many bytes of a chunk are fetched to the host at once. */
uint64_t pq_device_window(const pq_query_device *self);

/* Fetch a chunk a window at a time, and visit each. */
typedef pq_status pq_window_visitor(void *context, const pq_chunk *window, pq_error *error);
pq_status pq_device_visit(pq_query_device *self, const pq_chunk *chunk, pq_window_visitor *visit,
                          void *context, pq_error *error);

#endif
