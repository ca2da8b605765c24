#include "exec/sink.h"

#include "base/memory.h"
#include "exec/readers.h"
#include "exec/stream.h"

/* Where the GPU keeps leaving batches to the host, the rest go straight there. */
static void note_attempt(pq_query_sink *self, bool is_for_host) {
  unsigned batches = PQ_ADD(self->batch_count, 1) + 1;
  unsigned left = PQ_ADD(self->host_count, is_for_host) + is_for_host;
  if (left >= 2 && left > batches / 4)
    __atomic_store_n(&self->base.stays_on_gpu, false, __ATOMIC_RELAXED);
}

static pq_status fetch_product(pq_query_device *device, pq_batch *batch, const pq_chunk *rows,
                               pq_error *error) {
  pq_job *job = &batch->jobs[PQ_JOB_WHOLE];
  pq_gpu_call call = pq_device_call(device, job);
  pq_chunk *fetched = NULL;
  pq_status status = device->operators->fetch(&call, rows, 0, rows->size, &fetched, error);
  if (status == PQ_OK) job->output_size += fetched->size;
  batch->product = fetched;
  return status;
}

static pq_status run_on_gpu(pq_query_sink *self, pq_batch *batch, const pq_reduction *reduction,
                            pq_cpu_sink *const *sinks, pq_error *error) {
  pq_stage_run *stage = self->stage;
  pq_job *job = &batch->jobs[PQ_JOB_WHOLE];
  pq_device_attach(stage->device, batch->backend->operators, batch->scan_state->settings.gpu,
                   batch->scan_state->gpu.limit);
  pq_gpu_product product;
  pq_status status = pq_stage_reduce_on_gpu(stage, job, reduction, &product, error);
  note_attempt(self, status == PQ_FOR_HOST || product.fallback_count > reduction->row_count / 8);
  if (status == PQ_OK) {
    batch->is_final = stage->targets != NULL;
    status = pq_stage_deliver(stage, job, &product, sinks, error);
  }
  if (status == PQ_OK && product.chunks[0])
    status = fetch_product(stage->device, batch, product.chunks[0], error);
  pq_stage_free_product(stage, &product);
  return status;
}

static pq_status run(pq_query_sink *self, pq_batch *batch, pq_cpu_sink *const *sinks,
                     pq_error *error) {
  pq_reduction reduction = self->stage->reduction;
  pq_arena arena = {0};
  bool needs_host = false;
  bool is_on_gpu =
      batch->jobs[PQ_JOB_WHOLE].gpu_output.data || batch->jobs[PQ_JOB_TESTED].gpu_output.data;
  pq_status status =
      pq_readers_make(self->query, self->places, batch, &arena, &reduction, &needs_host, error);
  if (status == PQ_OK && reduction.row_count > 0) {
    if (!is_on_gpu) {
      batch->is_final = self->stage->targets != NULL;
      status = pq_cpu_reduce(&batch->jobs[PQ_JOB_WHOLE], &reduction, sinks, error);
    } else if (needs_host) {
      note_attempt(self, true);
      status = PQ_FOR_HOST;
    } else {
      status = run_on_gpu(self, batch, &reduction, sinks, error);
    }
  }
  pq_arena_free(&arena);
  return status;
}

static pq_status take(pq_sink *base, pq_batch *batch, pq_error *error) {
  pq_query_sink *self = (pq_query_sink *)base;
  if (self->stage->targets) return run(self, batch, self->stage->sinks, error);
  pq_stream stream;
  pq_stream_open(&stream, self->stage->device->context, &batch->jobs[PQ_JOB_WHOLE],
                 self->stage->stage->program.output_count);
  pq_status status = run(self, batch, &(pq_cpu_sink *){&stream.sink}, error);
  pq_chunk *chunks = pq_stream_close(&stream);
  if (chunks) batch->product = chunks;
  return status;
}

static void discard(void *product) { pq_chunks_free(product); }

void pq_query_sink_init(pq_query_sink *self, const pq_query *query, pq_stage_run *stage,
                        const uint32_t *places) {
  const pq_context *context = stage->device->context;
  uint64_t outputs = (uint64_t)stage->stage->program.output_count * PQ_GPU_OUTPUT_SIZE;
  bool streams = !stage->targets;
  *self = (pq_query_sink){.query = query, .stage = stage, .places = places};
  self->base = (pq_sink){
      .stays_on_gpu = true,
      .wants_all = !streams,
      .row_need = {streams ? outputs : 1, outputs + PQ_GPU_ROW_SIZE},
      .host_need = PQ_MIN((uint64_t)context->crew.threads << 19, context->host.limit / 16),
      .take = take,
      .discard = discard};
}
