#include "format/footer_cache.h"

#include "base/cache.h"
#include "base/memory.h"
#include "io/freshness.h"

typedef struct cached_footer {
  pq_cache_item item;
  pq_cache_entry entry;
  pq_file file; /* it owns only the arena */
} cached_footer;

static pq_cache_key key_of(const pq_file *file) {
  return (pq_cache_key){{file->version.words[0], file->version.words[1]}};
}

bool pq_footer_cache_find(pq_file *file, uint64_t limit) {
  if (limit > 0) file->version = pq_freshness_version(&file->source);
  if (!pq_version_is_known(&file->version)) return false;
  pq_cache_key key = key_of(file);
  const pq_cache_entry *entry = pq_cache_find(&(pq_cache_access){.limit = limit}, &key, NULL);
  if (!entry) {
    if (!pq_freshness_is_settled(&file->source)) file->version = (pq_version){0};
    return false;
  }
  pq_file shared = ((const cached_footer *)entry->item)->file;
  shared.path = file->path;
  shared.source = file->source;
  shared.arena = file->arena;
  shared.cached = entry->item;
  shared.was_in_cache = true;
  *file = shared;
  return true;
}

bool pq_footer_cache_has(const pq_version *version, uint64_t limit) {
  pq_cache_key key = key_of(&(pq_file){.version = *version});
  return limit > 0 && pq_version_is_known(version) &&
         pq_cache_has(&(pq_cache_access){.limit = limit}, &key);
}

static void destroy(pq_cache_item *item) {
  pq_arena_free(&((cached_footer *)item)->file.arena);
  pq_free(item);
}

void pq_footer_cache_add(pq_file *file, uint64_t limit) {
  cached_footer *self = pq_version_is_known(&file->version) ? pq_malloc(sizeof *self) : NULL;
  if (!self) return;
  *self = (cached_footer){.item = {.entries = &self->entry,
                                   .size = sizeof *self + pq_arena_size(&file->arena),
                                   .destroy = destroy},
                          .entry = {.key = key_of(file)},
                          .file = *file};
  if (!pq_cache_add(&(pq_cache_access){.limit = limit}, &self->item, UINT64_MAX, NULL)) {
    pq_free(self);
    return;
  }
  file->arena = (pq_arena){0};
  file->cached = &self->item;
}
