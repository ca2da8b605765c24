/* The rows of an execution as cells. With device=auto, a query whose GPU fails before its first row
 * is executed again on the CPU. One that meets a time with no INTEGER form is executed again from
 * its text plan. */
#include "exec/answer.h"

#include "base/memory.h"
#include "exec/execution.h"

enum { MOST_CELLS = 4096 }; /* of the rows given at once, unless one row has more */

struct pq_answer {
  const pq_query *query;
  pq_scan_request request;
  pq_fallback *fallback;
  unsigned fork_count;
  pq_execution *execution;
  bool has_started;
  uint32_t restarts;
  pq_stepper stepper; /* holds the late texts of the rows last given */
  pq_window window;   /* its rows that are yet to be given */
  size_t most_rows;
  pq_cell cells[];
};

pq_status pq_answer_open(const pq_query *query, pq_snapshot *snapshot, const pq_settings *settings,
                         uint64_t length_limit, pq_fallback *fallback, const pq_watch *watch,
                         pq_answer **out, pq_error *error) {
  size_t most_rows = MOST_CELLS / query->column_count + 1;
  pq_answer *self = pq_malloc(sizeof *self + most_rows * query->column_count * sizeof(pq_cell));
  *out = NULL;
  if (!self) return pq_no_memory(error);
  *self = (pq_answer){.query = query,
                      .request = {.snapshot = snapshot,
                                  .settings = *settings,
                                  .length_limit = length_limit,
                                  .watch = *watch},
                      .fallback = fallback,
                      .stepper.fallback = fallback,
                      .fork_count = pq_fork_count(),
                      .most_rows = most_rows};
  pq_status status = pq_execution_open(query, &self->request, fallback, &self->execution, error);
  if (status == PQ_OK) {
    *out = self;
  } else {
    pq_answer_close(self);
  }
  return status;
}

static bool should_leave_gpu(const pq_answer *self, pq_status status) {
  const pq_options *options = &self->query->table->options;
  pq_device device = options->has_device ? options->device : self->request.settings.device;
  return (status == PQ_GPU || status == PQ_NO_MEMORY) && !self->request.avoids_gpu &&
         device == PQ_DEVICE_AUTO && pq_execution_relies_on_gpu(self->execution);
}

static pq_status start_again(pq_answer *self, pq_error *error) {
  self->restarts++;
  pq_execution_close(self->execution);
  pq_status status =
      pq_execution_open(self->query, &self->request, self->fallback, &self->execution, error);
  return status == PQ_OK ? pq_execution_next(self->execution, &self->window, error) : status;
}

/* A PQ_INVALID that has another cause than a time comes again from the text plan. */
static pq_status next_window(pq_answer *self, pq_error *error) {
  pq_status status = pq_execution_next(self->execution, &self->window, error);
  while (status != PQ_OK && self->execution && !self->has_started) {
    if (status == PQ_INVALID && self->query->text_plan) {
      self->query = self->query->text_plan;
    } else if (should_leave_gpu(self, status)) {
      self->request.avoids_gpu = true;
    } else {
      break;
    }
    status = start_again(self, error);
  }
  self->has_started = true;
  return status;
}

static pq_status write_late_texts(pq_answer *self, size_t rows, pq_error *error) {
  const pq_query *query = self->query;
  pq_status status = PQ_OK;
  pq_stepper_clear(&self->stepper);
  for (uint32_t k = 0; k < query->late_text_count; k++) {
    const pq_late_text *text = &query->late_texts[k];
    for (size_t i = 0; status == PQ_OK && i < rows; i++) {
      pq_cell *cell = &self->cells[i * query->column_count + text->column];
      status = pq_stepper_apply(&self->stepper, &text->step, NULL, *cell, text->format,
                                pq_cell_null(), cell, error);
    }
  }
  return status;
}

pq_status pq_answer_next(pq_answer *self, const pq_cell **cells, size_t *count, pq_error *error) {
  pq_window *window = &self->window;
  *cells = self->cells;
  *count = 0;
  if (self->fork_count != pq_fork_count())
    return pq_fail(error, PQ_INVALID, "a query cannot go on in a forked process: run it again");
  pq_status status = window->first < window->end ? PQ_OK : next_window(self, error);
  if (status != PQ_OK) return status;
  size_t rows = PQ_MIN(window->end - window->first, self->most_rows);
  size_t width = self->query->column_count;
  for (size_t k = 0; rows > 0 && k < width; k++) {
    const pq_column column = window->columns[k];
    for (size_t i = 0, row = window->first; i < rows; i++, row++)
      self->cells[i * width + k] = pq_column_at(&column, window->order ? window->order[row] : row);
  }
  window->first += (uint32_t)rows;
  *count = rows;
  return write_late_texts(self, rows, error);
}

void pq_answer_stats(pq_answer *self, pq_stats *out) {
  *out = (pq_stats){0};
  if (self->execution && self->fork_count == pq_fork_count())
    pq_execution_stats(self->execution, out);
  out->restarts = self->restarts;
}

/* After a fork the threads stayed with the parent, and one of them may have held any lock. */
void pq_answer_close(pq_answer *self) {
  if (!self || self->fork_count != pq_fork_count()) return;
  pq_execution_close(self->execution);
  pq_stepper_clear(&self->stepper);
  pq_free(self);
}
