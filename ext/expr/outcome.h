/* From the states of a finished group to the value of a key or an aggregate. */
#ifndef PQ_EXPR_OUTCOME_H
#define PQ_EXPR_OUTCOME_H

#include "expr/column.h"

typedef enum pq_outcome_kind {
  PQ_OUTCOME_VALUE, /* a key, a min, a max or a count, as it is */
  PQ_OUTCOME_SUM,   /* sum() of integers */
  PQ_OUTCOME_REAL_SUM,
  PQ_OUTCOME_MIXED_SUM, /* a REAL if any of its numbers was one */
  PQ_OUTCOME_TOTAL,
  PQ_OUTCOME_AVG,
} pq_outcome_kind;

/* The columns that an outcome is made from. */
typedef struct pq_outcome_source {
  pq_column column;
  const uint64_t *counts, *real_counts;
  uint32_t kind; /* a pq_outcome_kind */
} pq_outcome_source;

PQ_SHARED pq_cell pq_outcome_at(const pq_outcome_source *source, size_t row) {
  uint32_t kind = source->kind;
  if (kind == PQ_OUTCOME_VALUE) return pq_column_at(&source->column, row);
  int64_t count = (int64_t)source->counts[row];
  if (count == 0) return kind == PQ_OUTCOME_TOTAL ? pq_cell_real(0) : pq_cell_null();
  if (count > PQ_MOST_SUMMANDS) return pq_cell_of(PQ_CELL_OVERFLOW, 0);
  pq_sum sum = pq_column_sum(&source->column, row);
  if (kind == PQ_OUTCOME_SUM || (kind == PQ_OUTCOME_MIXED_SUM && source->real_counts[row] == 0))
    return pq_sum_integer(sum);
  pq_cell total = pq_sum_real(sum);
  if (kind != PQ_OUTCOME_AVG || total.type == PQ_CELL_NULL) return total;
  return pq_cell_real(total.real / (double)count);
}

#endif
