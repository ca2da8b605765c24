/* What each call of a back end's operators is given. */
#ifndef PQ_JOB_CALL_H
#define PQ_JOB_CALL_H

#include "column/context.h"
#include "job/job.h"

typedef struct pq_backend_call {
  pq_context *context;
  int index; /* of the GPU */

  /* Gives the accounts for scratch, and the counters. It may allow PQ_SPLIT. */
  pq_job *job;
  pq_account *keeper; /* pays for the chunks that are made on the device */
} pq_backend_call;

#endif
