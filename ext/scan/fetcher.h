/* Reads single cells of the columns that a scan does not read. If the caller takes one column after
 * another in a row, as SELECT * does, the next ones are fetched ahead in growing blocks. A fault in
 * a column that was fetched ahead is reported only when that column is asked for. */
#ifndef PQ_SCAN_FETCHER_H
#define PQ_SCAN_FETCHER_H

#include "scan/batch/pipeline.h"

enum { PQ_MOST_FETCHED = 256 };

typedef struct pq_fetcher {
  /* Set by the owner; the rest starts as zeros. */
  pq_scan_state *scan_state;
  const pq_scan_request *request;
  const pq_vector *const *running; /* by the table's column number; NULL if the scan lacks it */

  pq_range range; /* the row of the last cell */
  /* The last cell's column, and how many columns in order came just before it. */
  uint32_t last, streak;
  pq_pipeline *pipeline; /* holds the block */
  const pq_vector *vectors;
  uint32_t count, columns[PQ_MOST_FETCHED];
} pq_fetcher;

/* The cell in the first row of `range`, as slot 0 of *out, which is valid until the next call. */
pq_status pq_fetcher_get(pq_fetcher *fetcher, const pq_range *range, uint32_t column,
                         uint8_t url_copy, const pq_vector **out, pq_error *error);

/* Free the block. Call this also before the input of its row is released. */
void pq_fetcher_clear(pq_fetcher *fetcher);

#endif
