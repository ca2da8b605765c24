/* The rows of an execution, as cells or as chunks. With device=auto, a query whose GPU fails before
 * its first row is executed again on the CPU. One that meets a value that its rewrites cannot take
 * is executed again from its cautious plan. */
#include "exec/answer.h"

#include "base/interrupt.h"
#include "base/memory.h"
#include "exec/execution.h"
#include "exec/scanning/early_scans.h"
#include "exec/shards/partial_step.h"
#include "exec/shared_result.h"
#include "exec/transfer.h"

enum { MOST_CELLS = 4096 }; /* of the rows given at once, unless one row has more */

struct pq_answer {
  const pq_query *query;
  pq_scan_request request;
  pq_table_access tables;
  pq_fallback *fallback;
  unsigned fork_count;
  pq_plan_run run;
  bool has_run, wants_host;
  pq_producer *execution; /* of the root; NULL if it could not be opened */
  bool has_started;
  uint32_t restarts;
  pq_stepper stepper; /* holds the late texts of the rows last given */
  pq_window window;   /* its rows that are yet to be given */
  pq_chunk *chunks;   /* or those */
  size_t most_rows;
  pq_cell cells[];
};

static pq_status give_snapshot(void *context, void *handle, pq_snapshot **out, pq_error *error) {
  (void)handle, (void)error;
  *out = context;
  return PQ_OK;
}

pq_table_access pq_access_to_one_table(pq_snapshot *snapshot) {
  return (pq_table_access){.snapshot = give_snapshot, .context = snapshot};
}

static void end_run(pq_answer *self) {
  if (!self->has_run) return;
  __atomic_store_n(&self->run.context.is_stopped, true, __ATOMIC_RELAXED);
  pq_chunks_free(self->chunks);
  self->chunks = NULL;
  pq_early_scans_free(&self->run);
  pq_producer_close(&self->execution);
  pq_shared_results_free(&self->run);
  pq_plan_run_close(&self->run);
  self->has_run = false;
}

static pq_status start_run(pq_answer *self, pq_error *error) {
  pq_plan_run *run = &self->run;
  self->has_run = true;
  pq_status status =
      pq_plan_run_open(run, self->query, &self->request, &self->tables, self->fallback, error);
  run->open_query = pq_execution_open;
  if (status == PQ_OK && self->query->partial_top) {
    status = pq_partial_step_open(run, self->query->partial_top, &self->execution, error);
  } else if (status == PQ_OK) {
    status = pq_execution_open(run, self->query, (pq_demand){.wants_host = self->wants_host}, NULL,
                               &self->execution, error);
  }
  if (status != PQ_OK) end_run(self);
  return status;
}

pq_status pq_answer_open(const pq_query *query, const pq_table_access *tables, bool wants_host,
                         const pq_settings *settings, uint64_t length_limit, pq_fallback *fallback,
                         const pq_watch *watch, pq_answer **out, pq_error *error) {
  size_t most_rows = MOST_CELLS / query->column_count + 1;
  pq_answer *self = pq_malloc(sizeof *self + most_rows * query->column_count * sizeof(pq_cell));
  *out = NULL;
  if (!self) return pq_no_memory(error);
  *self =
      (pq_answer){.query = query,
                  .request = {.settings = *settings, .length_limit = length_limit, .watch = *watch},
                  .tables = *tables,
                  .wants_host = wants_host,
                  .fallback = fallback,
                  .stepper.fallback = fallback,
                  .fork_count = pq_fork_count(),
                  .most_rows = most_rows};
  pq_status status = start_run(self, error);
  if (status == PQ_OK) {
    *out = self;
  } else {
    pq_answer_close(self);
  }
  return status;
}

/* Whether rows that the operators held on the GPU may have been lost, and the CPU may take over. A
 * scan that only streams goes on by itself. */
