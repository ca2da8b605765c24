/* Which back end takes each of a scan's batches. docs/scans.md gives the rules of
 * device=auto, and docs/performance.md the measurements behind them. */
#ifndef PQ_SCAN_BATCH_CHOICE_H
#define PQ_SCAN_BATCH_CHOICE_H

#include "scan/batch/batch.h"

/* What is known of a scan when its next batch is planned. */
typedef struct pq_outlook {
  uint64_t bytes_left; /* roughly, as they are decoded */
  bool is_bulk;        /* few of its rows reach a cursor, if any */
  bool is_wanted;      /* the caller has asked for more than the first rows */
} pq_outlook;

/* Choose the back end to size the next batch for. Only the thread that plans may call this and
 * pq_confirm_backend(). */
pq_backend *pq_choose_backend(pq_scan_state *scan_state, const pq_outlook *outlook);

/* Once the batch has its rows: move it to the CPU if its pages do not suit the GPU, and otherwise
 * start the GPU if that would pay. */
void pq_confirm_backend(pq_batch *batch, const pq_outlook *outlook);

/* After a batch failed on the GPU: whether to run it, and the rest, on the CPU. */
bool pq_choice_falls_back(pq_scan_state *scan_state, pq_status status);

#endif
