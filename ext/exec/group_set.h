/* Records of one shape, in partitions by the hash of their keys. A partition whose table cannot
 * grow writes it to the file and starts afresh. */
#ifndef PQ_EXEC_GROUP_SET_H
#define PQ_EXEC_GROUP_SET_H

#include "exec/group_file.h"

enum { PQ_MOST_PARTITIONS = 64 };

typedef struct pq_partition {
  pthread_mutex_t lock;
  pq_group_table table;
  pq_group_chain chain;
} pq_partition;

typedef struct pq_group_set {
  const pq_grouping *shape;
  pq_group_file *file;
  uint64_t seed;
  uint32_t partition_count; /* a power of two */
  uint64_t spill_count;     /* atomic */
  pq_partition partitions[];
} pq_group_set;

/* NULL if memory is short. */
pq_group_set *pq_group_set_new(const pq_grouping *shape, uint32_t partition_count, uint64_t seed,
                               pq_group_share *share, pq_group_file *file);
void pq_group_set_free(pq_group_set *set); /* accepts NULL */

/* `shape` is the set's, or that with fewer counts. Any number of threads may call this at once. */
pq_status pq_group_set_add(pq_group_set *set, const pq_grouping *shape, const pq_cell *records,
                           size_t count, pq_error *error);

#endif
