/* The rows of one scan, kept for many passes. They take up to half of what is free of
 * host_memory, and may go on in a temporary file that is mapped into memory. */
#ifndef PQ_EXEC_STORE_H
#define PQ_EXEC_STORE_H

#include "base/pool.h"
#include "exec/run.h"

typedef struct pq_store {
  const pq_table *table;
  pq_run_shape shape;
  const pq_run **runs;
  uint32_t *starts; /* the number of each run's first row */
  uint32_t run_count, row_count;
  size_t run_capacity, start_capacity;

  pq_budget budget;
  pq_account account;
  uint64_t room;     /* how much of it the store may have */
  pq_buffer *blocks; /* one with no allocator is a part of the file */
  size_t block_count, block_capacity;
  size_t block_used; /* of the last */
  bool may_spill;
  int descriptor; /* of the file; -1 until it is needed */
  uint64_t spilled;
  unsigned fork_count;
} pq_store;

/* Run the scan, and add what it did to *stats. PQ_TOO_BIG if there are more than `most_rows`, or
 * there is no room. Close *out also after a failure. */
pq_status pq_store_open(const pq_scan_request *request, uint32_t most_rows, bool may_spill,
                        pq_stats *stats, pq_store **out, pq_error *error);
void pq_store_close(pq_store *store); /* accepts NULL */

/* Memory that lasts as long as the store. `size` is a multiple of 8. */
pq_status pq_store_take(pq_store *store, size_t size, void **out, pq_error *error);

/* NULL for PQ_COLUMN_ROWID and PQ_COLUMN_FILE. */
static inline const pq_vector *pq_store_vector(const pq_store *store, const pq_run *run,
                                               uint32_t column) {
  return column >= PQ_COLUMN_FILE ? NULL : &run->vectors[store->shape.places[column]];
}

/* The run that has this row. */
uint32_t pq_store_find(const pq_store *store, uint32_t row);

#endif
