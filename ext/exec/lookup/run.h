/* Copies of a scan's rows that need neither their batch nor their file. Cells stay as stored, so a
 * value that the mapping cannot hold fails only if it is read.
 *
 * A query's rows take the same form. Their vectors have the rule PQ_RULE_CELLS: each slot is a
 * pq_cell, and the rule's width is the distance from one to the next. */
#ifndef PQ_EXEC_LOOKUP_RUN_H
#define PQ_EXEC_LOOKUP_RUN_H

#include "expr/cell.h"
#include "scan/scan.h"

/* One block of memory. */
typedef struct pq_run {
  pq_rows rows;        /* without `columns` */
  pq_vector vectors[]; /* by place among the shape's columns */
} pq_run;

/* Which columns are copied, and room to show them as pq_rows. What is shown lasts until the next
 * call that shows something. */
typedef struct pq_run_shape {
  uint32_t *columns;
  uint32_t column_count;
  uint32_t *places;        /* by the table's column number; UINT32_MAX if it is not copied */
  const pq_vector **shown; /* likewise; NULL */
  pq_vector *cells;
} pq_run_shape;

/* The request's columns. Free it also after a failure. */
pq_status pq_run_shape_init(pq_run_shape *shape, const pq_scan_request *request, pq_error *error);
/* Likewise for all the `count` columns of a query. */
pq_status pq_run_shape_init_all(pq_run_shape *shape, uint32_t count, pq_error *error);
void pq_run_shape_free(pq_run_shape *shape);

size_t pq_run_size(const pq_run_shape *shape, const pq_rows *rows); /* a multiple of 16 */
pq_run *pq_run_copy(const pq_run_shape *shape, const pq_rows *rows, void *memory);

pq_rows pq_run_show(pq_run_shape *shape, const pq_run *run);
pq_rows pq_run_show_row(pq_run_shape *shape, const pq_run *run, uint32_t row);

/* Rows that lie side by side. Each has `width` cells, of which the first are the shape's columns.
 * The caller sets first_rowid. */
pq_rows pq_cells_show(pq_run_shape *shape, const pq_cell *cells, uint32_t width, uint32_t count);

static inline const pq_cell *pq_vector_cell(const pq_vector *vector, size_t slot) {
  return (const pq_cell *)(const void *)(vector->array.values + slot * vector->rule.width);
}

static inline pq_literal pq_literal_of_cell(const pq_cell *cell) {
  if (cell->type == PQ_CELL_INTEGER)
    return (pq_literal){.type = PQ_VALUE_INTEGER, .integer = cell->integer};
  if (cell->type == PQ_CELL_REAL) return (pq_literal){.type = PQ_VALUE_REAL, .real = cell->real};
  if (!pq_cell_has_bytes(*cell)) return (pq_literal){.type = PQ_VALUE_NULL};
  return (pq_literal){.type = cell->type == PQ_CELL_TEXT ? PQ_VALUE_TEXT : PQ_VALUE_BLOB,
                      .bytes = cell->bytes,
                      .size = cell->size};
}

/* The SQL value of a cell of `vector`, which is column `column`; or with no vector, that of
 * PQ_COLUMN_ROWID or PQ_COLUMN_FILE. */
pq_status pq_rows_cell(const pq_table *table, const pq_rows *rows, uint32_t column,
                       const pq_vector *vector, uint32_t row, pq_value *out, pq_error *error);

#endif
