/* For files at URLs: the row groups whose column chunks are downloaded before their turn.
 *
 * The batcher prunes far more row groups than a batch holds, and puts them here. Neighbours in a
 * file share one fetch, so that their ranges can be merged. A fetch lasts until the last batch of
 * its row groups is gone. One thread at a time may use a read-ahead. */
#ifndef PQ_SCAN_PAGES_READ_AHEAD_H
#define PQ_SCAN_PAGES_READ_AHEAD_H

#include "scan/prune/prune.h"
#include "scan/state.h"

/* Row groups, or a number that they may come to. */
typedef struct pq_reach {
  uint64_t bytes;   /* of their column chunks, and of the footers that they keep in memory */
  uint64_t decoded; /* roughly what those come to */
  uint32_t files;
} pq_reach;

typedef struct pq_read_ahead {
  pq_scan_state *scan_state; /* NULL for local files; the rest starts as zeros */
  pq_row_group *first, *last;
  pq_row_group *unstarted; /* the first whose fetch has not been started */
  pq_reach held;
  uint64_t started_bytes, taken_bytes; /* of all column chunks so far */
  uint32_t met_files; /* the batcher adds those of the row groups that it queues, pruned or not */
} pq_read_ahead;

/* Count one more row group. `before` is the one that was counted last, or NULL. */
void pq_reach_add(pq_reach *reach, const pq_row_group *group, const pq_row_group *before);

/* How much more to put in now. That is nothing until half of the most has been taken, so that the
 * indexes of many row groups are read together. */
pq_reach pq_read_ahead_room(const pq_read_ahead *self);

/* Start on the Bloom filters and page indexes that pq_prune_rows() will read of these row groups.
 * If that fails, they are read when they are wanted. */
void pq_read_ahead_fetch_indexes(const pq_read_ahead *self, const pq_pruner *pruner,
                                 pq_row_group *groups);

/* Take over a list of row groups that have been pruned, and start as many fetches as the budget
 * holds. *groups becomes those of the first fetch, if any. If the budget cannot hold even that one,
 * it goes to a temporary file. */
pq_status pq_read_ahead_exchange(pq_read_ahead *self, pq_row_group **groups, pq_error *error);

void pq_read_ahead_clear(pq_read_ahead *self);

#endif
