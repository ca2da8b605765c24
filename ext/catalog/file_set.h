/* The files of one scan, and which of them it left out. */
#ifndef PQ_CATALOG_FILE_SET_H
#define PQ_CATALOG_FILE_SET_H

#include <pthread.h>

#include "catalog/snapshot.h"

typedef struct pq_file_set {
  pq_snapshot *snapshot; /* the caller's snapshot, or else `own` */
  pq_snapshot own;
  uint32_t count;       /* the number of files in the snapshot, unless it is narrowed */
  uint32_t first, step; /* the shard: the scan reads first, first + step, ... */
  pq_watch watch;
  uint64_t host_memory; /* the scan's budget; set by the owner */
  /* For each file of the shard, how many files from it on were not pruned. May be NULL. */
  uint32_t *left;
  uint32_t pruned_count;

  pthread_mutex_t lock; /* guards the fields below */
  /* A pass that starts again meets the same bad files. Those below this number have been noted. */
  uint32_t skipped_below;
  uint64_t skipped_count;
  char *warnings; /* not yet passed on; each ends with a NUL */
  size_t warnings_size, warnings_capacity;
} pq_file_set;

/* `snapshot` may be NULL. Close the set also after a failure. */
pq_status pq_file_set_open(pq_file_set *set, const pq_table *table, pq_snapshot *snapshot,
                           const pq_watch *watch, pq_error *error);
void pq_file_set_close(pq_file_set *set);

/* Before it is pruned: keep only the files from number `first` up to `end`. */
void pq_file_set_narrow(pq_file_set *set, uint32_t first, uint32_t end);

/* How many of the scan's files there are from number `index` on, which is one of them or past
 * the end. Those that were pruned do not count. */
uint32_t pq_file_set_left(const pq_file_set *set, uint64_t index);

/* Whether the scan's conditions rule out one of the shard's files. */
bool pq_file_set_is_pruned(const pq_file_set *set, uint64_t index);

/* Where the files are at URLs, ask for the footers of up to `most` of them from `index` on.
 * *asked, which starts as 0, is how far a pass has come with that. */
void pq_file_set_ask_footers(const pq_file_set *set, const pq_table *table, uint64_t index,
                             uint32_t most, uint64_t cache_size, uint64_t *asked);

/* Note, on any thread, that a file is left out for the reason in *error. */
pq_status pq_file_set_skip(pq_file_set *set, uint32_t index, pq_error *error);

uint64_t pq_file_set_skipped(pq_file_set *set);

/* Pass the reasons for skipped files to the watch. Call this only on the caller's thread. */
void pq_file_set_warn(pq_file_set *set);

#endif
