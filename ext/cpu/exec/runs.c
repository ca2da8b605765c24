#include "cpu/exec/runs.h"

#include "base/memory.h"
#include "cpu/exec/builder.h"
#include "cpu/exec/sort.h"

enum { LARGEST_RUN = 16 << 20, FEWEST_ROWS = 8, FEWEST_FOR_A_LIMIT = 8192 };

typedef struct run_share {
  pq_share base;
  pq_builder rows;
  pq_buffer scratch;
} run_share;

static pq_status open_share(pq_cpu_sink *sink, pq_share *share, pq_error *error) {
  const pq_runs *self = (pq_runs *)sink;
  run_share *own = (run_share *)share;
  pq_status status = pq_builder_open(&own->rows, sink->context, self->column_count, sink->capacity,
                                     self->text_capacity, error);
  if (status != PQ_OK) return status;
  return pq_context_take(sink->context, (size_t)sink->capacity * PQ_SORT_ROW_SIZE, &own->scratch,
                         error);
}

static void close_share(pq_share *share) {
  run_share *own = (run_share *)share;
  pq_context_give(own->rows.context, &own->scratch);
  pq_builder_close(&own->rows);
}

static void offer_as_best(pq_runs *self, const pq_chunk *run) {
  if (run->row_count < self->ordering->limit) return;
  size_t last = run->row_count - 1;
  pthread_mutex_lock(&self->sink.lock);
  const pq_chunk *best = self->best;
  if (!best || pq_compare_rows(self->ordering, run->columns, last, best->columns, last) < 0)
    __atomic_store_n(&self->best, run, __ATOMIC_RELEASE);
  pthread_mutex_unlock(&self->sink.lock);
}

static pq_status write_run(pq_runs *self, const pq_column *columns, const uint32_t *order,
                           uint32_t row_count, pq_error *error) {
  uint32_t count = (uint32_t)PQ_MIN(row_count, self->ordering->limit);
  pq_chunk *run = pq_pack_describe(columns, self->column_count, order, count);
  pq_status status = run ? pq_collection_place(self->sorted, run, error) : pq_no_memory(error);
  if (status != PQ_OK) {
    pq_chunks_free(run);
    return status;
  }
  pq_pack_fill(columns, order, run);
  status = pq_collection_add(self->sorted, run, error);
  if (status == PQ_OK) offer_as_best(self, run);
  return status;
}

static pq_status flush(pq_cpu_sink *sink, pq_share *share, pq_error *error) {
  pq_runs *self = (pq_runs *)sink;
  run_share *own = (run_share *)share;
  const pq_column *columns = own->rows.columns;
  if (own->rows.count == 0) return PQ_OK;
  const uint32_t *order = pq_cpu_sort(self->ordering, columns, own->rows.count, own->scratch.data);
  pq_status status = write_run(self, columns, order, own->rows.count, error);
  pq_builder_clear(&own->rows);
  return status;
}

static pq_status pass(pq_cpu_sink *sink, const pq_chunk *rows, pq_error *error) {
  return write_run((pq_runs *)sink, rows->columns, NULL, rows->row_count, error);
}

/* Choose the rows that come before the last row of a run, and count them. */
static uint32_t choose_rows(const pq_ordering *ordering, const pq_chunk *run,
                            const pq_register *outputs, uint32_t count, uint32_t *chosen) {
  uint32_t tied[PQ_CHUNK];
  uint32_t chosen_count = 0;
  for (uint32_t i = 0; i < count; i++) tied[i] = i;
  for (uint32_t k = 0; count > 0 && k < ordering->term_count; k++) {
    pq_sort_term term = ordering->terms[k];
    const pq_register vector = outputs[term.column];
    pq_cell bound = pq_column_at(&run->columns[term.column], run->row_count - 1);
    bool are_integers =
        vector.form == PQ_FORM_INTEGERS && !vector.nulls && bound.type == PQ_CELL_INTEGER;
    int before = term.is_descending ? 1 : -1;
    uint32_t tied_count = 0;
    for (uint32_t i = 0; i < count; i++) {
      uint32_t row = tied[i];
      int order = are_integers ? (vector.integers[row] > bound.integer) -
                                     (vector.integers[row] < bound.integer)
                               : pq_cell_compare(pq_vector_at(&vector, row), bound);
      if (order == before) chosen[chosen_count++] = row;
      tied[tied_count] = row;
      tied_count += order == 0;
    }
    count = tied_count;
  }
  return chosen_count;
}

static pq_status make_room(pq_cpu_sink *sink, run_share *own, uint32_t count, pq_error *error) {
  return pq_builder_is_full(&own->rows, count) ? flush(sink, &own->base, error) : PQ_OK;
}

static pq_status add(pq_cpu_sink *sink, pq_share *share, const pq_output_rows *rows,
                     pq_error *error) {
  pq_runs *self = (pq_runs *)sink;
  run_share *own = (run_share *)share;
  uint32_t chosen[PQ_CHUNK];
  uint32_t count = rows->bench->count;
  const pq_chunk *best = __atomic_load_n(&self->best, __ATOMIC_ACQUIRE);
  if (best) count = choose_rows(self->ordering, best, rows->outputs, count, chosen);
  pq_status status = make_room(sink, own, count, error);
  if (status != PQ_OK || count == 0) return status;
  for (uint32_t k = 0; k < self->column_count; k++)
    pq_builder_append(&own->rows, k, &rows->outputs[k], best ? chosen : NULL, count);
  own->rows.count += count;
  return pq_builder_check(&own->rows, error);
}

static pq_status absorb(pq_cpu_sink *sink, pq_share *share, const pq_chunk *chunk, uint32_t first,
                        uint32_t count, pq_error *error) {
  run_share *own = (run_share *)share;
  pq_status status = make_room(sink, own, count, error);
  if (status != PQ_OK) return status;
  pq_builder_add_rows(&own->rows, chunk->columns, first, count);
  return pq_builder_check(&own->rows, error);
}

static const pq_sink_methods methods = {
    sizeof(run_share), open_share, close_share, add, absorb, flush, pass};

/* With a small limit, short runs soon give a row by which to turn the others away. */
pq_status pq_runs_open(pq_runs *self, pq_context *context, const pq_ordering *ordering,
                       uint32_t column_count, pq_error *error) {
  size_t size = PQ_MIN(pq_context_working_size(context, 2), LARGEST_RUN);
  uint64_t capacity = size / (column_count * PQ_BUILDER_CELL_SIZE + PQ_SORT_ROW_SIZE);
  if (ordering->limit < capacity)
    capacity = PQ_MIN(capacity, 4 * ordering->limit + FEWEST_FOR_A_LIMIT);
  capacity = PQ_MAX(capacity, FEWEST_ROWS);
  *self = (pq_runs){.ordering = ordering,
                    .column_count = column_count,
                    .text_capacity = size,
                    .sorted = pq_collection_create(context)};
  pq_cpu_sink_init(&self->sink, &methods, context, (uint32_t)PQ_MIN(capacity / 2, PQ_CHUNK));
  self->sink.capacity = (uint32_t)capacity;
  return self->sorted ? PQ_OK : pq_no_memory(error);
}

void pq_runs_close(pq_runs *self) {
  pq_cpu_sink_close(&self->sink);
  pq_collection_free(self->sorted);
}
