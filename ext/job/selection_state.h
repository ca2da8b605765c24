/* The rows that a job is to keep. job/selection.h has the steps that choose and gather them. */
#ifndef PQ_JOB_SELECTION_STATE_H
#define PQ_JOB_SELECTION_STATE_H

#include "base/pool.h"
#include "decode/filter.h"

typedef struct pq_leaf_test {
  uint32_t leaf;   /* in the job */
  bool is_of_copy; /* of its strings after url_decode */
  const pq_predicate *predicate;
} pq_leaf_test;

/* Neighbouring leaves of a job that hold the same rows. */
typedef struct pq_selection_part {
  uint32_t first_leaf, leaf_count, row_count;
  uint32_t first_test, test_count;
  pq_top top; /* only its count, direction, keying and spread */
  uint32_t top_leaf;

  /* The result. For rows that were chosen beforehand, `kept` is given. */
  uint32_t kept;
  uint32_t *positions; /* of the rows kept, ascending; in job->output */
  bool is_unsure;      /* some were kept that no test could judge */
} pq_selection_part;

/* How a back end shares out the work. */
typedef struct pq_tiling {
  uint32_t bytes, rows, gathers;
  uint32_t least_group_shift, most_group_shift;
} pq_tiling;

/* Of `gather`, only `from`, `cast` and `is_constant` are given, and all is there once it is
 * published. A constant is given in host memory. */
typedef struct pq_given_gather {
  pq_gather gather;
  uint32_t count;
} pq_given_gather;

typedef struct pq_selection {
  /* Set by the scan: tests; or by pq_job_skip_pages() the slots to take from each leaf; or gathers.
   */
  pq_given_gather *given;
  uint32_t given_count;
  pq_selection_part *parts;
  uint32_t part_count;
  pq_leaf_test *tests;
  uint32_t test_count;
  uint32_t *slots;
  size_t *leaf_slots; /* for each leaf, where its own start in `slots` */
  size_t slot_count;

  /* With tests: nothing is gathered, and the positions stay where the back end found them. */
  bool is_in_place;
  pq_buffer scratch; /* the back end's; then kept for them */

  /* The descriptors, the constants and the slots are `sealed`. The scratch starts with zeros. */
  pq_tiling tiling;
  pq_filter_pass pass;
  pq_buffer sealed;
  size_t descriptors_size, sealed_size, zeros_size, scratch_size;
  size_t output_size;
} pq_selection;

#endif
