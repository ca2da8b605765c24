/* A table's files, as the first of several scans found them. The later scans get the same list, so
 * that rowids hold, and fail at a file that is no longer the one that was read. */
#ifndef PQ_CATALOG_SNAPSHOT_H
#define PQ_CATALOG_SNAPSHOT_H

#include "catalog/table.h"
#include "io/paths.h"

/* All zeros is an empty snapshot. Any tables that have the same path may share one. */
typedef struct pq_snapshot {
  pq_paths paths;
  /* For each file, its mark: a hash of its inode, size and modification time when it was first
   * opened, or 0 before that. Atomic. */
  uint64_t *marks;
  struct pq_key_tree *tree; /* what has been listed of a URL, which may be there before `paths` */
  bool has_changed;         /* atomic: a scan has failed because a file changed */

  /* The fields below are set only once it has been compared with another snapshot: see
   * catalog/overlap.h. */
  uint64_t **shared_marks;   /* for each file: the mark that stands in for its own, or NULL */
  struct pq_place *places;   /* where its files lie, sorted */
  uint64_t spelling, target; /* hashes of its path, made absolute and resolved */
} pq_snapshot;

static inline uint64_t *pq_snapshot_mark(const pq_snapshot *self, uint32_t index) {
  uint64_t *shared = self->shared_marks ? self->shared_marks[index] : NULL;
  return shared ? shared : &self->marks[index];
}

/* Fail with the message that `what`, such as "file", changed between two scans. */
pq_status pq_snapshot_fail(pq_snapshot *self, const char *path, const char *what, pq_error *error);

/* List the files, unless that has been done. Only on the caller's thread. */
pq_status pq_snapshot_list(pq_snapshot *self, const pq_table *table, const pq_watch *watch,
                           pq_error *error);

/* Likewise, by a search of the caller's own, for a table that has no manifest. */
pq_status pq_snapshot_find(pq_snapshot *self, const pq_search *search, pq_error *error);

/* Open file `index` as pq_file_open() does, on any thread. *is_skipped is set if the
 * bad_files option ignores the failure, which it never does for a file that has changed. */
pq_status pq_snapshot_open(pq_snapshot *self, const pq_table *table, uint32_t index,
                           uint64_t cache_size, pq_file **out, bool *is_skipped, pq_error *error);

void pq_snapshot_free(pq_snapshot *self);

#endif
