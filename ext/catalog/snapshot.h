/* A table's files, as the first of several scans found them. The later scans get the same list, so
 * that rowids hold, and fail at a file that is no longer the one that was read. */
#ifndef PQ_CATALOG_SNAPSHOT_H
#define PQ_CATALOG_SNAPSHOT_H

#include "catalog/table.h"
#include "io/paths.h"

/* All zeros is empty. It may serve any tables that have the same path. */
typedef struct pq_snapshot {
  pq_paths paths;
  uint64_t *marks; /* atomic, for each file: what was found there, or 0 if it has not been opened */
  bool has_changed; /* atomic: a scan has failed for that reason */

  /* Only once it has met another snapshot: see catalog/overlap.h. */
  uint64_t **shared_marks;   /* for each file: the mark that stands in for its own, or NULL */
  struct pq_place *places;   /* where its files lie, sorted */
  uint64_t spelling, target; /* hashes of its path, made absolute and resolved */
} pq_snapshot;

static inline uint64_t *pq_snapshot_mark(const pq_snapshot *self, uint32_t index) {
  uint64_t *shared = self->shared_marks ? self->shared_marks[index] : NULL;
  return shared ? shared : &self->marks[index];
}

/* Say that `what`, such as "file", changed. */
pq_status pq_snapshot_fail(pq_snapshot *self, const char *path, const char *what, pq_error *error);

/* List the files, unless that has been done. Only on the caller's thread. */
pq_status pq_snapshot_list(pq_snapshot *self, const pq_table *table, const pq_watch *watch,
                           pq_error *error);

/* As pq_table_open_file(), on any thread. *is_skipped says that bad_files passes over the failure,
 * which it never does for a file that has changed. */
pq_status pq_snapshot_open(pq_snapshot *self, const pq_table *table, uint32_t index, pq_file **out,
                           bool *is_skipped, pq_error *error);

void pq_snapshot_free(pq_snapshot *self);

#endif
