#include "catalog/snapshot.h"

#include "base/memory.h"
#include "base/mix.h"

enum { SKIPPED = 2 }; /* the mark of a skipped file; that of an opened file is always odd */

pq_status pq_snapshot_list(pq_snapshot *self, const pq_table *table, const pq_watch *watch,
                           pq_error *error) {
  if (self->marks) return PQ_OK;
  pq_status status = pq_paths_find(table->path, table->roots, table->options.table_log, watch,
                                   &self->paths, error);
  if (status == PQ_OK) self->marks = pq_calloc(self->paths.count, sizeof *self->marks);
  if (self->marks) return PQ_OK;
  pq_paths_free(&self->paths);
  return status == PQ_OK ? pq_no_memory(error) : status;
}

static uint64_t mark_of(const pq_source *source) {
  return pq_mix(pq_mix(pq_mix(0, source->inode), source->size), (uint64_t)source->modified) | 1;
}

pq_status pq_snapshot_fail(pq_snapshot *self, const char *path, const char *what, pq_error *error) {
  __atomic_store_n(&self->has_changed, true, __ATOMIC_RELAXED);
  return pq_fail(error, PQ_IO, "%s: the %s changed between two scans of one statement", path, what);
}

pq_status pq_snapshot_open(pq_snapshot *self, const pq_table *table, uint32_t index, pq_file **out,
                           bool *is_skipped, pq_error *error) {
  const char *path = self->paths.items[index];
  pq_status status = pq_table_open_file(table, path, out, error);
  *is_skipped = pq_table_skips(table, status);
  if (status != PQ_OK && !*is_skipped) return status;

  uint64_t mark = *is_skipped ? SKIPPED : mark_of(&(*out)->source);
  uint64_t before = 0;
  if (__atomic_compare_exchange_n(pq_snapshot_mark(self, index), &before, mark, false,
                                  __ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
      before == mark) {
    return status;
  }
  pq_file_release(*out);
  *out = NULL;
  *is_skipped = false;
  return pq_snapshot_fail(self, path, "file", error);
}

void pq_snapshot_free(pq_snapshot *self) {
  pq_paths_free(&self->paths);
  pq_free(self->marks);
  pq_free((void *)self->shared_marks);
  pq_free(self->places);
  *self = (pq_snapshot){0};
}
