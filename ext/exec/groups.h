/* The groups of a whole query. Records are merged into partitions by the hash of their keys. When
 * they outgrow their share of host_memory they go to a temporary file, and the partitions are then
 * finished one at a time, split again if need be. */
#ifndef PQ_EXEC_GROUPS_H
#define PQ_EXEC_GROUPS_H

#include "base/pool.h"
#include "base/watch.h"
#include "expr/program.h"

typedef struct pq_groups pq_groups;

/* The groupings are as in pq_query, and must outlive *out. It holds at most about half of the
 * budget. Close *out also after a failure. */
pq_status pq_groups_open(const pq_grouping *groupings, uint32_t grouping_count, pq_budget *budget,
                         unsigned threads, pq_groups **out, pq_error *error);
void pq_groups_close(pq_groups *groups); /* accepts NULL */

/* Merge records, copying what they point to. Any number of threads may call this at once. */
pq_status pq_groups_add(pq_groups *groups, uint32_t grouping, const pq_cell *records, size_t count,
                        pq_error *error);

/* Finished records have the shape of grouping 0 with one more count for each further grouping: that
 * of its distinct last keys that are not NULL. */
const pq_grouping *pq_groups_shape(const pq_groups *groups);

/* Once all are added: the next finished records, side by side, which last until the next call.
 * *count is 0 at the end. With no keys there is exactly one record, even of no rows. */
pq_status pq_groups_next(pq_groups *groups, const pq_watch *watch, const pq_cell **records,
                         size_t *count, pq_error *error);

uint64_t pq_groups_spilled(const pq_groups *groups); /* bytes written to the file */

#endif
