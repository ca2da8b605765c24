/* The rows that a job is to keep, and what both back ends do about that on the host.
 *
 * Once a back end has filled and published a job that has a selection, it calls, in order:
 * pq_selection_plan(), pq_selection_place(), its own tests, pq_selection_measure(),
 * pq_selection_lay_out(), its own gathering, and pq_selection_publish(). All the job's leaves must
 * be outside lists.
 *
 * A job with no pages may have a selection too, whose gathers are given: they convert another's
 * arrays.
 */
#ifndef PQ_JOB_SELECTION_H
#define PQ_JOB_SELECTION_H

#include "decode/filter.h"
#include "job/job.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pq_leaf_test {
  uint32_t leaf;   /* in the job */
  bool is_of_copy; /* of its strings after url_decode */
  const pq_predicate *predicate;
} pq_leaf_test;

/* Neighbouring leaves of a job that hold the same rows. */
typedef struct pq_selection_part {
  uint32_t first_leaf, leaf_count, row_count;
  uint32_t first_test, test_count;
  pq_top top; /* only its count, direction and keying */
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

/* Find the sizes, and take selection->sealed, of this kind of host memory. */
pq_status pq_selection_plan(pq_job *job, const pq_tiling *tiling, const pq_allocator *allocator,
                            pq_error *error);

/* Fill selection->sealed for a copy of it that is at `copy`, with the scratch at `rest`. */
void pq_selection_place(pq_job *job, uint8_t *copy, uint8_t *rest);

pq_filter_pass pq_selection_pass_at(const pq_selection *selection, uint8_t *copy);

/* From the rows kept and the sizes of their strings. May give PQ_SPLIT. */
pq_status pq_selection_measure(pq_job *job, pq_error *error);

void pq_selection_lay_out(pq_job *job, uint8_t *output);

/* Point the job's arrays and the parts' positions, or the given gathers, into `output`. */
void pq_selection_publish(pq_job *job, uint8_t *output);

/* In place of the three calls above, for a selection that is in place. */
void pq_selection_publish_positions(pq_job *job);

/* For a job that is not yet sealed, and whose parts have their `kept` and `positions`: leave out
 * the pages that hold none of those rows, and make the selection take those rows from the rest. */
pq_status pq_job_skip_pages(pq_job *job, pq_error *error);

/* The stage that its time counts towards. */
static inline uint64_t *pq_selection_clock(pq_job *job) {
  return job->selection->given ? &job->work.convert_ns : &job->work.filter_ns;
}

void pq_selection_free(pq_job *job);

#ifdef __cplusplus
}
#endif
#endif
