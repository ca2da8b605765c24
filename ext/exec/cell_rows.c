#include "exec/cell_rows.h"

#include "base/memory.h"
#include "cpu/exec/builder.h"

enum { FIRST_ROWS = 256, MOST_ROWS = 16 << 10, MOST_SIZE = 1 << 20 };

typedef struct cell_rows {
  pq_producer base;
  pq_plan_run *run;
  const pq_query *query;
  void *cursor; /* of an ordinary table */
  bool has_cursor, has_ended;
  uint64_t row_count; /* so far */
  pq_builder rows;
  uint32_t columns[];
} cell_rows;

static pq_status add_row(cell_rows *self, pq_error *error) {
  const pq_query *query = self->query;
  pq_builder *rows = &self->rows;
  const pq_cell *cells = NULL;
  if (self->has_cursor) {
    pq_status status = self->run->tables.next_row(self->cursor, &cells, error);
    if (status != PQ_OK) return status;
  }
  self->has_ended = self->has_cursor ? !cells : self->row_count == query->value_count;
  if (self->has_ended) return PQ_OK;
  for (uint32_t k = 0; k < rows->column_count; k++) {
    pq_cell cell =
        cells ? cells[k] : query->values[self->row_count * query->value_width + self->columns[k]];
    if (!(rows->columns[k].type_mask & PQ_TYPE_BIT(cell.type)))
      pq_builder_admit(rows, k, PQ_TYPE_BIT(cell.type));
    pq_builder_put(rows, &rows->columns[k], rows->count, cell);
  }
  rows->count++;
  self->row_count++;
  return pq_builder_check(rows, error);
}

static pq_status next(pq_producer *base, pq_chunk **out, pq_error *error) {
  cell_rows *self = (cell_rows *)base;
  pq_builder *rows = &self->rows;
  uint64_t most = PQ_MAX(self->row_count, FIRST_ROWS);
  *out = NULL;
  pq_builder_clear(rows);
  pq_status status = pq_context_check(rows->context, error);
  while (status == PQ_OK && !self->has_ended && rows->count < most && !pq_builder_is_full(rows, 1))
    status = add_row(self, error);
  if (status != PQ_OK || rows->count == 0) return status;
  return pq_pack_chunk(rows->context, rows->columns, rows->column_count, NULL, rows->count, out,
                       error);
}

static void close_rows(pq_producer *base) {
  cell_rows *self = (cell_rows *)base;
  if (self->has_cursor) self->run->tables.close_rows(self->cursor);
  pq_builder_close(&self->rows);
  pq_free(self);
}

pq_status pq_cell_rows_open(pq_plan_run *run, const pq_query *query, pq_producer **out,
                            pq_error *error) {
  uint32_t reader_count = query->stages->program.reader_count, count = 0;
  cell_rows *self = pq_malloc(sizeof *self + reader_count * sizeof(uint32_t));
  *out = (pq_producer *)self;
  if (!self) return pq_no_memory(error);
  *self = (cell_rows){.base = {next, close_rows}, .run = run, .query = query};
  for (uint32_t i = 0; i < reader_count; i++) {
    if (query->inputs[i].column != PQ_COLUMN_ROWID)
      self->columns[count++] = query->inputs[i].column;
  }
  bool is_table = query->source == PQ_SOURCE_ORDINARY;
  size_t size = PQ_MIN(pq_context_working_size(&run->context, 2), MOST_SIZE);
  size_t rows =
      PQ_MIN(size / (count * PQ_BUILDER_CELL_SIZE + 1), is_table ? MOST_ROWS : query->value_count);
  pq_status status = pq_builder_open(&self->rows, &run->context, count, (uint32_t)rows + 1,
                                     is_table ? size : 0, error);
  if (status != PQ_OK || !is_table) return status;
  status = run->tables.open_rows(run->tables.context, query->handle, self->columns, count,
                                 &self->cursor, error);
  self->has_cursor = status == PQ_OK;
  return status;
}
