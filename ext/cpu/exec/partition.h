/* Dividing one side of a join by the hashes of its keys. */
#ifndef PQ_CPU_EXEC_PARTITION_H
#define PQ_CPU_EXEC_PARTITION_H

#include "column/collection.h"

typedef struct pq_partitioner {
  pq_collection *collection;
  uint32_t key_count; /* the keys are the first columns */
  bool numbers_rows;  /* each row gets one more column: its number among all the rows, negated */
} pq_partitioner;

/* Add a partitioned copy of each chunk to the collection, in order. Within a partition the rows
 * keep their order. */
pq_status pq_partition_chunks(const pq_partitioner *self, const pq_chunk *chunks, pq_error *error);

#endif
