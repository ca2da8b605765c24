#include "exec/device.h"

#include "base/memory.h"
#include "cpu/exec/join.h"

enum { LARGEST_WINDOW = 16 << 20 };

void pq_device_attach(pq_query_device *self, const pq_gpu_operators *operators, int index,
                      uint64_t memory) {
  pthread_mutex_lock(&self->lock);
  if (!self->operators) {
    self->operators = operators;
    self->index = index;
    self->context->gpu.limit = memory;
  }
  pthread_mutex_unlock(&self->lock);
}

pq_backend_call pq_device_call(const pq_query_device *self, pq_job *job) {
  return (pq_backend_call){self->context, self->index, job, &self->context->on_gpu};
}

void pq_device_begin(const pq_query_device *self, pq_job *job) {
  pq_context *context = self->context;
  *job =
      (pq_job){.crew = context->crew, .host.budget = &context->host, .gpu.budget = &context->gpu};
}

/* The rows of such work are groups or pairs, and the counters are of the tables' rows. */
void pq_device_end(pq_query_device *self, pq_job *job) {
  pq_account_settle(&job->host);
  pq_account_settle(&job->gpu);
  job->work.gpu_evaluated_rows = job->work.host_evaluated_rows = job->work.evaluate_ns = 0;
  pthread_mutex_lock(&self->lock);
  pq_work_add(&self->work, &job->work);
  pthread_mutex_unlock(&self->lock);
}

uint64_t pq_device_window(const pq_query_device *self) {
  return PQ_MIN(PQ_MIN(self->context->host.limit, self->context->gpu.limit) / 64, LARGEST_WINDOW);
}

const pq_join_methods *pq_device_joins(const pq_query_device *self, bool is_on_gpu) {
  return is_on_gpu ? self->operators->joins : &pq_cpu_joins;
}

pq_status pq_device_take(pq_query_device *self, bool is_on_gpu, uint64_t size, pq_buffer *out,
                         pq_error *error) {
  if (!is_on_gpu) return pq_context_take(self->context, size, out, error);
  pq_job job;
  pq_device_begin(self, &job);
  pq_backend_call call = pq_device_call(self, &job);
  pq_status status = self->operators->allocate(&call, size, out, error);
  pq_device_end(self, &job);
  return status;
}

pq_status pq_device_place(pq_query_device *self, pq_chunk *chunk, pq_error *error) {
  pq_context *context = self->context;
  pq_buffer block;
  pq_status status = pq_device_take(self, chunk->is_on_gpu, pq_chunk_measure(chunk), &block, error);
  if (status == PQ_OK)
    pq_chunk_own(chunk, chunk->is_on_gpu ? &context->on_gpu : &context->on_host, &block);
  return status;
}

pq_status pq_device_send(pq_query_device *self, const pq_chunk *chunk, pq_chunk **out,
                         pq_error *error) {
  pq_job job;
  pq_device_begin(self, &job);
  pq_backend_call call = pq_device_call(self, &job);
  pq_status status = self->operators->send(&call, chunk, out, error);
  pq_device_end(self, &job);
  return status;
}

pq_status pq_device_fetch(pq_query_device *self, const pq_chunk *chunk, uint32_t first,
                          uint64_t size, pq_chunk **out, pq_error *error) {
  pq_job job;
  pq_device_begin(self, &job);
  pq_backend_call call = pq_device_call(self, &job);
  pq_status status = self->operators->fetch(&call, chunk, first, size, out, error);
  if (status == PQ_OK) __atomic_store_n(&self->pinned, (*out)->buffer.allocator, __ATOMIC_RELAXED);
  pq_chunks_transfer(*out, &self->context->on_host);
  pq_device_end(self, &job);
  return status;
}

pq_status pq_device_visit(pq_query_device *self, const pq_chunk *chunk, pq_window_visitor *visit,
                          void *context, pq_error *error) {
  pq_status status = PQ_OK;
  for (uint32_t first = 0; status == PQ_OK && first < chunk->row_count;) {
    pq_chunk *window = NULL;
    status = pq_device_fetch(self, chunk, first, pq_device_window(self), &window, error);
    if (status != PQ_OK) break;
    status = visit(context, window, error);
    first += window->row_count;
    pq_chunks_free(window);
    if (status == PQ_OK) status = pq_context_check(self->context, error);
  }
  pq_account_settle(&self->context->on_host);
  return status;
}
