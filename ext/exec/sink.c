#include "exec/sink.h"

#include "base/clock.h"
#include "base/memory.h"
#include "exec/readers.h"

typedef struct taker {
  pq_query_sink *sink;
  pq_batch *batch;
  bool has_emitted; /* atomic */
  size_t decoded;   /* the job's output_size before any record: halves may not shrink that */
} taker;

static void free_blocks(void *product) {
  for (pq_record_block *block = product; block;) {
    pq_record_block head = *block;
    pq_buffer_give(head.account, &head.buffer);
    block = head.next;
  }
}

/* Until the last has come, the rows can still be made again in halves. */
static pq_status keep_records(const taker *self, const pq_grouping *shape, const pq_cell *records,
                              size_t count, pq_error *error) {
  pq_job *job = &self->batch->jobs[PQ_JOB_WHOLE];
  size_t cells = count * shape->key_count;
  size_t size = sizeof(pq_record_block) + cells * sizeof(pq_cell) + PQ_CELL_PADDING;
  for (size_t i = 0; i < cells; i++) size += records[i].size;
  if (PQ_ADD(job->output_size, size) - self->decoded > job->host.budget->limit / 4 &&
      job->may_split)
    return PQ_SPLIT;
  pq_buffer buffer;
  pq_status status = pq_buffer_take(&job->host, &pq_plain_memory, size, &buffer, error);
  if (status != PQ_OK) return status;

  pq_record_block *block = (pq_record_block *)(void *)buffer.data;
  *block = (pq_record_block){NULL, &job->host, buffer, count};
  uint8_t *bytes = (uint8_t *)(block->records + cells);
  for (size_t i = 0; i < cells; i++) {
    block->records[i] = records[i];
    if (!pq_cell_has_bytes(records[i])) continue;
    block->records[i].bytes = memcpy(bytes, records[i].bytes, records[i].size);
    bytes += records[i].size;
  }
  block->next = __atomic_exchange_n(&self->batch->product, block, __ATOMIC_RELAXED);
  return PQ_OK;
}

static pq_status emit(const pq_reduction *reduction, uint32_t grouping, const pq_cell *records,
                      size_t count, pq_error *error) {
  taker *self = reduction->context;
  if (count == 0) return PQ_OK;
  if (reduction->keeps_rows) return keep_records(self, reduction->groupings, records, count, error);
  uint64_t clock = pq_now_ns();
  __atomic_store_n(&self->has_emitted, true, __ATOMIC_RELAXED);
  pq_status status = pq_groups_add(self->sink->groups, grouping, records, count, error);
  PQ_ADD(self->sink->merge_ns, pq_lap_ns(&clock));
  return status;
}

/* A batch that is refused is decoded twice, so when that is common the rest go straight to the
 * host. */
static void note_attempt(pq_query_sink *sink, bool needs_fallback) {
  unsigned batches = PQ_ADD(sink->batch_count, 1) + 1;
  unsigned hard = PQ_ADD(sink->fallback_count, needs_fallback) + needs_fallback;
  if (hard >= 2 && hard > batches / 4)
    __atomic_store_n(&sink->base.stays_on_gpu, false, __ATOMIC_RELAXED);
}

static bool is_on_gpu(const pq_batch *batch) {
  return batch->jobs[PQ_JOB_WHOLE].gpu_output.data || batch->jobs[PQ_JOB_TESTED].gpu_output.data;
}

static pq_status take(pq_sink *base, pq_batch *batch, pq_error *error) {
  taker self = {(pq_query_sink *)base, batch, false, batch->jobs[PQ_JOB_WHOLE].output_size};
  const pq_query *query = self.sink->query;
  pq_reduction reduction = {.program = &query->rows,
                            .groupings = query->groupings,
                            .grouping_count = query->grouping_count,
                            .keeps_rows = query->keeps_rows,
                            .fallback = self.sink->fallback,
                            .emit = emit,
                            .context = &self};
  uint64_t half = self.sink->budget->limit / 2;
  if (self.sink->groups)
    batch->jobs[PQ_JOB_WHOLE].promised = half - PQ_MIN(half, pq_budget_used(self.sink->budget));
  pq_arena arena = {0};
  bool needs_fallback = false;
  pq_status status =
      pq_readers_make(query, self.sink->places, batch, &arena, &reduction, &needs_fallback, error);
  if (status == PQ_OK && reduction.row_count > 0) {
    pq_backend *backend = is_on_gpu(batch) ? batch->backend : pq_cpu_backend();
    status = backend->is_gpu && needs_fallback
                 ? PQ_FOR_HOST
                 : backend->reduce(backend, &batch->jobs[PQ_JOB_WHOLE], &reduction, error);
    if (backend->is_gpu) note_attempt(self.sink, status == PQ_FOR_HOST);
  }
  batch->is_final = self.has_emitted;
  pq_arena_free(&arena);
  return status;
}

void pq_query_sink_init(pq_query_sink *self, const pq_settings *settings) {
  uint64_t tallies = (uint64_t)settings->threads * self->query->grouping_count << 20;
  const pq_query *query = self->query;
  uint64_t cells = query->rows.output_count * sizeof(pq_cell);
  self->base = (pq_sink){.stays_on_gpu = true,
                         .wants_all = !query->keeps_rows,
                         .row_need = {query->keeps_rows ? pq_record_size(query->groupings) : 1,
                                      cells + PQ_GPU_ROW_SIZE},
                         .host_need = PQ_MIN(tallies, settings->host_memory / 6),
                         .take = take,
                         .discard = free_blocks};
}
