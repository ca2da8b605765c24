/* A hash table that merges records by key. One thread at a time may use it. */
#ifndef PQ_EXEC_GROUP_TABLE_H
#define PQ_EXEC_GROUP_TABLE_H

#include "base/pool.h"
#include "expr/program.h"

/* Memory that some tables have between them. Each may have `floor` bytes whatever the rest hold. */
typedef struct pq_group_share {
  pq_account *account;
  uint64_t limit, floor;
  uint64_t used; /* atomic */
} pq_group_share;

/* Buffers that count in the budget, but that the pool does not keep afterwards: there are so many
 * that they would push out those of the scan, which cost more to make. */
pq_status pq_group_buffer_take(pq_account *account, size_t size, pq_buffer *out, pq_error *error);
void pq_group_buffer_give(pq_account *account, pq_buffer *buffer); /* accepts an empty one */

typedef struct pq_group_block {
  pq_buffer buffer;
  size_t used;
} pq_group_block;

/* Memory that is handed out from the last block, and never moves. */
typedef struct pq_group_heap {
  pq_group_block *blocks;
  size_t count, capacity, size;
} pq_group_heap;

/* All zeros but for the first two fields is an empty table. */
typedef struct pq_group_table {
  const pq_grouping *shape;
  pq_group_share *share;
  pq_buffer index;
  uint32_t index_bits, count;
  pq_group_heap records, strings;
  uint64_t size; /* of all its buffers */
} pq_group_table;

/* Records on their way into a table. */
typedef struct pq_group_run {
  const pq_grouping *shape; /* the table's, or that with fewer counts */
  const pq_cell *records;
  const uint32_t *hashes; /* of each record's keys */
  const uint16_t *picks;  /* the numbers of those that are left to merge */
  size_t count;           /* of picks */
} pq_group_run;

/* Merge records and drop them from the run, until it is empty or the share has no room. With
 * `force`, the first is merged even so. */
pq_status pq_group_table_add(pq_group_table *table, pq_group_run *run, bool force, pq_error *error);

bool pq_group_table_is_over(const pq_group_table *table); /* it holds more than it may */

/* The records of one block, side by side. Once for each block; nothing may be added afterwards. */
const pq_cell *pq_group_table_finish(pq_group_table *table, size_t block, size_t *count);

void pq_group_table_clear(pq_group_table *table);

#endif
