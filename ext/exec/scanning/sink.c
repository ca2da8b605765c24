#include "exec/scanning/sink.h"

#include "base/memory.h"
#include "exec/scanning/readers.h"

/* Where the GPU keeps leaving batches to the host, the rest go straight there. */
static void note_attempt(pq_query_sink *self, bool is_for_host) {
  unsigned batches = PQ_ADD(self->batch_count, 1) + 1;
  unsigned left = PQ_ADD(self->host_count, is_for_host) + is_for_host;
  if (left >= 2 && left > batches / 4)
    __atomic_store_n(&self->base.stays_on_gpu, false, __ATOMIC_RELAXED);
}

/* The batch's own thread fetches it, so that several are copied at once. */
static pq_status fetch_product(pq_query_device *device, pq_batch *batch, pq_error *error) {
  pq_job *job = &batch->jobs[PQ_JOB_WHOLE];
  pq_backend_call call = pq_device_call(device, job);
  pq_chunk *rows = batch->product, *fetched = NULL;
  pq_status status = device->operators->fetch(&call, rows, 0, rows->size, &fetched, error);
  if (status == PQ_OK) job->output_size += fetched->size;
  batch->product = fetched;
  pq_chunks_free(rows);
  pq_account_settle(call.keeper);
  return status;
}

static pq_status run(pq_query_sink *self, pq_batch *batch, const pq_reduction *reduction,
                     bool is_on_gpu, pq_error *error) {
  pq_stage_run *stage = self->stage;
  if (is_on_gpu) {
    pq_device_attach(stage->device, batch->backend->operators, batch->scan_state->settings.gpu,
                     batch->scan_state->gpu.limit);
  }
  pq_stage_product product;
  pq_status status =
      pq_stage_reduce(stage, &batch->jobs[PQ_JOB_WHOLE], reduction, is_on_gpu, &product, error);
  if (is_on_gpu)
    note_attempt(self, status == PQ_FOR_HOST || product.fallback_count > reduction->row_count / 8);
  batch->is_final = product.has_delivered;
  batch->product = product.chunks;
  if (self->wants_host && product.chunks && product.chunks->is_on_gpu)
    status = fetch_product(stage->device, batch, error);
  return status;
}

static pq_status take(pq_sink *base, pq_batch *batch, pq_error *error) {
  pq_query_sink *self = (pq_query_sink *)base;
  pq_reduction reduction = self->stage->reduction;
  bool needs_host = false;
  pq_job *whole = &batch->jobs[PQ_JOB_WHOLE];
  bool is_on_gpu =
      whole->stays_on_gpu && (whole->is_sealed || batch->jobs[PQ_JOB_TESTED].is_sealed);
  pq_unnester unnester = {
      .call = {self->stage->device->context, batch->scan_state->settings.gpu, whole, &whole->gpu},
      .batch = batch,
      .is_on_gpu = is_on_gpu};
  pq_status status =
      pq_readers_make(self->query, self->places, &unnester, &reduction, &needs_host, error);
  if (status == PQ_OK && is_on_gpu && needs_host) status = PQ_FOR_HOST;
  if (status == PQ_FOR_HOST) note_attempt(self, true);
  if (status == PQ_OK && reduction.row_count > 0)
    status = run(self, batch, &reduction, is_on_gpu, error);
  pq_unnester_close(&unnester);
  return status;
}

static void discard(void *product) { pq_chunks_free(product); }

void pq_query_sink_init(pq_query_sink *self, const pq_query *query, pq_stage_run *stage,
                        const uint32_t *places, pq_demand demand) {
  const pq_context *context = stage->device->context;
  uint64_t outputs = (uint64_t)stage->stage->program.output_count * PQ_GPU_OUTPUT_SIZE;
  bool is_for_host = !stage->targets && demand.wants_host;
  *self = (pq_query_sink){
      .query = query, .stage = stage, .places = places, .wants_host = demand.wants_host};
  self->base = (pq_sink){
      .stays_on_gpu = true,
      .wants_all = demand.wants_all,
      .cannot_judge = stage->program.first_unfiltered == 0,
      .row_need = {is_for_host ? outputs : 1, outputs + PQ_GPU_ROW_SIZE},
      .host_need = PQ_MIN((uint64_t)context->crew.threads << 19, context->host.limit / 16),
      .take = take,
      .discard = discard};
}
