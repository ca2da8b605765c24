/* A query's scan, and the result program over the records that come of it. */
#include "exec/answer.h"

#include "base/clock.h"
#include "base/memory.h"
#include "exec/sink.h"
#include "scan/scan.h"

enum { MOST_CELLS = 4096 }; /* of the rows made at once, unless one row has more */

struct pq_answer {
  const pq_query *query;
  pq_watch watch;
  pq_query_sink sink;
  pq_budget budget; /* of the groups */
  pq_scan *scan;    /* NULL once it has ended */
  pq_stats stats;   /* of the scan, by then */
  unsigned fork_count;

  const pq_record_block *block; /* with keeps_rows: the next of the current batch */
  const pq_grouping *shape;
  const uint8_t *records; /* those that are yet to become rows */
  size_t record_count;
  pq_stepper stepper;
  pq_cell *cells;
  size_t most_rows;
  uint32_t places[]; /* see pq_query_sink */
};

/* An input and its url_decode share a column of the scan. */
static pq_status open_scan(pq_answer *self, pq_snapshot *snapshot, const pq_settings *settings,
                           uint64_t length_limit, pq_error *error) {
  const pq_query *query = self->query;
  uint32_t all = query->table->column_count;
  uint32_t *columns = pq_calloc(2ULL * all, sizeof *columns);
  uint8_t *url_copies = pq_calloc(all, 1);
  pq_scan_request request = {.table = query->table,
                             .snapshot = snapshot,
                             .settings = *settings,
                             .columns = columns,
                             .url_copies = url_copies,
                             .conditions = query->conditions,
                             .condition_count = query->condition_count,
                             .length_limit = length_limit,
                             .sink = &self->sink.base,
                             .watch = self->watch};
  pq_status status = columns && url_copies ? PQ_OK : pq_no_memory(error);
  for (uint32_t i = 0; status == PQ_OK && i < query->rows.reader_count; i++) {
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

pq_status pq_answer_open(const pq_query *query, pq_snapshot *snapshot, const pq_settings *settings,
                         uint64_t length_limit, pq_fallback *fallback, const pq_watch *watch,
                         pq_answer **out, pq_error *error) {
  pq_answer *self = pq_calloc(1, sizeof *self + query->rows.reader_count * sizeof(uint32_t));
  *out = NULL;
  if (!self) return pq_no_memory(error);
  self->query = query;
  self->watch = *watch;
  self->fork_count = pq_fork_count();
  self->budget = (pq_budget){.pool = PQ_HOST_POOL, .limit = settings->host_memory};
  self->sink = (pq_query_sink){
      .query = query, .places = self->places, .budget = &self->budget, .fallback = fallback};
  pq_query_sink_init(&self->sink, settings);
  self->stepper.fallback = fallback;
  self->shape = query->groupings;
  self->most_rows = MOST_CELLS / query->column_count + 1;
  self->cells = pq_malloc(self->most_rows * query->column_count * sizeof(pq_cell));

  pq_status status = self->cells ? PQ_OK : pq_no_memory(error);
  if (status == PQ_OK && !query->keeps_rows) {
    status = pq_groups_open(query->groupings, query->grouping_count, &self->budget,
                            settings->threads, &self->sink.groups, error);
    if (status == PQ_OK) self->shape = pq_groups_shape(self->sink.groups);
  }
  if (status == PQ_OK) status = open_scan(self, snapshot, settings, length_limit, error);
  if (status != PQ_OK) {
    pq_answer_close(self);
    self = NULL;
  }
  *out = self;
  return status;
}

/* Wait for a batch that has a product, or for the end of the scan. */
static pq_status scan_on(pq_answer *self, pq_error *error) {
  while (self->scan && !self->block) {
    pq_batch *batch = NULL;
    pq_status status = pq_scan_next_batch(self->scan, &batch, error);
    if (status == PQ_OK && batch && !batch->product) status = pq_watch_check(&self->watch, error);
    if (status != PQ_OK) return status;
    if (batch) {
      self->block = batch->product;
    } else {
      pq_scan_stats(self->scan, &self->stats);
      pq_scan_close(self->scan);
      self->scan = NULL;
    }
  }
  return PQ_OK;
}

static pq_status next_records(pq_answer *self, pq_error *error) {
  const pq_cell *records = NULL;
  pq_status status = scan_on(self, error);
  if (status == PQ_OK && self->block) {
    records = self->block->records;
    self->record_count = self->block->count;
    self->block = self->block->next;
  } else if (status == PQ_OK && self->sink.groups) {
    uint64_t clock = pq_now_ns();
    status = pq_groups_next(self->sink.groups, &self->watch, &records, &self->record_count, error);
    self->sink.merge_ns += pq_lap_ns(&clock);
  }
  self->records = (const uint8_t *)records;
  return status;
}

static pq_cell finish_total(const pq_total *total, pq_outcome_kind kind) {
  if (total->count == 0) return kind == PQ_OUTCOME_TOTAL ? pq_cell_real(0) : pq_cell_null();
  __int128 whole = (__int128)total->high * ((__int128)1 << 64) + total->low;
  if (kind == PQ_OUTCOME_SUM && !total->has_real)
    return pq_cell_of(whole == (int64_t)whole ? PQ_CELL_INTEGER : PQ_CELL_OVERFLOW, (int64_t)whole);
  double sum = (double)whole + total->real;
  return pq_cell_real(kind == PQ_OUTCOME_AVG ? sum / (double)(uint64_t)total->count : sum);
}

static pq_cell read_outcome(const pq_answer *self, const pq_outcome *outcome,
                            const pq_cell *record) {
  const uint64_t *counts = pq_record_counts(self->shape, record);
  switch (outcome->kind) {
    case PQ_OUTCOME_CELL:
      return record[outcome->index];
    case PQ_OUTCOME_COUNT:
      return pq_cell_integer((int64_t)counts[outcome->index]);
    case PQ_OUTCOME_DISTINCT:
      return pq_cell_integer(
          (int64_t)counts[self->query->groupings->count_count + outcome->index - 1]);
    default:
      return finish_total(&pq_record_totals(self->shape, record)[outcome->index], outcome->kind);
  }
}

/* As in SQLite, a sum that overflows fails the query even where the result does not use it. */
static pq_status make_row(pq_answer *self, const pq_cell *record, pq_cell *out, pq_error *error) {
  const pq_program *program = &self->query->result;
  pq_cell registers[PQ_REGISTERS];
#define OPERAND(index) \
  ((index) < PQ_REGISTERS ? registers[index] : program->constants[(index)-PQ_REGISTERS])
  for (const pq_step *step = program->steps; step < program->steps + program->step_count; step++) {
    pq_cell *cell = step->op == PQ_OP_OUTPUT ? &out[step->index] : &registers[step->out];
    if (step->op > PQ_OP_OUTPUT) {
      pq_status status =
          pq_stepper_apply(&self->stepper, step, program->constants, OPERAND(step->a),
                           OPERAND(step->b), OPERAND(step->c), cell, error);
      if (status != PQ_OK) return status;
      continue;
    }
    *cell = step->op == PQ_OP_OUTPUT
                ? OPERAND(step->a)
                : read_outcome(self, &self->query->outcomes[step->index], record);
    if (cell->type == PQ_CELL_OVERFLOW) return pq_fail(error, PQ_INVALID, "integer overflow");
  }
#undef OPERAND
  return PQ_OK;
}

pq_status pq_answer_next(pq_answer *self, const pq_cell **cells, size_t *count, pq_error *error) {
  *cells = self->cells;
  *count = 0;
  if (self->fork_count != pq_fork_count())
    return pq_fail(error, PQ_INVALID, "a query cannot go on in a forked process: run it again");
  pq_stepper_clear(&self->stepper);
  pq_status status = self->record_count > 0 ? PQ_OK : next_records(self, error);
  if (!self->records) return status;
  /* Steps may copy their strings, so long ones end a run of rows early. */
  for (size_t bytes = 0; status == PQ_OK && self->record_count > 0 && *count < self->most_rows &&
                         bytes < self->budget.limit / 64;) {
    const pq_cell *record = (const pq_cell *)(const void *)self->records;
    status = make_row(self, record, self->cells + (*count)++ * self->query->column_count, error);
    for (uint32_t i = 0; i < pq_record_cells(self->shape); i++) bytes += record[i].size;
    self->records += pq_record_size(self->shape);
    self->record_count--;
  }
  return status;
}

void pq_answer_stats(pq_answer *self, pq_stats *out) {
  *out = self->stats;
  if (self->fork_count != pq_fork_count()) return;
  if (self->scan) pq_scan_stats(self->scan, out);
  out->work.merge_ns = __atomic_load_n(&self->sink.merge_ns, __ATOMIC_RELAXED);
  out->peak_host_memory += pq_budget_peak(&self->budget);
  if (self->sink.groups) out->bytes_spilled = pq_groups_spilled(self->sink.groups);
}

/* After a fork the threads stayed with the parent, and one of them may have held any lock. */
void pq_answer_close(pq_answer *self) {
  if (!self || self->fork_count != pq_fork_count()) return;
  pq_scan_close(self->scan);
  pq_groups_close(self->sink.groups);
  pq_stepper_clear(&self->stepper);
  pq_free(self->cells);
  pq_free(self);
}
