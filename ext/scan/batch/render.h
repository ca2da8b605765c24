/* A decoded batch's nested columns become JSON text, on the workers. */
#ifndef PQ_SCAN_BATCH_RENDER_H
#define PQ_SCAN_BATCH_RENDER_H

#include "scan/batch/batch.h"

/* Replace each of the batch's vectors that is PQ_RULE_NESTED with one of text, and set *memory to
 * the host memory that this took beyond the arrays. Gives PQ_SPLIT if fewer rows should be tried.
 * If a row cannot be rendered, the batch ends before it and has a late failure. */
pq_status pq_render(pq_batch *batch, uint64_t *memory, pq_error *error);

#endif
