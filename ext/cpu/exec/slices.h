/* A parallel loop over consecutive rows. */
#ifndef PQ_CPU_EXEC_SLICES_H
#define PQ_CPU_EXEC_SLICES_H

#include "base/memory.h"
#include "column/context.h"

enum { PQ_SLICE_ROWS = 1 << 15 };

typedef void pq_slice_task(void *context, uint32_t first, uint32_t count);

typedef struct pq_slicing {
  pq_context *statement;
  pq_slice_task *task;
  void *context;
  uint32_t row_count;
} pq_slicing;

static inline size_t pq_slice_count(size_t rows) {
  return (rows + PQ_SLICE_ROWS - 1) / PQ_SLICE_ROWS;
}

static inline pq_status pq_run_slice(void *context, size_t index, pq_error *error) {
  const pq_slicing *all = context;
  uint32_t first = (uint32_t)index * PQ_SLICE_ROWS;
  all->task(all->context, first, PQ_MIN(PQ_SLICE_ROWS, all->row_count - first));
  return pq_context_check(all->statement, error);
}

/* It fails only if the statement is interrupted. */
static inline pq_status pq_for_slices(pq_context *statement, uint32_t row_count,
                                      pq_slice_task *task, void *context, pq_error *error) {
  return pq_parallel_for(&statement->crew, pq_slice_count(row_count), pq_run_slice,
                         &(pq_slicing){statement, task, context, row_count}, error);
}

#endif
