#include "scan/pages/page_cache.h"

#include <string.h>

#include "base/memory.h"
#include "format/file.h"

typedef struct cached_pages {
  pq_cache_item item;
  pq_cache_entry entry;
  pq_column_chunk chunk; /* but for its origin and its pages */
  pq_column_chunk_page pages[];
} cached_pages;

/* The fourth word tells it from a footer's. */
static pq_cache_key key_of(const pq_origin *origin, bool skip_checksums) {
  const uint64_t *version = origin->file->version.words;
  return (pq_cache_key){{version[0], version[1],
                         (uint64_t)origin->row_group << 32 | origin->node->first_leaf, 1,
                         skip_checksums}};
}

bool pq_page_cache_find(const pq_cache_access *access, pq_column_chunk *chunk,
                        bool skip_checksums) {
  pq_origin origin = chunk->origin;
  if (!pq_version_is_known(&origin.file->version) || chunk->locations) return false;
  pq_cache_key key = key_of(&origin, skip_checksums);
  const pq_cache_entry *entry = pq_cache_find(access, &key, &origin.read_at);
  if (!entry) return false;
  const cached_pages *found = (const cached_pages *)entry->item;
  size_t size = found->chunk.page_count * sizeof *found->pages;
  pq_column_chunk_page *pages = pq_malloc(size);
  if (pages) {
    *chunk = found->chunk;
    chunk->origin = origin;
    chunk->pages = memcpy(pages, found->pages, size);
  }
  pq_cache_unpin(entry->item);
  return pages != NULL;
}

bool pq_page_cache_has(const pq_cache_access *access, const pq_origin *origin,
                       bool skip_checksums) {
  pq_cache_key key = key_of(origin, skip_checksums);
  return pq_version_is_known(&origin->file->version) && pq_cache_has(access, &key);
}

static void destroy(pq_cache_item *item) { pq_free(item); }

void pq_page_cache_add(const pq_cache_access *access, const pq_column_chunk *chunk,
                       bool skip_checksums) {
  if (access->limit == 0 || !pq_version_is_known(&chunk->origin.file->version)) return;
  if (chunk->locations) return;
  size_t size = chunk->page_count * sizeof *chunk->pages;
  cached_pages *self = pq_malloc(sizeof *self + size);
  if (!self) return;
  *self = (cached_pages){
      .item = {.entries = &self->entry, .size = sizeof *self + size, .destroy = destroy},
      .entry = {.key = key_of(&chunk->origin, skip_checksums)},
      .chunk = *chunk};
  self->chunk.page_capacity = chunk->page_count;
  if (size > 0) memcpy(self->pages, chunk->pages, size);
  if (pq_cache_add(access, &self->item, UINT64_MAX, NULL)) {
    pq_cache_unpin(&self->item);
  } else {
    pq_free(self);
  }
}
