/* A batch: segments that are decoded together, and then served one by one. */
#ifndef PQ_SCAN_BATCH_BATCH_H
#define PQ_SCAN_BATCH_BATCH_H

#include "scan/filter/predicates.h"
#include "scan/pages/row_group.h"
#include "scan/state.h"

typedef enum pq_batch_state {
  PQ_BATCH_PLANNED, /* waits for memory and a thread */
  PQ_BATCH_RUNNING,
  PQ_BATCH_HELD,    /* its jobs are decoded, and it waits for the scan to be resumed */
  PQ_BATCH_REFUSED, /* to be planned again: in halves, or for the CPU */
  PQ_BATCH_DONE,    /* decoded, or failed */
} pq_batch_state;

/* Without conditions a batch is one job. See scan/filter/selection.h for the others. */
typedef enum pq_job_role { PQ_JOB_WHOLE, PQ_JOB_TESTED, PQ_JOB_GATHERED, PQ_JOB_COUNT } pq_job_role;

typedef struct pq_batch {
  struct pq_batch *next;
  atomic_uint references; /* the pipeline has one, and each pq_hold another */
  pq_batch_state state;
  pq_status status;
  pq_error error;

  pq_scan_state *scan_state;
  const pq_projection *projection;
  pq_backend *backend;
  pq_segment *segments; /* each holds a reference to its group */
  uint32_t segment_count;
  size_t segment_capacity;
  pq_job jobs[PQ_JOB_COUNT];
  uint8_t *roles; /* for each segment and column: the pq_job_role of the job that has its leaves */
  bool is_filtered; /* the back end chooses rows */
  bool is_decoded;  /* its jobs are */
  /* For a sink: the vectors have all the rows, where they were decoded, and a segment's positions
   * say which are left. If it `needs_host`, those have yet to be judged. Otherwise, and always
   * where nested columns are rendered, the vectors are as a cursor gets them. */
  bool is_in_place;
  bool is_for_host; /* the sink has refused it on the GPU */
  bool is_final;    /* the sink has used some rows, so it cannot be run again */
  uint32_t pages_skipped;
  uint64_t reserved_size;       /* of host memory, when it started */
  pq_buffer residual_positions; /* the positions that the host chose */

  pq_vector *vectors; /* once decoded: for each segment, one for each column of the projection */
  pq_buffer text, text_index; /* the JSON of nested columns; its offsets and validity */
  void *product;              /* the sink's, until the caller takes it */
  pq_status late_failure; /* with `error`: what the scan fails with once these rows are served */
} pq_batch;

static inline uint8_t *pq_batch_jobs_of(const pq_batch *batch, uint32_t segment) {
  return batch->roles + (size_t)segment * batch->projection->column_count;
}

/* NULL if memory is short. */
pq_batch *pq_batch_create(pq_scan_state *scan_state, const pq_projection *projection,
                          const pq_crew *crew);
void pq_batch_release(pq_batch *batch); /* accepts NULL */

pq_status pq_batch_add(pq_batch *batch, const pq_segment *segment, pq_error *error);

/* Move the later half of the rows to `rest`, which is empty. */
pq_status pq_batch_halve(pq_batch *batch, pq_batch *rest, pq_error *error);

/* Drop the job and the vectors, so that it can be built again. */
void pq_batch_reset(pq_batch *batch);

#endif
