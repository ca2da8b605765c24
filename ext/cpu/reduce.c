/* Reducing a batch on the CPU. Each task has an evaluator and tallies of its own, and takes shares
 * of the rows until none is left. Shares and chunks have fewer rows where strings are long. */
#include "base/clock.h"
#include "base/memory.h"
#include "cpu/evaluator.h"
#include "cpu/stages.h"
#include "cpu/tally.h"

enum {
  SHARE_BYTES = 1 << 20,
  CHUNK_BYTES = 256 << 10,
  BUDGET_FOR_A_TASK = 32 << 20, /* its evaluator and tallies take up to about a sixteenth of this */
  SHORT_STRING = 128,
  UNKNOWN_SIZE = 4096, /* what a value that must be rendered is taken to have */
};

typedef struct reducer {
  pq_job *job;
  const pq_reduction *reduction;
  uint32_t chunk_rows;
  uint32_t longest_constant;
  pthread_mutex_t lock;
  uint32_t stretch, row; /* the next to be taken */
} reducer;

typedef struct share {
  const pq_stretch *stretch;
  uint32_t first, end;
} share;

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

static uint32_t share_rows(const reducer *self, const pq_stretch *stretch) {
  const pq_reader *readers = self->reduction->readers + stretch->first_reader;
  uint64_t size = fixed_size(self, readers);
  for (uint32_t i = 0; i < self->reduction->program->reader_count; i++) {
    const pq_view *view = &readers[i].view;
    if (readers[i].kind == PQ_READ_STRING && view->entry_count > 0)
      size += view->offsets[view->entry_count] / view->entry_count;
  }
  return (uint32_t)PQ_MIN(SHARE_BYTES / size + 1, PQ_CPU_ROWS);
}

static bool take_share(reducer *self, share *out) {
  pthread_mutex_lock(&self->lock);
  bool is_left = self->stretch < self->reduction->stretch_count;
  if (is_left) {
    const pq_stretch *stretch = &self->reduction->stretches[self->stretch];
    uint32_t rows = share_rows(self, stretch);
    *out = (share){stretch, self->row, self->row + PQ_MIN(rows, stretch->row_count - self->row)};
    self->row = out->end < stretch->row_count ? out->end : 0;
    self->stretch += self->row == 0;
  }
  pthread_mutex_unlock(&self->lock);
  return is_left;
}

/* How many of these rows have strings of no more than CHUNK_BYTES; at least 1. */
static uint32_t rows_that_fit(const pq_view *view, const uint32_t *slots, uint32_t first,
                              uint32_t count) {
  if (view->entry_count == 0 || view->offsets[view->entry_count] <= SHORT_STRING) return count;
  if (!view->values && !slots && view->offsets[first + count] - view->offsets[first] <= CHUNK_BYTES)
    return count;
  uint64_t size = 0;
  for (uint32_t i = 0; i < count; i++) {
    size += pq_view_string(view, pq_view_entry(view, slots ? slots[first + i] : first + i)).size;
    if (size > CHUNK_BYTES) return PQ_MAX(i, 1);
  }
  return count;
}

static uint32_t chunk_rows(const reducer *self, const share *rows) {
  const pq_reader *readers = self->reduction->readers + rows->stretch->first_reader;
  uint32_t count = (uint32_t)(CHUNK_BYTES / fixed_size(self, readers) + 1);
  count = PQ_MIN(PQ_MIN(count, self->chunk_rows), rows->end - rows->first);
  for (uint32_t i = 0; i < self->reduction->program->reader_count; i++) {
    if (readers[i].kind == PQ_READ_STRING)
      count = rows_that_fit(&readers[i].view, rows->stretch->slots, rows->first, count);
  }
  return count;
}

static pq_status reduce_share(const reducer *self, pq_evaluator *evaluator, pq_tally *tallies,
                              share rows, pq_error *error) {
  pq_status status = PQ_OK;
  while (status == PQ_OK && rows.first < rows.end) {
    if (pq_crew_stopped(&self->job->crew)) return pq_fail(error, PQ_STOPPED, "interrupted");
    uint32_t count = chunk_rows(self, &rows);
    status = pq_evaluator_run(evaluator, rows.stretch, rows.first, count, error);
    rows.first += count;
    if (evaluator->bench.count == 0) continue;
    for (uint32_t i = 0; status == PQ_OK && i < self->reduction->grouping_count; i++)
      status = pq_tally_add(&tallies[i], &evaluator->bench, evaluator->outputs, error);
  }
  return status;
}

static pq_status reduce_shares(void *context, size_t index, pq_error *error) {
  (void)index;
  reducer *self = context;
  const pq_reduction *reduction = self->reduction;
  share rows;
  if (!take_share(self, &rows)) return PQ_OK;
  uint64_t clock = pq_now_ns();
  pq_tally *tallies = pq_calloc(reduction->grouping_count, sizeof *tallies);
  if (!tallies) return pq_no_memory(error);

  pq_account *account = &self->job->host;
  pq_evaluator evaluator = {0};
  pq_status status = pq_evaluator_open(&evaluator, reduction, account, self->chunk_rows, error);
  for (uint32_t i = 0; status == PQ_OK && i < reduction->grouping_count; i++)
    status = pq_tally_open(&tallies[i], reduction, i, account, self->chunk_rows, error);
  while (status == PQ_OK) {
    status = reduce_share(self, &evaluator, tallies, rows, error);
    if (!take_share(self, &rows)) break;
  }
  if (status != PQ_OK) {
    pthread_mutex_lock(&self->lock);
    self->stretch = reduction->stretch_count;
    pthread_mutex_unlock(&self->lock);
  }
  for (uint32_t i = 0; i < reduction->grouping_count; i++) {
    if (status == PQ_OK) status = pq_tally_emit(&tallies[i], error);
    pq_tally_close(&tallies[i]);
  }
  pq_evaluator_close(&evaluator);
  pq_free(tallies);
  PQ_ADD(self->job->work.evaluate_ns, pq_lap_ns(&clock));
  return status;
}

pq_status pq_cpu_reduce(pq_job *job, const pq_reduction *reduction, pq_error *error) {
  const pq_program *program = reduction->program;
  reducer self = {.job = job, .reduction = reduction, .lock = PTHREAD_MUTEX_INITIALIZER};
  for (uint32_t i = 0; i < program->constant_count; i++)
    self.longest_constant = PQ_MAX(self.longest_constant, program->constants[i].size);
  size_t row_size = program->output_count * sizeof(pq_cell);
  for (uint32_t i = 0; i < reduction->grouping_count; i++)
    row_size += pq_record_size(&reduction->groupings[i]);
  self.chunk_rows = PQ_CHUNK;
  while (self.chunk_rows > 4 && self.chunk_rows * row_size > SHARE_BYTES) self.chunk_rows /= 2;

  uint64_t shares = 0;
  for (uint32_t i = 0; i < reduction->stretch_count; i++) {
    const pq_stretch *stretch = &reduction->stretches[i];
    shares += (stretch->row_count - 1) / share_rows(&self, stretch) + 1;
  }
  size_t tasks = PQ_MIN(shares, PQ_MAX(job->crew.threads, 1));
  tasks = PQ_MIN(tasks, job->host.budget->limit / BUDGET_FOR_A_TASK + 1);
  pq_status status = pq_parallel_for(&job->crew, tasks, reduce_shares, &self, error);
  pthread_mutex_destroy(&self.lock);
  if (status == PQ_OK) PQ_ADD(job->work.host_evaluated_rows, reduction->row_count);
  return status;
}
