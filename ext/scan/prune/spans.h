/* Sets of a row group's rows, as runs in rising order. */
#ifndef PQ_SCAN_PRUNE_SPANS_H
#define PQ_SCAN_PRUNE_SPANS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct pq_row_span {
  uint64_t first, end;
} pq_row_span;

/* All zeros is the empty set. No span is empty, and none touches the next. */
typedef struct pq_spans {
  pq_row_span *items;
  size_t count, capacity;
} pq_spans;

/* Add rows that come after all the others. These two are false if memory is short. */
bool pq_spans_add(pq_spans *spans, uint64_t first, uint64_t end);
bool pq_spans_intersect(pq_spans *spans, const pq_spans *other);

/* Fill in the gaps of at most this many rows. */
void pq_spans_join(pq_spans *spans, uint64_t gap);

void pq_spans_free(pq_spans *spans); /* leaves it empty */

#endif
