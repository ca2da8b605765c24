/* The loops over nested arrays, which each back end has. See expr/unnest.h. Arrays lie where the
 * back end can reach them. Descriptors, hops and their names are on the host. */
#ifndef PQ_JOB_UNNEST_METHODS_H
#define PQ_JOB_UNNEST_METHODS_H

#include "expr/unnest.h"
#include "job/call.h"

typedef struct pq_expanded {
  uint64_t row_count; /* if it does not fit 32 bits, the `starts` mean nothing */
  bool has_blank;
} pq_expanded;

typedef struct pq_unnest_methods {
  /* Memory on the job's account for the back end. It may give PQ_SPLIT. */
  pq_status (*take)(const pq_backend_call *call, uint64_t size, pq_buffer *out, pq_error *error);

  /* Set an expansion's `firsts` and `starts`. */
  pq_status (*expand)(const pq_backend_call *call, const pq_expansion *expansion, pq_expanded *out,
                      pq_error *error);

  /* List something for each of the `count` rows that it gives. */
  pq_status (*list)(const pq_backend_call *call, const pq_expansion *expansion, pq_listing what,
                    uint32_t count, uint32_t *out, pq_error *error);

  pq_status (*fetch)(const pq_backend_call *call, const pq_fetch *fetch, pq_error *error);

  /* Whether two leaves of `row_count` rows have the same offsets in their first `depth` lists. */
  pq_status (*compare)(const pq_backend_call *call, const pq_offset_pair *pairs, uint32_t depth,
                       uint32_t row_count, bool *are_same, pq_error *error);
} pq_unnest_methods;

#endif
