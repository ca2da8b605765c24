/* Aggregation on the host, in two phases. While rows come, each thread aggregates them in a table
 * that fits its cache, and writes a full table to the collection as a partitioned chunk. At the end
 * the partitions are merged, each by one thread. */
#ifndef PQ_CPU_EXEC_GROUPS_H
#define PQ_CPU_EXEC_GROUPS_H

#include "cpu/exec/partials.h"
#include "cpu/exec/sink.h"

typedef struct pq_groups {
  pq_cpu_sink sink;
  const pq_grouping *shape;
  size_t table_size; /* of each thread's */

  pthread_rwlock_t lock; /* compacting replaces the collection, so it is the writer */
  pq_collection *partials;

  pthread_mutex_t compaction_lock; /* guards the rest, and is also held to replace `partials` */
  pthread_cond_t compaction_changed;
  uint64_t compaction_size; /* of the partials, at which a thread starts or joins a compaction */
  bool is_compacting;
  pq_merge *merge; /* the compaction's, while it can be helped */
  unsigned helper_count;
} pq_groups;

/* The statement has `count` aggregations, which share its memory. Close it also after a failure. */
pq_status pq_groups_open(pq_groups *self, pq_context *context, const pq_grouping *shape,
                         uint32_t count, pq_error *error);
void pq_groups_close(pq_groups *self);

/* Once the sink has been finished: merge the partials, and visit every group once. */
pq_status pq_groups_drain(pq_groups *self, pq_group_visitor *visit, void *context, pq_error *error);

/* Free the partials at once. After this it can only be closed. */
void pq_groups_discard(pq_groups *self);

#endif
