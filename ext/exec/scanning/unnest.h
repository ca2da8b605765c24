/* From the decoded leaves of a segment to flat columns, on the back end that has them: the table's
 * unnests are applied, and its routes followed (scan/routes.h).
 *
 * An unnest only counts the rows that it gives. Lists of their parents and slots are made when a
 * column needs them, and a leaf whose slots are just those rows is read where it lies. */
#ifndef PQ_EXEC_SCANNING_UNNEST_H
#define PQ_EXEC_SCANNING_UNNEST_H

#include "exec/scanning/json_cells.h"
#include "job/unnest_methods.h"
#include "scan/batch/batch.h"

/* Set the first three. It holds the arrays of all the batch's segments. */
typedef struct pq_unnester {
  pq_backend_call call; /* on the job that has the nested leaves */
  const pq_batch *batch;
  bool is_on_gpu;
  pq_buffer *buffers;
  size_t buffer_count, buffer_capacity;
  pq_arena arena;
} pq_unnester;

typedef struct pq_flat_column {
  pq_vector vector;
  const pq_json_source *json; /* NULL unless SQLite would have read its values from JSON */
} pq_flat_column;

typedef struct pq_flat_rows {
  /* With an unnest, these are the rows that come of those kept. Otherwise they are the segment's
   * own, kept or not. */
  bool is_unnested;
  uint32_t count;
  const uint32_t *rows; /* if asked for: the segment's row of each; NULL if that is its number */
  int64_t first_position;
  pq_flat_column *columns; /* for each of the projection's, unless there are no rows */
} pq_flat_rows;

typedef struct pq_flat_wants {
  bool rows, positions;
} pq_flat_wants;

/* For a segment whose file has routes. Gives PQ_FOR_HOST if the GPU has leaves that must become
 * JSON, and may give PQ_SPLIT. */
pq_status pq_unnest_segment(pq_unnester *self, uint32_t index, pq_flat_wants wants,
                            pq_flat_rows *out, pq_error *error);

/* For rows that are more than a batch can have: PQ_SPLIT, or an error if they come of one row. */
pq_status pq_unnester_refuse(const pq_unnester *self, pq_error *error);

void pq_unnester_close(pq_unnester *self);

#endif
