/* The line that the `progress` setting shows on a terminal's standard error:
 *
 *   parquet_gpu: 42% done, 18.3M rows/s, 1:05 left
 *
 * It appears once a scan has run for a while, and only one scan in the process has it at a time. */
#ifndef PQ_SCAN_PROGRESS_H
#define PQ_SCAN_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pq_progress {
  bool is_on, has_line;
  uint64_t started, next_draw; /* by pq_now_ns() */
  double share;                /* done, from 0 to 1; the scan keeps this and `rows` up to date */
  uint64_t rows;
} pq_progress;

void pq_progress_start(pq_progress *progress, bool is_wanted);

/* Draw the line if it is time to. */
void pq_progress_show(pq_progress *progress);

/* Clear the line, if it was drawn. */
void pq_progress_end(pq_progress *progress);

#endif
