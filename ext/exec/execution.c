#include "exec/execution.h"

#include "base/clock.h"
#include "base/memory.h"
#include "exec/footers.h"
#include "exec/sink.h"
#include "scan/scan.h"

struct pq_execution {
  const pq_query *query;
  pq_context context;
  pq_query_device device;
  pq_ordering ordering;
  pq_operator *operators; /* operator i is read by stage i; there is none for stage 0 */
  pq_operator *sort;      /* the one after those; NULL if the rows come in stored order */
  pq_stage_run *stages;

  pq_query_sink sink;
  pq_footers footers;
  pq_scan *scan;  /* NULL once it has ended */
  pq_stats stats; /* of the scan, by then */
  uint64_t merge_ns;

  /* Where the result is being read from: a batch's product, the host's runs, or the device. */
  const pq_chunk *streamed;
  pq_run_reader *reader;
  pq_chunk *on_gpu, *fetched;
  pq_job fetch_job;
  uint64_t position; /* the rows before it have been given or skipped */
  uint32_t places[]; /* see pq_query_sink */
};

/* ---- Opening */

static pq_status open_operators(pq_execution *self, pq_error *error) {
  const pq_query *query = self->query;
  const pq_stage *last = &query->stages[query->stage_count - 1];
  pq_status status = PQ_OK;
  for (const pq_stage *stage = query->stages; stage < last; stage++) {
    for (uint32_t i = 0; status == PQ_OK && i < stage->grouping_count; i++) {
      pq_operator *target = &self->operators[stage->groupings[i].target];
      if (target->sink) continue;
      status = pq_operator_open_groups(target, &self->device, &stage->groupings[i],
                                       query->stage_count - 1, error);
    }
  }
  if (status != PQ_OK || (query->stage_count == 1 && query->term_count == 0)) return status;
  self->sort = &self->operators[query->stage_count];
  return pq_operator_open_sort(self->sort, &self->device, &self->ordering,
                               last->program.output_count, error);
}

/* An input and its url_decode share a column of the scan. */
static pq_status open_scan(pq_execution *self, pq_scan_request request, pq_error *error) {
  const pq_query *query = self->query;
  uint32_t all = query->table->column_count;
  uint32_t *columns = pq_calloc(2ULL * all, sizeof *columns);
  uint8_t *url_copies = pq_calloc(all, 1);
  pq_query_sink_init(&self->sink, query, self->stages, self->places);
  request.table = query->table;
  request.columns = columns;
  request.url_copies = url_copies;
  request.conditions = query->conditions;
  request.condition_count = query->condition_count;
  request.top = query->top;
  request.sink = &self->sink.base;
  request.sink->cannot_judge = query->stages->program.first_unfiltered == 0;
  request.footer_sink = pq_footers_init(&self->footers, query, self->stages);
  request.host_budget = &self->context.host;
  request.gpu_budget = &self->context.gpu;
  pq_status status = columns && url_copies ? PQ_OK : pq_no_memory(error);
  for (uint32_t i = 0; status == PQ_OK && i < query->stages->program.reader_count; i++) {
    const pq_query_input *input = &query->inputs[i];
    if (input->column >= PQ_COLUMN_FILE) continue;
    uint32_t *number = &columns[all + input->column]; /* from 1 */
    if (*number == 0) {
      columns[request.column_count++] = input->column;
      *number = request.column_count;
    }
    self->places[i] = *number - 1;
    url_copies[input->column] |= input->url_mode;
  }
  if (status == PQ_OK) status = pq_scan_open(&request, &self->scan, error);
  pq_free(columns);
  pq_free(url_copies);
  return status;
}

pq_status pq_execution_open(const pq_query *query, const pq_scan_request *request,
                            pq_fallback *fallback, pq_execution **out, pq_error *error) {
  const pq_settings *settings = &request->settings;
  pq_execution *self = *out =
      pq_calloc(1, sizeof *self + query->stages->program.reader_count * sizeof(uint32_t));
  if (!self) return pq_no_memory(error);
  self->query = query;
  pq_context_init(&self->context, settings->host_memory, settings->gpu_memory, settings->threads,
                  &request->watch);
  self->device.context = &self->context;
  pthread_mutex_init(&self->device.lock, NULL);
  pq_device_begin(&self->device, &self->fetch_job);
  self->ordering = (pq_ordering){query->terms, query->term_count,
                                 query->offset + PQ_MIN(query->limit, PQ_NO_LIMIT - query->offset)};
  if (query->limit == 0) return PQ_OK;

  self->operators = pq_calloc(query->stage_count + 1, sizeof *self->operators);
  self->stages = pq_calloc(query->stage_count, sizeof *self->stages);
  pq_status status =
      self->operators && self->stages ? open_operators(self, error) : pq_no_memory(error);
  for (uint32_t i = 0; status == PQ_OK && i < query->stage_count; i++) {
    status = pq_stage_open(&self->stages[i], &query->stages[i], self->operators, self->sort,
                           &self->device, fallback, error);
  }
  return status == PQ_OK ? open_scan(self, *request, error) : status;
}

static void end_scan(pq_execution *self) {
  if (self->scan) pq_scan_stats(self->scan, &self->stats);
  pq_scan_close(self->scan);
  self->scan = NULL;
  self->streamed = NULL;
}

