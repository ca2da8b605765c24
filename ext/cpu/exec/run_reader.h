/* Reading sorted runs as one sequence. They are cut into windows, each of which has the rows of
 * every run up to some row. The windows are then sorted apart, several at once. */
#ifndef PQ_CPU_EXEC_RUN_READER_H
#define PQ_CPU_EXEC_RUN_READER_H

#include "column/collection.h"
#include "expr/order.h"

/* Some rows of a result, in the order given; or with NULL, as they are. */
typedef struct pq_window {
  const pq_column *columns;
  const uint32_t *order;
  uint32_t first, end;
} pq_window;

typedef struct pq_run_reader pq_run_reader;

/* The runs and the ordering must outlive *out. Close it also after a failure. */
pq_status pq_run_reader_open(pq_collection *runs, const pq_ordering *ordering, uint64_t offset,
                             pq_run_reader **out, pq_error *error);
void pq_run_reader_close(pq_run_reader *self); /* accepts NULL */

/* The next rows after the offset, which last until the next call; none at the end. They may go on
 * past the limit. */
pq_status pq_run_reader_next(pq_run_reader *self, pq_window *out, pq_error *error);

#endif
