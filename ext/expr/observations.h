/* What percentiles and variances take: finite numbers, and NULL, which they ignore. */
#ifndef PQ_EXPR_OBSERVATIONS_H
#define PQ_EXPR_OBSERVATIONS_H

#include <float.h>

#include "expr/cell.h"

PQ_SHARED bool pq_is_finite(double real) { return real >= -DBL_MAX && real <= DBL_MAX; }

PQ_SHARED bool pq_is_observation(pq_cell cell) {
  return cell.type == PQ_CELL_REAL ? pq_is_finite(cell.real) : !pq_cell_has_bytes(cell);
}

/* The messages for any other value, which are those of SQLite's percentile extension. Each takes
 * the function's name. */
#define PQ_INFINITE_INPUT "Inf input to %s()"
#define PQ_TEXT_INPUT "input to %s() is not numeric"

#endif
