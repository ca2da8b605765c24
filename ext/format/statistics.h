/* A column chunk's statistics, as stored. Whether they can be trusted is for the caller to judge,
 * from the column's order and the writer: they may be NaN, cut short or wrongly ordered. */
#ifndef PQ_FORMAT_STATISTICS_H
#define PQ_FORMAT_STATISTICS_H

#include <stdbool.h>
#include <stdint.h>

#include "format/bytes.h"
#include "format/metadata.h"

typedef enum pq_exactness { PQ_EXACTNESS_UNSTATED, PQ_EXACT, PQ_INEXACT } pq_exactness;

/* The bounds are PLAIN values, a BYTE_ARRAY without its length. Their sizes are not checked. */
typedef struct pq_statistics {
  pq_bytes min, max;               /* in the column's own order */
  pq_bytes legacy_min, legacy_max; /* in signed order */
  pq_exactness min_exactness, max_exactness;
  int64_t null_count, distinct_count, nan_count; /* negative if unknown */
} pq_statistics;

/* Parse a Statistics struct, such as a pq_column_chunk_info's. The result points into `stored`.
 * Absent or damaged statistics say nothing. */
pq_statistics pq_statistics_parse(pq_bytes stored);

/* Extend a stored Statistics struct of `size` bytes so that it marks as inexact the bounds that
 * `statistics` does. It must have room for PQ_EXACTNESS_SIZE more. Returns its new size. */
enum { PQ_EXACTNESS_SIZE = 4 };
size_t pq_statistics_append_exactness(uint8_t *stored, size_t size,
                                      const pq_statistics *statistics);

/* Whether two INT96 values are in order, and ordinary enough that every value between them in
 * PQ_ORDER_INT96 lies between them in time too. */
bool pq_int96_bounds_are_sound(pq_bytes min, pq_bytes max);

/* Whether leaf number `leaf` is an INT96 that `min` and `max` can be trusted to bound. */
bool pq_statistics_bound_int96(const pq_file *file, uint32_t leaf, const pq_statistics *statistics);

#endif
