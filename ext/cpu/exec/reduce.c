/* Reducing a batch on the CPU. Each task has an evaluator and a share of each sink, and takes
 * morsels of the rows until none is left. Morsels and vectors have fewer rows where strings are
 * long. */
#include "base/clock.h"
#include "base/memory.h"
#include "cpu/eval/evaluator.h"
#include "cpu/exec/sink.h"
#include "cpu/stages.h"

enum {
  MORSEL_BYTES = 1 << 20,
  VECTOR_BYTES = 256 << 10,
  SHORT_STRING = 128,
  UNKNOWN_SIZE = 4096, /* what a value that must be rendered is taken to have */
};

typedef struct reducer {
  pq_job *job;
  const pq_reduction *reduction;
  pq_cpu_sink *const *sinks;
  uint32_t vector_rows;
  uint32_t longest_constant;
  pthread_mutex_t lock;
  uint32_t stretch, row; /* the next to be taken */
} reducer;

typedef struct morsel {
  const pq_stretch *stretch;
  uint32_t first, end;
} morsel;

/* The bytes of a row, but for those of its byte arrays. */
static uint64_t fixed_size(const reducer *self, const pq_reader *readers) {
  uint64_t size = self->longest_constant + 1U;
  for (uint32_t i = 0; i < self->reduction->program->reader_count; i++) {
    if (readers[i].kind == PQ_READ_CONSTANT) size += readers[i].constant.size;
    if (readers[i].kind == PQ_READ_FIXED) size += readers[i].view.width;
    if (readers[i].kind == PQ_READ_OTHER) size += UNKNOWN_SIZE;
  }
  return size;
}

static uint32_t morsel_rows(const reducer *self, const pq_stretch *stretch) {
  const pq_reader *readers = self->reduction->readers + stretch->first_reader;
  uint64_t size = fixed_size(self, readers);
  for (uint32_t i = 0; i < self->reduction->program->reader_count; i++) {
    const pq_view *view = &readers[i].view;
    if (readers[i].kind == PQ_READ_STRING && view->entry_count > 0)
      size += view->offsets[view->entry_count] / view->entry_count;
  }
  return (uint32_t)PQ_MIN(MORSEL_BYTES / size + 1, PQ_CPU_ROWS);
}

static bool take_morsel(reducer *self, morsel *out) {
  pthread_mutex_lock(&self->lock);
  bool is_left = self->stretch < self->reduction->stretch_count;
  if (is_left) {
    const pq_stretch *stretch = &self->reduction->stretches[self->stretch];
    uint32_t rows = morsel_rows(self, stretch);
    *out = (morsel){stretch, self->row, self->row + PQ_MIN(rows, stretch->row_count - self->row)};
    self->row = out->end < stretch->row_count ? out->end : 0;
    self->stretch += self->row == 0;
  }
  pthread_mutex_unlock(&self->lock);
  return is_left;
}

/* How many of these rows have strings of no more than VECTOR_BYTES; at least 1. */
static uint32_t rows_that_fit(const pq_view *view, const uint32_t *slots, uint32_t first,
                              uint32_t count) {
  if (view->entry_count == 0 || view->offsets[view->entry_count] <= SHORT_STRING) return count;
  if (!view->values && !slots &&
      view->offsets[first + count] - view->offsets[first] <= VECTOR_BYTES)
    return count;
  uint64_t size = 0;
  for (uint32_t i = 0; i < count; i++) {
    size += pq_view_string(view, pq_view_entry(view, slots ? slots[first + i] : first + i)).size;
    if (size > VECTOR_BYTES) return PQ_MAX(i, 1);
  }
  return count;
}

static uint32_t sizes_that_fit(const pq_outcome_source *source, uint32_t first, uint32_t count) {
  uint64_t size = 0;
  for (uint32_t i = 0; i < count; i++) {
    uint32_t row = source->rows ? source->rows[first + i] : first + i;
    if (row != PQ_MISSING_ROW) size += source->column.sizes[row];
    if (size > VECTOR_BYTES) return PQ_MAX(i, 1);
  }
  return count;
}

static uint32_t vector_rows(const reducer *self, const morsel *rows) {
  const pq_reader *readers = self->reduction->readers + rows->stretch->first_reader;
  uint32_t count = (uint32_t)(VECTOR_BYTES / fixed_size(self, readers) + 1);
  count = PQ_MIN(PQ_MIN(count, self->vector_rows), rows->end - rows->first);
  for (uint32_t i = 0; i < self->reduction->program->reader_count; i++) {
    if (readers[i].kind == PQ_READ_STRING)
      count = rows_that_fit(&readers[i].view, rows->stretch->slots, rows->first, count);
    if (readers[i].kind == PQ_READ_OUTCOME && readers[i].outcome.column.sizes)
      count = sizes_that_fit(&readers[i].outcome, rows->first, count);
  }
  return count;
}