void pq_execution_close(pq_execution *self) {
  if (!self) return;
  __atomic_store_n(&self->context.is_stopped, true, __ATOMIC_RELAXED);
  pq_scan_close(self->scan);
  pq_run_reader_close(self->reader);
  pq_chunks_free(self->on_gpu);
  pq_chunks_free(self->fetched);
  for (uint32_t i = 0; self->stages && i < self->query->stage_count; i++)
    pq_stage_close(&self->stages[i]);
  for (uint32_t i = 0; self->operators && i <= self->query->stage_count; i++)
    pq_operator_close(&self->operators[i]);
  pq_device_end(&self->device, &self->fetch_job);
  pq_account_settle(&self->context.on_host);
  pq_account_settle(&self->context.on_gpu);
  pthread_mutex_destroy(&self->device.lock);
  pq_free(self->stages);
  pq_free(self->operators);
  pq_free(self);
}

/* ---- Running */

/* Wait for a batch that has a product, or for the end of the scan. */
static pq_status scan_on(pq_execution *self, pq_error *error) {
  while (self->scan && !self->streamed) {
    pq_batch *batch = NULL;
    pq_status status = pq_scan_next_batch(self->scan, &batch, error);
    if (status == PQ_OK && batch && !batch->product)
      status = pq_context_check(&self->context, error);
    if (status != PQ_OK) return status;
    if (batch) {
      self->streamed = batch->product;
    } else {
      end_scan(self);
    }
  }
  return PQ_OK;
}

static pq_status run_stages(pq_execution *self, pq_error *error) {
  pq_status status = scan_on(self, error);
  uint64_t clock = pq_now_ns();
  for (uint32_t i = 1; status == PQ_OK && i < self->query->stage_count; i++)
    status = pq_stage_run_groups(&self->stages[i], &self->operators[i], error);
  if (status == PQ_OK) status = pq_operator_finish(self->sort, &self->on_gpu, error);
  if (status == PQ_OK && !self->on_gpu) {
    status = pq_run_reader_open(self->sort->runs.sorted, &self->ordering, self->query->offset,
                                &self->reader, error);
  }
  self->position = self->query->offset;
  self->merge_ns += pq_lap_ns(&clock);
  return status;
}

static pq_status next_streamed(pq_execution *self, pq_window *out, pq_error *error) {
  while (out->first == out->end) {
    pq_status status = scan_on(self, error);
    if (status != PQ_OK || !self->streamed) return status;
    const pq_chunk *chunk = self->streamed;
    self->streamed = chunk->next;
    uint64_t skipped = self->query->offset - PQ_MIN(self->query->offset, self->position);
    *out = (pq_window){chunk->columns, NULL, (uint32_t)PQ_MIN(skipped, chunk->row_count),
                       chunk->row_count};
    self->position += out->first;
  }
  return PQ_OK;
}

static pq_status next_from_gpu(pq_execution *self, pq_window *out, pq_error *error) {
  const pq_chunk *sorted = self->on_gpu;
  pq_chunks_free(self->fetched);
  self->fetched = NULL;
  if (self->position >= sorted->row_count) return PQ_OK;
  pq_gpu_call call = pq_device_call(&self->device, &self->fetch_job);
  pq_status status =
      self->device.operators->fetch(&call, sorted, (uint32_t)self->position,
                                    pq_device_window(&self->device), &self->fetched, error);
  if (status == PQ_OK)
    *out = (pq_window){self->fetched->columns, NULL, 0, self->fetched->row_count};
  return status;
}

pq_status pq_execution_next(pq_execution *self, pq_window *out, pq_error *error) {
  *out = (pq_window){0};
  __atomic_store_n(&self->context.caller, pthread_self(), __ATOMIC_RELAXED);
  if (self->query->limit == 0 || self->position >= self->ordering.limit) {
    end_scan(self);
    return PQ_OK;
  }
  pq_status status = self->sort && self->scan ? run_stages(self, error) : PQ_OK;
  if (status != PQ_OK) return status;
  uint64_t clock = pq_now_ns();
  status = !self->sort    ? next_streamed(self, out, error)
           : self->on_gpu ? next_from_gpu(self, out, error)
                          : pq_run_reader_next(self->reader, out, error);
  if (self->sort) self->merge_ns += pq_lap_ns(&clock);
  uint64_t count = PQ_MIN(out->end - out->first, self->ordering.limit - self->position);
  out->end = out->first + (uint32_t)count;
  self->position += count;
  return status;
}

bool pq_execution_relies_on_gpu(pq_execution *self) {
  pthread_mutex_lock(&self->device.lock);
  bool is_attached = self->device.operators != NULL;
  pthread_mutex_unlock(&self->device.lock);
  return is_attached && self->sort;
}

void pq_execution_stats(pq_execution *self, pq_stats *out) {
  pq_context *context = &self->context;
  *out = self->stats;
  if (self->scan) pq_scan_stats(self->scan, out);
  pthread_mutex_lock(&self->device.lock);
  pq_work_add(&out->work, &self->device.work);
  pthread_mutex_unlock(&self->device.lock);
  pq_work_add(&out->work, &self->fetch_job.work);
  if (self->sort && self->query->stage_count == 1)
    out->rows_ranked = out->work.host_evaluated_rows + out->work.gpu_evaluated_rows;
  out->work.merge_ns = self->merge_ns;
  out->work.allocate_ns += __atomic_load_n(&context->host.allocate_ns, __ATOMIC_RELAXED) +
                           __atomic_load_n(&context->gpu.allocate_ns, __ATOMIC_RELAXED);
  out->peak_host_memory = pq_budget_peak(&context->host);
  out->peak_gpu_memory = pq_budget_peak(&context->gpu);
  out->bytes_spilled = __atomic_load_n(&context->spilled, __ATOMIC_RELAXED);
}
