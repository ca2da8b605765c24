#include "exec/device.h"

#include "base/memory.h"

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

pq_gpu_call pq_device_call(const pq_query_device *self, pq_job *job) {
  return (pq_gpu_call){self->index, job, &self->context->on_gpu, self->context->seed};
}

void pq_device_begin(const pq_query_device *self, pq_job *job) {
  pq_context *context = self->context;
  *job = (pq_job){.crew = context->crew, .host = {&context->host}, .gpu = {&context->gpu}};
}

/* The rows of later stages are groups, and the counters are of the table's rows. */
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

pq_status pq_device_visit(pq_query_device *self, const pq_chunk *chunk, pq_window_visitor *visit,
                          void *context, pq_error *error) {
  pq_job job;
  pq_device_begin(self, &job);
  pq_gpu_call call = pq_device_call(self, &job);
  pq_status status = PQ_OK;
  for (uint32_t first = 0; status == PQ_OK && first < chunk->row_count;) {
    pq_chunk *window = NULL;
    status = self->operators->fetch(&call, chunk, first, pq_device_window(self), &window, error);
    if (status != PQ_OK) break;
    status = visit(context, window, first, error);
    first += window->row_count;
    pq_chunks_free(window);
    if (status == PQ_OK) status = pq_context_check(self->context, error);
  }
  pq_device_end(self, &job);
  return status;
}
