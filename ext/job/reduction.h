/* One stage of a query over some of its rows: run the program, and give the rows that it keeps to
 * the stage's sinks. The rows are those of a decoded batch, of chunks, or the pairs of a join. */
#ifndef PQ_JOB_REDUCTION_H
#define PQ_JOB_REDUCTION_H

#include "column/chunk.h"
#include "expr/key_filter.h"
#include "expr/order.h"
#include "expr/reader.h"
#include "job/fallback.h"
#include "job/grouping.h"

/* Rows that share their readers: those of one segment, or of one chunk. */
typedef struct pq_stretch {
  uint32_t first_row, row_count; /* among all the reduction's rows; never empty */
  const uint32_t *slots;         /* for each row, ascending; NULL if that is its number from 0 */
  uint32_t first_reader;         /* it has the program's reader_count */
  uint32_t first_step;           /* 0, or the program's first_unfiltered */
} pq_stretch;

/* What the GPU needs for each row, and for each output of a row. */
enum { PQ_GPU_ROW_SIZE = 24, PQ_GPU_OUTPUT_SIZE = 16 };

/* The descriptors are on the host. Views and slots are where the back end left them. */
typedef struct pq_reduction {
  const pq_program *program;
  const pq_program *inputs; /* for the GPU: its output i is what reader i gives */
  const pq_stretch *stretches;
  const pq_reader *readers;
  uint32_t stretch_count, row_count; /* at least 1 */
  const pq_key_filter *filters;      /* by their numbers */
  uint32_t filter_count;

  /* There is a sink for each grouping. With none there is one sink, which takes the outputs as they
   * are: to sort them, or with `ordering` NULL to keep them in the order of the rows. */
  const pq_grouping *groupings;
  uint32_t grouping_count;
  const pq_ordering *ordering;

  /* On the host: for a step that only SQLite can take, and for a slot that pq_read() cannot. */
  pq_fallback *fallback;
  pq_status (*read)(const pq_reader *reader, uint32_t slot, pq_arena *arena, pq_cell *out,
                    pq_error *error);
} pq_reduction;

static inline uint32_t pq_reduction_sink_count(const pq_reduction *self) {
  return self->grouping_count > 0 ? self->grouping_count : 1;
}

#endif
