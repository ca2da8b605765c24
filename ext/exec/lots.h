/* A producer's chunks in lots. A lot is consecutive rows that are all in one place: enough to keep
 * every thread or the GPU busy, and few enough for the budgets. */
#ifndef PQ_EXEC_LOTS_H
#define PQ_EXEC_LOTS_H

#include "exec/device.h"
#include "exec/producer.h"

typedef enum pq_location { PQ_ANYWHERE, PQ_ON_HOST, PQ_ON_GPU } pq_location;

/* The caller sets the fields down to `wants_all`, and the rest start as zeros. */
typedef struct pq_lots {
  pq_query_device *device;
  pq_producer *input; /* the lots close it. NULL if all the rows are waiting already */
  pq_chunk *waiting;
  uint64_t *row_count; /* NULL, or a sum to which the input's rows are added */
  bool wants_all;      /* else the first lots are small, in case no more are wanted */

  pq_chunk *lot;
  uint64_t given_count;
  bool has_ended; /* the input has */
} pq_lots;

void pq_lots_close(pq_lots *self); /* accepts all zeros, and leaves them */

/* Make sure that some rows are waiting, unless there are no more. */
pq_status pq_lots_wait(pq_lots *self, pq_error *error);

/* Free the last lot, and set `lot` to the next, or at the end to NULL. */
pq_status pq_lots_next(pq_lots *self, pq_location place, pq_error *error);

#endif
