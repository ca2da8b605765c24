/* Copies of a scan's rows that need neither their batch nor their file. Cells stay as stored, so a
 * value that the mapping cannot hold fails only if it is read. */
#ifndef PQ_EXEC_RUN_H
#define PQ_EXEC_RUN_H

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
void pq_run_shape_free(pq_run_shape *shape);

size_t pq_run_size(const pq_run_shape *shape, const pq_rows *rows); /* a multiple of 8 */
pq_run *pq_run_copy(const pq_run_shape *shape, const pq_rows *rows, void *memory);

pq_rows pq_run_show(pq_run_shape *shape, const pq_run *run);
pq_rows pq_run_show_row(pq_run_shape *shape, const pq_run *run, uint32_t row);
pq_rows pq_rows_show_row(pq_run_shape *shape, const pq_rows *rows, uint32_t row);

/* The SQL value of a cell of `vector`, which is column `column`; or with no vector, that of
 * PQ_COLUMN_ROWID or PQ_COLUMN_FILE. */
pq_status pq_rows_cell(const pq_table *table, const pq_rows *rows, uint32_t column,
                       const pq_vector *vector, uint32_t row, pq_value *out, pq_error *error);

#endif
