/* Running a program over a decoded batch, and reducing its rows to records. */
#ifndef PQ_JOB_REDUCTION_H
#define PQ_JOB_REDUCTION_H

#include "expr/reader.h"
#include "job/fallback.h"

/* Rows of one segment. */
typedef struct pq_stretch {
  uint32_t first_row, row_count; /* among all the reduction's rows; never empty */
  const uint32_t *slots;         /* for each row, ascending; NULL if that is its number from 0 */
  uint32_t first_reader;         /* it has the program's reader_count */
  uint32_t first_step;           /* 0, or the program's first_unfiltered */
} pq_stretch;

/* What the GPU needs for each row, beside a cell for each output. */
enum { PQ_GPU_ROW_SIZE = 20 };

/* The descriptors are on the host. Views and slots are where the back end left them. */
typedef struct pq_reduction {
  const pq_program *program;
  const pq_grouping *groupings;
  uint32_t grouping_count;
  bool keeps_rows; /* the one grouping has only keys, and each row is a record of its own */
  const pq_stretch *stretches;
  const pq_reader *readers;
  uint32_t stretch_count, row_count; /* at least 1 */

  /* On the host: for a step that is hard, and for a slot that is. */
  pq_fallback *fallback;
  pq_status (*read)(const pq_reader *reader, uint32_t slot, pq_arena *arena, pq_cell *out,
                    pq_error *error);

  /* Takes records in host memory, which last only for the call; on several threads at once. A group
   * may come in any number of records. Once this has been called the back end must not itself ask
   * for the batch to be run again. */
  pq_status (*emit)(const struct pq_reduction *self, uint32_t grouping, const pq_cell *records,
                    size_t count, pq_error *error);
  void *context;
} pq_reduction;

#endif