static bool should_leave_gpu(pq_answer *self, pq_status status) {
  const pq_query *root = self->query;
  if ((status != PQ_GPU && status != PQ_NO_MEMORY) || self->request.avoids_gpu ||
      (root->source == PQ_SOURCE_SCAN && pq_query_streams(root))) {
    return false;
  }
  for (uint32_t i = 0; i < self->run.query_count; i++) {
    const pq_query *query = pq_plan_run_query(&self->run, i);
    if (query->source != PQ_SOURCE_SCAN) continue;
    const pq_options *options = &query->table->options;
    if ((options->has_device ? options->device : self->request.settings.device) == PQ_DEVICE_GPU)
      return false;
  }
  pthread_mutex_lock(&self->run.device.lock);
  bool is_attached = self->run.device.operators != NULL;
  pthread_mutex_unlock(&self->run.device.lock);
  return is_attached;
}

static pq_status pull(pq_answer *self, bool as_chunks, pq_error *error) {
  return as_chunks ? self->execution->next(self->execution, &self->chunks, error)
                   : pq_execution_next_window(self->execution, &self->window, error);
}

static pq_status start_again(pq_answer *self, bool as_chunks, pq_error *error) {
  self->restarts++;
  end_run(self);
  pq_status status = start_run(self, error);
  return status == PQ_OK ? pull(self, as_chunks, error) : status;
}

/* A PQ_INVALID that has another cause than a rewrite comes again from the cautious plan. */
static pq_status next_rows(pq_answer *self, bool as_chunks, pq_error *error) {
  __atomic_store_n(&self->run.context.caller, pthread_self(), __ATOMIC_RELAXED);
  pq_interrupt before = pq_interrupt_set((pq_interrupt){.watch = &self->request.watch});
  pq_status status = pull(self, as_chunks, error);
  while (status != PQ_OK && self->execution && !self->has_started) {
    if (status == PQ_INVALID && self->query->cautious_plan) {
      self->query = self->query->cautious_plan;
    } else if (should_leave_gpu(self, status)) {
      self->request.avoids_gpu = true;
    } else {
      break;
    }
    status = start_again(self, as_chunks, error);
  }
  (void)pq_interrupt_set(before);
  self->has_started = true;
  if (self->execution) pq_plan_run_end_progress(&self->run);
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

pq_status pq_answer_check_fork(unsigned fork_count, pq_error *error) {
  if (fork_count == pq_fork_count()) return PQ_OK;
  return pq_fail(error, PQ_INVALID, "a query cannot go on in a forked process: run it again");
}

pq_status pq_answer_next(pq_answer *self, const pq_cell **cells, size_t *count, pq_error *error) {
  pq_window *window = &self->window;
  *cells = self->cells;
  *count = 0;
  pq_status status = pq_answer_check_fork(self->fork_count, error);
  if (status == PQ_OK && window->first == window->end) status = next_rows(self, false, error);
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

pq_status pq_answer_next_chunks(pq_answer *self, bool on_host, pq_chunk **out, pq_error *error) {
  *out = NULL;
  pq_status status = pq_answer_check_fork(self->fork_count, error);
  if (status != PQ_OK) return status;
  pq_context_settle(&self->run.context);
  if (!self->chunks) status = next_rows(self, true, error);
  if (status == PQ_OK && self->chunks && on_host)
    status = pq_fetch_first_chunk(&self->run.device, &self->chunks, error);
  if (status != PQ_OK) return status;
  pq_chunk **end = out;
  for (*out = self->chunks; *end && !(on_host && (*end)->is_on_gpu);) end = &(*end)->next;
  self->chunks = *end;
  *end = NULL;
  return PQ_OK;
}

void pq_answer_stats(pq_answer *self, pq_stats *out) {
  *out = (pq_stats){0};
  if (self->execution && self->fork_count == pq_fork_count()) pq_plan_run_stats(&self->run, out);
  out->restarts = self->restarts;
}

const pq_operator_stats *pq_answer_operators(pq_answer *self, uint32_t *count) {
  pq_stats ignored;
  pq_answer_stats(self, &ignored);
  *count = self->execution ? self->run.query_count : 0;
  return self->execution ? self->run.operators : NULL;
}

/* After a fork the threads stayed with the parent, and one of them may have held any lock. */
void pq_answer_close(pq_answer *self) {
  if (!self || self->fork_count != pq_fork_count()) return;
  end_run(self);
  pq_stepper_clear(&self->stepper);
  pq_free(self);
}
