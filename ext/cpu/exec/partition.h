/* One side of a join, divided by the hashes of its keys. Within a partition, the rows keep the
 * order in which they came. */
#ifndef PQ_CPU_EXEC_PARTITION_H
#define PQ_CPU_EXEC_PARTITION_H

#include "column/collection.h"

/* The caller sets the fields down to `numbers_rows`, and the rest start as zeros. */
typedef struct pq_partitions {
  pq_collection *collection; /* closing frees it */
  uint32_t key_count;        /* the keys are the first columns */
  bool numbers_rows; /* each row gets one more column: its number among all the rows, negated */

  struct pq_band *bands; /* oldest first */
  size_t band_count, band_capacity;
  uint64_t row_counts[PQ_PARTITIONS];
} pq_partitions;

void pq_partitions_close(pq_partitions *self); /* accepts all zeros */

/* Add a copy of a lot of rows that is on the host. */
pq_status pq_partitions_add(pq_partitions *self, const pq_chunk *lot, pq_error *error);

/* Make a list of the rows in some partitions. Free *out also after a failure. */
pq_status pq_partitions_borrow(const pq_partitions *self, uint32_t first, uint32_t end,
                               pq_chunk **out, pq_error *error);

#endif
