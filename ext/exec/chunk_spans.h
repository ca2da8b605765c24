/* Lots of chunks as spans. */
#ifndef PQ_EXEC_CHUNK_SPANS_H
#define PQ_EXEC_CHUNK_SPANS_H

#include "exec/lots.h"

/* Room for spans. All zeros is an empty one. */
typedef struct pq_span_list {
  pq_pair_span *items;
  size_t capacity;
} pq_span_list;

/* Make a span of each chunk of a lot, which may be NULL. `fields` is left as it is. */
pq_status pq_spans_of_lot(pq_span_list *room, const pq_chunk *lot, pq_pair_spans *out,
                          pq_error *error);

#endif
