/* What a job's page headers ask for, held to the limits and to the pages' own bytes before any of
 * that memory is taken. A usual job is too small to be looked at. */
#ifndef PQ_JOB_CLAIMS_H
#define PQ_JOB_CLAIMS_H

#include "job/job.h"

/* Refuse a job of one row that takes `size` bytes, if that is past the limit; split a longer one.
 */
pq_status pq_job_check_size(const pq_job *job, uint64_t size, pq_error *error);

/* For before the job is decoded. Large pages are checked; all are, if it passes a budget. */
pq_status pq_job_check_claims(pq_job *job, pq_error *error);

/* Check a large page's inflated size alone. */
pq_status pq_page_check_size(const pq_origin *origin, const pq_stored_page *page,
                             pq_account *account, pq_error *error);

#endif
