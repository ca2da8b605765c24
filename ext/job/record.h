/* Rows of a query's result in Arrow's layout, all in one buffer on the host or on the device. A
 * back end measures the strings, lays the buffer out, and then fills it. */
#ifndef PQ_JOB_RECORD_H
#define PQ_JOB_RECORD_H

#include "base/memory.h"
#include "column/chunk.h"
#include "expr/arrow_values.h"

/* A misfit is its row, shifted left by this, and its pq_cell_type. */
enum { PQ_MISFIT_SHIFT = 8 };
#define PQ_NO_MISFIT UINT64_MAX

typedef struct pq_record_column {
  pq_arrow_type type;
  uint64_t byte_count;              /* of its strings */
  uint64_t validity, values, bytes; /* where these start in the buffer. Offsets are the values */
  uint64_t null_count;
  uint64_t misfit; /* the first value that does not fit */
} pq_record_column;

/* The caller sets all but the buffer, and each column's type. */
typedef struct pq_record {
  pq_record_column *columns;
  uint32_t column_count, row_count;
  pq_buffer buffer; /* stays empty if 32-bit offsets cannot span some column's strings */
} pq_record;

/* Once the strings have been counted. Gives the size of the buffer, or 0 if they are too many. */
static inline uint64_t pq_record_lay_out(pq_record *self) {
  enum { ALIGNMENT = 64 };
  uint64_t size = 0, rows = self->row_count;
  for (uint32_t k = 0; k < self->column_count; k++) {
    pq_record_column *column = &self->columns[k];
    uint64_t width = pq_arrow_width(column->type), bitmap = pq_round_up(rows / 8 + 1, ALIGNMENT);
    if (column->byte_count > INT32_MAX) return 0;
    column->validity = size;
    column->values = size += bitmap;
    column->bytes = size += width ? pq_round_up((rows + 1) * width, ALIGNMENT) : bitmap;
    if (pq_arrow_has_bytes(column->type)) size += pq_round_up(column->byte_count + 1, ALIGNMENT);
    column->null_count = 0;
    column->misfit = PQ_NO_MISFIT;
  }
  return size;
}

#endif
