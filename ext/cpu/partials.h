/* Partial groups on the host: chunks whose rows are in order of partition, by some bits of their
 * hashes. A group may be in any number of the chunks, but always in the same partition. */
#ifndef PQ_CPU_PARTIALS_H
#define PQ_CPU_PARTIALS_H

#include "column/collection.h"
#include "job/grouping.h"

/* Takes the columns of a group table, which last only for the call; on several threads at once. */
typedef pq_status pq_group_visitor(void *context, const pq_column *columns, uint32_t count,
                                   pq_error *error);

typedef struct pq_partial_writer {
  const pq_grouping *shape;
  pq_collection *collection;
  uint32_t level; /* 0 partitions by the top bits of the hashes, 1 by the next, and so on */
} pq_partial_writer;

/* Add a chunk to the collection. The context is a pq_partial_writer. */
pq_group_visitor pq_write_partials;

uint64_t pq_partition_rows(const pq_collection_view *partials, uint32_t first, uint32_t end);

/* Merge the groups of the partitions before `end`, and visit each of them once. */
pq_status pq_merge_partials(const pq_collection_view *partials, const pq_grouping *shape,
                            uint32_t end, pq_group_visitor *visit, void *context, pq_error *error);

#endif
