#include "exec/plan_run.h"

#include "base/clock.h"
#include "base/memory.h"

static double table_rows(const pq_plan_run *self, uint32_t number) {
  const pq_query *query = pq_plan_run_query(self, number);
  return query->source == PQ_SOURCE_SCAN ? (double)query->table->row_count + 1 : 0;
}

static void show_progress(pq_plan_run *self) {
  double done = self->ended_rows;
  self->progress.rows = self->ended.rows_decoded;
  for (uint32_t i = 0; i < self->query_count; i++) {
    if (!self->scans[i]) continue;
    done += pq_scan_progress(self->scans[i])->share * table_rows(self, i);
    self->progress.rows += pq_scan_progress(self->scans[i])->rows;
  }
  self->progress.share = done / PQ_MAX(self->all_rows, 1);
  pq_progress_show(&self->progress);
}

static bool is_interrupted(void *context) {
  pq_plan_run *self = context;
  if (self->progress.is_on) show_progress(self);
  return self->watch.interrupted && self->watch.interrupted(self->watch.context);
}

static void warn(void *context, const char *message) {
  const pq_watch *watch = &((pq_plan_run *)context)->watch;
  if (watch->warn) watch->warn(watch->context, message);
}

void pq_plan_run_end_progress(pq_plan_run *self) {
  for (uint32_t i = 0; self->progress.is_on && i < self->query_count; i++) {
    if (self->scans[i]) return;
  }
  pq_progress_end(&self->progress);
}

pq_status pq_plan_run_open(pq_plan_run *self, const pq_query *root, const pq_scan_request *request,
                           const pq_table_access *tables, pq_fallback *fallback, pq_error *error) {
  const pq_settings *settings = &request->settings;
  uint32_t count = PQ_MAX(root->query_count, 1);
  *self = (pq_plan_run){.root = root,
                        .query_count = count,
                        .request = *request,
                        .tables = *tables,
                        .fallback = fallback,
                        .operators = pq_calloc(count, sizeof(pq_operator_stats)),
                        .scans = pq_calloc(count, sizeof(pq_scan *)),
                        .shared = pq_calloc(count, sizeof(struct pq_shared_result *)),
                        .watch = request->watch,
                        .running = PQ_NO_QUERY};
  self->request.watch = (pq_watch){is_interrupted, warn, self};
  self->request.settings.progress = false;
  pq_progress_start(&self->progress, settings->progress);
  pq_context_init(&self->context, settings->host_memory, settings->gpu_memory, settings->threads,
                  &self->request.watch);
  self->request.host_budget = &self->context.host;
  self->request.gpu_budget = &self->context.gpu;
  self->device.context = &self->context;
  pthread_mutex_init(&self->device.lock, NULL);
  pq_status status = pq_key_filters_open(&self->filters, &self->device, root->filter_count, error);
  if (!self->operators || !self->scans || !self->shared) return pq_no_memory(error);
  for (uint32_t i = 0; i < count; i++) {
    self->operators[i].description = pq_plan_run_query(self, i)->description;
    self->all_rows += table_rows(self, i);
  }
  return status;
}

void pq_plan_run_close(pq_plan_run *self) {
  pq_progress_end(&self->progress);
  pq_key_filters_close(&self->filters);
  pq_context_settle(&self->context);
  pthread_mutex_destroy(&self->device.lock);
  pq_free(self->operators);
  pq_free((void *)self->scans);
  pq_free((void *)self->shared);
}

uint32_t pq_plan_run_switch(pq_plan_run *self, uint32_t number) {
  uint32_t last = self->running;
  uint64_t ns = pq_lap_ns(&self->clock);
  if (last != PQ_NO_QUERY) self->operators[last].ns += ns;
  self->running = number;
  return last;
}

static void count_scan(pq_plan_run *self, uint32_t number, pq_stats *sum) {
  pq_stats own;
  pq_scan_stats(self->scans[number], &own);
  self->operators[number].rows_in = own.rows_decoded;
  self->operators[number].on_gpu = own.on_gpu;
  sum->on_gpu |= own.on_gpu;
#define X(name) sum->name += own.name;
  PQ_SCAN_COUNTERS(X)
#undef X
  pq_work_add(&sum->work, &own.work);
}

void pq_plan_run_end_scan(pq_plan_run *self, uint32_t number) {
  if (!self->scans[number]) return;
  count_scan(self, number, &self->ended);
  self->ended_rows += table_rows(self, number);
  pq_scan_close(self->scans[number]);
  self->scans[number] = NULL;
}

void pq_plan_run_stats(pq_plan_run *self, pq_stats *out) {
  pq_context *context = &self->context;
  *out = self->ended;
  for (uint32_t i = 0; i < self->query_count; i++) {
    if (self->scans[i]) count_scan(self, i, out);
  }
  pthread_mutex_lock(&self->device.lock);
  pq_work_add(&out->work, &self->device.work);
  pthread_mutex_unlock(&self->device.lock);
  const pq_query *root = self->root;
  if (root->source == PQ_SOURCE_SCAN && root->term_count > 0 && root->stage_count == 1)
    out->rows_ranked = out->work.host_evaluated_rows + out->work.gpu_evaluated_rows;
  out->work.merge_ns = self->merge_ns;
  out->work.allocate_ns += __atomic_load_n(&context->host.allocate_ns, __ATOMIC_RELAXED) +
                           __atomic_load_n(&context->gpu.allocate_ns, __ATOMIC_RELAXED);
  out->peak_host_memory = pq_budget_peak(&context->host);
  out->peak_gpu_memory = pq_budget_peak(&context->gpu);
  out->bytes_spilled = __atomic_load_n(&context->spilled, __ATOMIC_RELAXED);
}
