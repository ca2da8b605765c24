/* Each column is a task of its own. */
#include "cpu/exec/record.h"

#include <string.h>

enum { FEWEST_SHARED_ROWS = 4096 };

typedef struct maker {
  const pq_chunk *chunks;
  pq_record *record;
} maker;

static pq_status count_bytes(void *context, size_t index, pq_error *error) {
  const maker *self = context;
  pq_record_column *to = &self->record->columns[index];
  uint64_t count = 0;
  (void)error;
  for (const pq_chunk *chunk = self->chunks; chunk; chunk = chunk->next) {
    const pq_column from = chunk->columns[index];
    if (!pq_arrow_has_bytes(to->type) || !from.sizes) continue;
    for (uint32_t i = 0; i < chunk->row_count; i++) count += pq_column_at(&from, i).size;
  }
  to->byte_count = count;
  return PQ_OK;
}

/* One chunk's part of a column, which starts at the record's row `first`. */
typedef struct piece {
  pq_column from;
  size_t first, count;
  uint8_t *buffer;
} piece;

static void write_validity(piece rows, pq_record_column *to) {
  uint8_t *bits = rows.buffer + to->validity;
  if (!(rows.from.type_mask & PQ_TYPE_BIT(PQ_CELL_NULL))) return;
  uint64_t null_count = 0;
  for (size_t i = 0, row = rows.first; i < rows.count; i++, row++) {
    unsigned is_null = pq_column_type_at(&rows.from, i) == PQ_CELL_NULL;
    bits[row / 8] ^= (uint8_t)(is_null << row % 8);
    null_count += is_null;
  }
  to->null_count += null_count;
}

/* These two give the number of the first row that does not fit, or else the count. */
static size_t write_strings(piece rows, const pq_record_column *to) {
  uint32_t *offsets = (uint32_t *)(void *)(rows.buffer + to->values) + rows.first;
  uint8_t *bytes = rows.buffer + to->bytes;
  uint32_t at = offsets[0], takes = to->type.takes | PQ_TYPE_BIT(PQ_CELL_NULL);
  for (size_t i = 0; i < rows.count; i++) {
    pq_cell cell = pq_column_at(&rows.from, i);
    if (!(takes & PQ_TYPE_BIT(cell.type))) return i;
    if (cell.size > 0) memcpy(bytes + at, cell.bytes, cell.size);
    offsets[i + 1] = at += cell.size;
  }
  return rows.count;
}

static bool has_same_words(const pq_column *from, pq_arrow_type type) {
  if (type.kind == PQ_ARROW_FLOAT64) return pq_column_has_only(from, PQ_CELL_REAL);
  return (type.kind == PQ_ARROW_INT64 || type.kind == PQ_ARROW_TIMESTAMP) &&
         type.takes & PQ_TYPE_BIT(PQ_CELL_INTEGER) && pq_column_has_only(from, PQ_CELL_INTEGER);
}

static size_t write_values(piece rows, const pq_record_column *to) {
  const pq_arrow_type type = to->type;
  uint8_t *values = rows.buffer + to->values;
  uint32_t width = pq_arrow_width(type);
  if (has_same_words(&rows.from, type)) {
    memcpy(values + rows.first * width, rows.from.words, rows.count * width);
    return rows.count;
  }
  for (size_t i = 0, row = rows.first; i < rows.count; i++, row++) {
    pq_arrow_value value;
    if (!pq_arrow_convert(type, pq_column_at(&rows.from, i), &value)) return i;
    if (width > 0) {
      pq_arrow_store(values, row, width, &value);
    } else {
      values[row / 8] |= (uint8_t)(value.words[0] << row % 8);
    }
  }
  return rows.count;
}

static pq_status write_column(void *context, size_t index, pq_error *error) {
  const maker *self = context;
  pq_record_column *to = &self->record->columns[index];
  piece rows = {.buffer = self->record->buffer.data};
  size_t bitmap_size = to->values - to->validity, row_count = self->record->row_count;
  (void)error;
  memset(rows.buffer + to->validity, 0, bitmap_size);
  memset(rows.buffer + to->validity, 0xFF, row_count / 8);
  rows.buffer[to->validity + row_count / 8] = (uint8_t)((1U << row_count % 8) - 1);
  memset(rows.buffer + to->values, 0, pq_arrow_width(to->type) ? sizeof(uint32_t) : bitmap_size);
  for (const pq_chunk *chunk = self->chunks; chunk; chunk = chunk->next, rows.first += rows.count) {
    rows.from = chunk->columns[index];
    rows.count = chunk->row_count;
    write_validity(rows, to);
    size_t end = pq_arrow_has_bytes(to->type) ? write_strings(rows, to) : write_values(rows, to);
    if (end == rows.count) continue;
    to->misfit = (rows.first + end) << PQ_MISFIT_SHIFT | pq_column_type_at(&rows.from, end);
    break;
  }
  return PQ_OK;
}

pq_status pq_cpu_make_record(pq_context *context, const pq_chunk *chunks, pq_record *record,
                             pq_error *error) {
  maker self = {chunks, record};
  pq_crew crew = context->crew;
  if (record->row_count < FEWEST_SHARED_ROWS) crew.threads = 1;
  pq_status status = pq_parallel_for(&crew, record->column_count, count_bytes, &self, error);
  uint64_t size = status == PQ_OK ? pq_record_lay_out(record) : 0;
  if (size == 0) return status;
  status = pq_context_take(context, size, &record->buffer, error);
  return status == PQ_OK ? pq_parallel_for(&crew, record->column_count, write_column, &self, error)
                         : status;
}
