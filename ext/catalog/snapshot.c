#include "catalog/snapshot.h"

#include "base/memory.h"
#include "base/mix.h"
#include "catalog/manifest.h"
#include "io/remote/key_tree.h"

enum { SKIPPED = 2 }; /* the mark of a skipped file; that of an opened file is always odd */

static uint64_t mark_of(const pq_source *source) {
  return pq_mix(pq_mix(pq_mix(0, source->inode), source->size), (uint64_t)source->modified) | 1;
}

/* An object whose listing has its version can be opened only at that version. */
static bool is_pinned(const pq_snapshot *self, uint32_t index) {
  return self->paths.objects && *self->paths.objects[index].etag;
}

static pq_status find(pq_snapshot *self, pq_manifest *manifest, const pq_search *search,
                      pq_error *error) {
  if (self->marks) return PQ_OK;
  pq_status status = pq_manifest_find(manifest, search, &self->paths, error);
  if (status == PQ_OK) self->marks = pq_calloc(self->paths.count, sizeof *self->marks);
  for (uint32_t i = 0; self->marks && i < self->paths.count; i++) {
    if (!is_pinned(self, i)) continue;
    const pq_listed_object *listed = &self->paths.objects[i];
    self->marks[i] =
        mark_of(&(pq_source){.inode = pq_etag_stamp(listed->etag), .size = listed->size});
  }
  if (self->marks) return PQ_OK;
  pq_paths_free(&self->paths);
  return status == PQ_OK ? pq_no_memory(error) : status;
}

pq_status pq_snapshot_find(pq_snapshot *self, const pq_search *search, pq_error *error) {
  return find(self, NULL, search, error);
}

pq_status pq_snapshot_list(pq_snapshot *self, const pq_table *table, const pq_watch *watch,
                           pq_error *error) {
  pq_search search = pq_table_search(table, watch);
  search.tree = &self->tree;
  return find(self, table->manifest, &search, error);
}

pq_status pq_snapshot_fail(pq_snapshot *self, const char *path, const char *what, pq_error *error) {
  __atomic_store_n(&self->has_changed, true, __ATOMIC_RELAXED);
  return pq_fail(error, PQ_IO, "%s: the %s changed between two scans of one statement", path, what);
}

pq_status pq_snapshot_open(pq_snapshot *self, const pq_table *table, uint32_t index,
                           uint64_t cache_size, pq_file **out, bool *is_skipped, pq_error *error) {
  const char *path = self->paths.items[index];
  pq_status status = pq_file_open(&self->paths, index, table->roots, cache_size, out, error);
  *is_skipped = pq_table_skips(table, status);
  if (status != PQ_OK && (!*is_skipped || is_pinned(self, index))) return status;
  if (status == PQ_OK && !pq_manifest_matches(table, index, &(*out)->source)) {
    pq_file_release(*out);
    *out = NULL;
    return pq_fail(error, PQ_IO,
                   "%s: the file has changed since it was listed, or differs between the workers",
                   path);
  }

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
  pq_key_tree_free(self->tree);
  pq_free(self->marks);
  pq_free((void *)self->shared_marks);
  pq_free(self->places);
  *self = (pq_snapshot){0};
}
