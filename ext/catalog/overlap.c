#include "catalog/overlap.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/mix.h"
#include "io/allowed.h"
#include "io/remote/store.h"
#include "io/resolver.h"

typedef struct pq_place {
  uint64_t hash; /* of the file's resolved path */
  uint32_t index;
} place;

/* URLs that differ only in their queries may be different files. */
static uint64_t hash_text(const pq_snapshot *self, const char *text) {
  const pq_store *store = self->paths.store;
  return pq_mix_bytes(store ? store->identity.words[1] : 0, text, strlen(text));
}

static int compare_places(const void *left, const void *right) {
  uint64_t a = ((const place *)left)->hash, b = ((const place *)right)->hash;
  return (a > b) - (a < b);
}

/* Spell a path that could not be resolved, such as a glob or a broken link. Fails if errno shows a
 * fault of the system. */
static pq_status spell(const char *path, char out[static PATH_MAX], pq_error *error) {
  int code = errno;
  if (!pq_errno_is_fault(code)) return pq_allowed_spell(path, out, error);
  pq_error_set(error, "%s: cannot open the file", path);
  pq_error_add_cause(error, code);
  return PQ_IO;
}

/* A list in braces may be longer than any one path. */
static pq_status hash_path(pq_snapshot *self, const char *path, pq_error *error) {
  char text[PATH_MAX];
  self->spelling = self->target = hash_text(self, path);
  pq_status status = pq_allowed_spell(path, text, error);
  if (status != PQ_OK) return error->system_code == ENAMETOOLONG ? PQ_OK : status;
  self->spelling = hash_text(self, text);
  if (!realpath(path, text)) status = spell(path, text, error);
  if (status == PQ_OK) self->target = hash_text(self, text);
  return status;
}

static pq_status find_places(pq_snapshot *self, const char *path, pq_error *error) {
  if (self->places) return PQ_OK;
  char text[PATH_MAX];
  pq_status status = hash_path(self, path, error);
  if (status != PQ_OK) return status;

  const pq_paths *paths = &self->paths;
  place *places = pq_calloc(paths->count, sizeof *places);
  if (!places) return pq_no_memory(error);
  pq_resolver resolver;
  pq_resolver_init(&resolver, paths);
  for (uint32_t i = 0; i < paths->count; i++) {
    if (!pq_resolve(&resolver, paths->items[i], text)) status = spell(paths->items[i], text, error);
    if (status != PQ_OK) {
      pq_free(places);
      return status;
    }
    places[i] = (place){hash_text(self, text), i};
  }
  qsort(places, paths->count, sizeof *places, compare_places);
  self->places = places;
  return PQ_OK;
}

/* Make file `index` use another snapshot's mark. The file may already have the mark of a third
 * snapshot, and then the two marks must agree. */
static pq_status share_mark(pq_snapshot *self, uint32_t index, uint64_t *mark, pq_error *error) {
  if (!self->shared_marks) {
    self->shared_marks = (uint64_t **)pq_calloc(self->paths.count, sizeof *self->shared_marks);
    if (!self->shared_marks) return pq_no_memory(error);
  }
  uint64_t known = __atomic_load_n(pq_snapshot_mark(self, index), __ATOMIC_RELAXED);
  uint64_t other = __atomic_load_n(mark, __ATOMIC_RELAXED);
  if (!known) self->shared_marks[index] = mark;
  if (known && self->paths.store) /* its listing has the version that the other is yet to open */
    (void)__atomic_compare_exchange_n(mark, &(uint64_t){0}, known, false, __ATOMIC_RELAXED,
                                      __ATOMIC_RELAXED);
  if (!known || !other || known == other) return PQ_OK;
  return pq_snapshot_fail(self, self->paths.items[index], "file", error);
}

pq_status pq_overlap_share(pq_snapshot *later, const char *later_path, pq_snapshot *earlier,
                           const char *earlier_path, uint32_t *count, pq_error *error) {
  *count = 0;
  pq_status status = find_places(earlier, earlier_path, error);
  if (status == PQ_OK) status = find_places(later, later_path, error);
  for (uint32_t i = 0; status == PQ_OK && i < later->paths.count; i++) {
    const place *own = &later->places[i];
    const place *same =
        bsearch(own, earlier->places, earlier->paths.count, sizeof *own, compare_places);
    if (!same) continue;
    ++*count;
    status = share_mark(later, own->index, pq_snapshot_mark(earlier, same->index), error);
  }
  if (status != PQ_OK) return status;
  bool is_same_path = later->spelling == earlier->spelling || later->target == earlier->target;
  bool has_same_files = *count == later->paths.count && *count == earlier->paths.count;
  if (!is_same_path || has_same_files) return PQ_OK;
  return pq_snapshot_fail(later, later_path, "list of files", error);
}
