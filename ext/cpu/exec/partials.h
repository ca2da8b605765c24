/* Partial groups on the host: chunks whose rows are in order of partition, by some bits of their
 * hashes. A group may be in any number of the chunks, but always in the same partition. */
#ifndef PQ_CPU_EXEC_PARTIALS_H
#define PQ_CPU_EXEC_PARTIALS_H

#include "column/collection.h"
#include "job/grouping.h"

/* Takes the columns of a group table, which last only for the call; on several threads at once. */
typedef pq_status pq_group_visitor(void *context, const pq_column *columns, uint32_t count,
                                   pq_error *error);

typedef struct pq_partial_writer {
  const pq_grouping *shape;
  pq_collection *collection;
  uint32_t level; /* 0 partitions by the top bits of the hashes, 1 by the next, and so on */
  uint64_t size;  /* of the chunks that it has written; atomic */
} pq_partial_writer;

/* Add a chunk to the collection. The context is a pq_partial_writer. */
pq_group_visitor pq_write_partials;

/* A merge of partial groups, as tasks that any thread may take. */
typedef struct pq_merge {
  pq_collection_view partials;
  const pq_grouping *shape;
  uint32_t partition_count; /* only those before this are merged */
  pq_group_visitor *visit;  /* is given each group once */
  void *context;
  uint32_t level, capacity, task_count, thread_count;
  uint32_t next_task; /* atomic */
} pq_merge;

pq_merge pq_merge_plan(const pq_collection_view *partials, const pq_grouping *shape,
                       uint32_t partition_count, pq_group_visitor *visit, void *context);

/* Once the input has ended: let the tables have some of the memory that it took. */
void pq_merge_enlarge(pq_merge *self);

/* Run the tasks, on the statement's threads. Those that helpers have taken may not have ended. */
pq_status pq_merge_run(pq_merge *self, pq_error *error);

/* Run tasks on this thread, until none is left. */
pq_status pq_merge_help(pq_merge *self, pq_error *error);

static inline bool pq_merge_has_tasks(const pq_merge *self) {
  return __atomic_load_n(&self->next_task, __ATOMIC_RELAXED) < self->task_count;
}

#endif