static pq_status reduce_morsel(const reducer *self, pq_evaluator *evaluator, pq_share **shares,
                               morsel rows, pq_error *error) {
  const pq_reduction *reduction = self->reduction;
  pq_status status = pq_context_check(self->sinks[0]->context, error);
  while (status == PQ_OK && rows.first < rows.end) {
    if (pq_crew_stopped(&self->job->crew)) return pq_fail(error, PQ_STOPPED, "interrupted");
    uint32_t count = vector_rows(self, &rows);
    pq_output_rows kept = {.bench = &evaluator->bench,
                           .outputs = evaluator->outputs,
                           .position = rows.stretch->first_row + rows.first};
    status = pq_evaluator_run(evaluator, rows.stretch, rows.first, count, error);
    rows.first += count;
    if (evaluator->bench.count == 0) continue;
    for (uint32_t i = 0; status == PQ_OK && i < pq_reduction_sink_count(reduction); i++) {
      if (reduction->grouping_count > 0) kept.feed = &reduction->groupings[i];
      status = self->sinks[i]->methods->add(self->sinks[i], shares[i], &kept, error);
      shares[i]->is_fresh = false;
    }
  }
  pq_cpu_sink *sink = self->sinks[0];
  return status == PQ_OK && sink->keeps_order ? sink->methods->flush(sink, shares[0], error)
                                              : status;
}

static pq_status run_task(void *context, size_t index, pq_error *error) {
  (void)index;
  reducer *self = context;
  const pq_reduction *reduction = self->reduction;
  uint32_t sink_count = pq_reduction_sink_count(reduction);
  morsel rows;
  if (!take_morsel(self, &rows)) return PQ_OK;
  uint64_t clock = pq_now_ns();
  pq_share **shares = pq_calloc(sink_count, sizeof(pq_share *));
  if (!shares) return pq_no_memory(error);

  pq_evaluator evaluator = {0};
  pq_status status =
      pq_evaluator_open(&evaluator, reduction, &self->job->host, self->vector_rows, error);
  for (uint32_t i = 0; status == PQ_OK && i < sink_count; i++)
    status = pq_cpu_sink_enter(self->sinks[i], &shares[i], error);
  while (status == PQ_OK) {
    status = reduce_morsel(self, &evaluator, shares, rows, error);
    if (!take_morsel(self, &rows)) break;
  }
  if (status != PQ_OK) {
    pthread_mutex_lock(&self->lock);
    self->stretch = reduction->stretch_count;
    pthread_mutex_unlock(&self->lock);
  }
  for (uint32_t i = 0; i < sink_count; i++)
    (status == PQ_OK ? pq_cpu_sink_leave : pq_cpu_sink_abandon)(self->sinks[i], shares[i]);
  pq_evaluator_close(&evaluator);
  pq_free((void *)shares);
  PQ_ADD(self->job->work.evaluate_ns, pq_lap_ns(&clock));
  return status;
}

pq_status pq_cpu_reduce(pq_job *job, const pq_reduction *reduction, pq_cpu_sink *const *sinks,
                        pq_error *error) {
  const pq_program *program = reduction->program;
  pq_context *context = sinks[0]->context;
  reducer self = {
      .job = job, .reduction = reduction, .sinks = sinks, .lock = PTHREAD_MUTEX_INITIALIZER};
  for (uint32_t i = 0; i < program->constant_count; i++)
    self.longest_constant = PQ_MAX(self.longest_constant, program->constants[i].size);
  size_t row_size =
      (program->output_count + program->register_count + PQ_SPARE_SLABS) * sizeof(pq_cell);
  size_t most_size = PQ_MIN(pq_context_working_size(context, 1), MORSEL_BYTES);
  self.vector_rows = PQ_CHUNK;
  while (self.vector_rows > 4 && self.vector_rows * row_size > most_size) self.vector_rows /= 2;
  for (uint32_t i = 0; i < pq_reduction_sink_count(reduction); i++)
    self.vector_rows = PQ_MIN(self.vector_rows, sinks[i]->most_rows);

  uint64_t morsels = 0;
  for (uint32_t i = 0; i < reduction->stretch_count; i++) {
    const pq_stretch *stretch = &reduction->stretches[i];
    morsels += (stretch->row_count - 1) / morsel_rows(&self, stretch) + 1;
  }
  size_t tasks = PQ_MIN(morsels, PQ_MIN(PQ_MAX(job->crew.threads, 1), context->crew.threads));
  pq_status status = pq_parallel_for(&job->crew, tasks, run_task, &self, error);
  pthread_mutex_destroy(&self.lock);
  if (status == PQ_OK) PQ_ADD(job->work.host_evaluated_rows, reduction->row_count);
  return status;
}
