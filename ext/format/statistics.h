/* A column chunk's statistics, as stored. Whether they can be trusted is for the caller to judge,
 * from the column's order and the writer: they may be NaN, cut short or wrongly ordered. */
#ifndef PQ_FORMAT_STATISTICS_H
#define PQ_FORMAT_STATISTICS_H

#include <stdbool.h>
#include <stdint.h>

#include "format/bytes.h"

typedef enum pq_exactness { PQ_EXACTNESS_UNSTATED, PQ_EXACT, PQ_INEXACT } pq_exactness;

/* The bounds are PLAIN values, a BYTE_ARRAY without its length. Their sizes are not checked. */
typedef struct pq_statistics {
  pq_bytes min, max;               /* in the column's own order */
  pq_bytes legacy_min, legacy_max; /* in signed order */
  pq_exactness min_exactness, max_exactness;
  int64_t null_count, distinct_count, nan_count; /* negative if unknown */
} pq_statistics;

/* Parse a Statistics struct, such as a pq_chunk_info's. The result points into `stored`. Absent or
 * damaged statistics say nothing. */
pq_statistics pq_statistics_parse(pq_bytes stored);

#endif
