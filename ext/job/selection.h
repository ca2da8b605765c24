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

#include "job/job.h"
#include "job/selection_state.h"

#ifdef __cplusplus
extern "C" {
#endif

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

#ifdef __cplusplus
}
#endif
#endif
