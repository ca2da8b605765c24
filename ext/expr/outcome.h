/* From the columns of a chunk to a value: as it is, or from the states of a finished group. */
#ifndef PQ_EXPR_OUTCOME_H
#define PQ_EXPR_OUTCOME_H

#include "expr/column.h"
#include "expr/variance.h"

typedef enum pq_outcome_kind {
  PQ_OUTCOME_VALUE, /* a key, a min, a max or a count, as it is */
  PQ_OUTCOME_SUM,   /* sum() of integers */
  PQ_OUTCOME_REAL_SUM,
  PQ_OUTCOME_MIXED_SUM, /* a REAL if any of its numbers was one */
  PQ_OUTCOME_TOTAL,
  PQ_OUTCOME_AVG,
  PQ_OUTCOME_PRESENCE, /* 1, unless the row is missing. It needs `rows` and no column */
  PQ_OUTCOME_VARIANCE, /* the last: PQ_OF_POPULATION and PQ_AS_DEVIATION may be added to it */
} pq_outcome_kind;

/* The columns that an outcome is made from. */
typedef struct pq_outcome_source {
  pq_column column;
  const uint64_t *counts;
  pq_sum other;  /* in row 0: the count of reals for a mixed sum, or the squares for a variance */
  uint32_t kind; /* a pq_outcome_kind */
  uint32_t row_count; /* of the column, if there are `rows` */

  /* NULL, or for each slot the row that it reads, as in a join. A missing row gives NULL. */
  const uint32_t *rows;
} pq_outcome_source;

PQ_SHARED pq_cell pq_outcome_at(const pq_outcome_source *source, size_t row) {
  uint32_t kind = source->kind;
  if (source->rows) {
    row = source->rows[row];
    if (row == PQ_MISSING_ROW) return pq_cell_null();
  }
  if (kind == PQ_OUTCOME_VALUE) return pq_column_at(&source->column, row);
  if (kind == PQ_OUTCOME_PRESENCE) return pq_cell_integer(1);
  int64_t count = (int64_t)source->counts[row];
  if (count == 0) return kind == PQ_OUTCOME_TOTAL ? pq_cell_real(0) : pq_cell_null();
  if (count > PQ_MOST_SUMMANDS) return pq_cell_of(PQ_CELL_OVERFLOW, 0);
  pq_sum sum = pq_column_sum(&source->column, row);
  pq_sum other = source->other;
  other.digits += row * (other.end - other.first);
  if (kind >= PQ_OUTCOME_VARIANCE)
    return pq_variance(sum, other, count, kind - PQ_OUTCOME_VARIANCE);
  if (kind == PQ_OUTCOME_SUM || (kind == PQ_OUTCOME_MIXED_SUM && *other.digits == 0))
    return pq_sum_integer(sum);
  pq_cell total = pq_sum_real(sum);
  if (kind != PQ_OUTCOME_AVG || total.type == PQ_CELL_NULL) return total;
  return pq_cell_real(total.real / (double)count);
}

#endif
