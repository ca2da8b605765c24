#include "cpu/exec/ranks.h"

#include "base/memory.h"
#include "cpu/exec/run_reader.h"
#include "cpu/exec/runs.h"

typedef struct ranker {
  pq_context *context;
  uint32_t key_count; /* of the groups; the value and its count come after those */
  pq_groups totals;
  pq_runs runs;

  /* While the sorted rows are read. */
  uint64_t rank, total;
  pq_buffer ranks;
  pq_column *columns;
} ranker;

/* ---- Sorting */

/* Give a sink the keys of some rows, and then these columns. */
static pq_status absorb(const ranker *self, pq_cpu_sink *sink, const pq_column *keys,
                        const pq_column *others, uint32_t other_count, uint32_t row_count,
                        pq_error *error) {
  pq_chunk rows = {.column_count = self->key_count + other_count, .row_count = row_count};
  rows.columns = pq_calloc(rows.column_count, sizeof *rows.columns);
  if (!rows.columns) return pq_no_memory(error);
  memcpy(rows.columns, keys, self->key_count * sizeof *keys);
  memcpy(rows.columns + self->key_count, others, other_count * sizeof *others);
  pq_status status = pq_cpu_sink_absorb(sink, &rows, error);
  pq_free(rows.columns);
  return status;
}

/* These two are each a pq_group_visitor. */
static pq_status add_values(void *context, const pq_column *columns, uint32_t count,
                            pq_error *error) {
  ranker *self = context;
  const pq_column *values = columns + self->key_count;
  pq_status status = absorb(self, &self->runs.sink, columns, values, 2, count, error);
  if (status != PQ_OK) return status;
  return absorb(self, &self->totals.sink, columns, values + 1, 1, count, error);
}

static pq_status add_headings(void *context, const pq_column *columns, uint32_t count,
                              pq_error *error) {
  ranker *self = context;
  pq_column headings[] = {pq_column_for(PQ_TYPE_BIT(PQ_CELL_NULL)), columns[self->key_count]};
  headings[0].words = headings[1].words; /* the word of a NULL means nothing */
  return absorb(self, &self->runs.sink, columns, headings, 2, count, error);
}

static pq_status sort_values(ranker *self, pq_groups *counted, pq_error *error) {
  const pq_state count = {.kind = PQ_STATE_COUNT};
  const pq_grouping shape = {.states = &count, .key_count = self->key_count, .state_count = 1};
  pq_status status = pq_groups_open(&self->totals, self->context, &shape, 2, error);
  if (status == PQ_OK) status = pq_groups_drain(counted, add_values, self, error);
  pq_groups_discard(counted);
  if (status == PQ_OK) status = pq_cpu_sink_finish(&self->totals.sink, error);
  if (status == PQ_OK) status = pq_groups_drain(&self->totals, add_headings, self, error);
  pq_groups_close(&self->totals);
  return status == PQ_OK ? pq_cpu_sink_finish(&self->runs.sink, error) : status;
}

/* ---- Reading */

/* Set self->columns to those of a window and their ranks. The rows stay where they are. */
static pq_status rank_window(ranker *self, const pq_window *window, pq_error *error) {
  size_t size = (size_t)window->end * PQ_RANK_COLUMNS * sizeof(uint64_t);
  if (self->ranks.size < size) {
    pq_context_give(self->context, &self->ranks);
    pq_status status = pq_context_take(self->context, size, &self->ranks, error);
    if (status != PQ_OK) return status;
  }
  const pq_column *values = &window->columns[self->key_count];
  const uint64_t *counts = values[1].words;
  uint64_t *ranks = (uint64_t *)(void *)self->ranks.data, *totals = ranks + window->end;
  for (uint32_t i = 0; i < window->end; i++) {
    uint32_t row = window->order[i];
    bool is_null = pq_column_type_at(values, row) == PQ_CELL_NULL;
    if (is_null && counts[row] > 0) {
      self->rank = 0;
      self->total = counts[row];
    }
    ranks[row] = is_null ? self->total : self->rank;
    totals[row] = self->total;
    if (!is_null) self->rank += counts[row];
  }
  pq_column *added = self->columns + self->key_count + 2;
  memcpy(self->columns, window->columns, (self->key_count + 2) * sizeof *added);
  added[PQ_RANK_OF_VALUE] = added[PQ_TOTAL_OF_GROUP] = pq_column_for(PQ_TYPE_BIT(PQ_CELL_INTEGER));
  added[PQ_RANK_OF_VALUE].words = ranks;
  added[PQ_TOTAL_OF_GROUP].words = totals;
  return PQ_OK;
}

static pq_status read_values(ranker *self, pq_group_visitor *visit, void *context,
                             pq_error *error) {
  pq_run_reader *reader = NULL;
  pq_status status = pq_run_reader_open(self->runs.sorted, self->runs.ordering, 0, &reader, error);
  while (status == PQ_OK) {
    pq_window window;
    status = pq_run_reader_next(reader, &window, error);
    if (status != PQ_OK || window.end == 0) break;
    status = rank_window(self, &window, error);
    if (status == PQ_OK) status = visit(context, self->columns, window.end, error);
  }
  pq_run_reader_close(reader);
  pq_context_give(self->context, &self->ranks);
  return status;
}

pq_status pq_cpu_rank(pq_groups *counted, pq_group_visitor *visit, void *context, pq_error *error) {
  ranker self = {.context = counted->sink.context, .key_count = counted->shape->key_count - 1};
  uint32_t column_count = self.key_count + 2;
  pq_sort_term *terms = pq_calloc(column_count, sizeof *terms);
  /* The count sets a heading apart from the group's own row of NULLs. */
  const pq_ordering ordering = {terms, column_count, PQ_NO_LIMIT};
  for (uint32_t i = 0; terms && i < column_count; i++) terms[i].column = i;
  self.columns = pq_calloc(column_count + PQ_RANK_COLUMNS, sizeof *self.columns);

  pq_status status = pq_runs_open(&self.runs, self.context, &ordering, column_count, error);
  if (status == PQ_OK && !(terms && self.columns)) status = pq_no_memory(error);
  if (status == PQ_OK) status = sort_values(&self, counted, error);
  if (status == PQ_OK) status = read_values(&self, visit, context, error);
  pq_runs_close(&self.runs);
  pq_free(self.columns);
  pq_free(terms);
  return status;
}
