#include "job/cached.h"

#include "base/memory.h"
#include "format/file.h"

typedef struct cached_leaf {
  pq_cache_entry entry;
  pq_array array; /* its `levels` lie after the item's leaves */
  uint32_t byte_count;
} cached_leaf;

typedef struct cached_output {
  pq_cache_item item;
  cached_leaf leaves[];
} cached_output;

/* All that the arrays depend on. What becomes of their values is settled later, for each table. */
static pq_cache_key key_of(const pq_leaf_cache *cache, const pq_origin *origin,
                           uint32_t row_count) {
  const uint64_t *version = origin->file->version.words;
  uint64_t form = (uint64_t)cache->gpu << 16 | (uint64_t)origin->url_decode << 8 |
                  (uint64_t)origin->keeps_encoded << 1 | cache->skips_checksums;
  return (pq_cache_key){{version[0], version[1],
                         (uint64_t)origin->row_group << 32 | origin->node->first_leaf,
                         origin->first_row, form << 32 | row_count}};
}

static bool is_cacheable(const pq_leaf_cache *cache, const pq_origin *origin) {
  return cache->access.limit > 0 && pq_version_is_known(&origin->file->version);
}

bool pq_cache_has_leaf(const pq_leaf_cache *cache, const pq_origin *origin, uint32_t row_count) {
  pq_cache_key key = key_of(cache, origin, row_count);
  return is_cacheable(cache, origin) && pq_cache_has(&cache->access, &key);
}

bool pq_job_find_cached(pq_job *job) {
  uint32_t last = job->plan.leaf_count - 1;
  pq_origin *origin = &job->origins[last];
  if (!is_cacheable(&job->cache, origin)) return false;
  pq_cache_key key = key_of(&job->cache, origin, job->plan.leaves[last].row_count);
  origin->cached = pq_cache_find(&job->cache.access, &key, NULL);
  origin->is_for_cache = !origin->cached;
  if (!origin->cached) return false;
  job->cached_count++;
  job->plan.leaves[last].url_decode = 0; /* that has been done */
  return true;
}

bool pq_job_wants_whole(const pq_job *job, uint32_t leaf) {
  const pq_origin *origin = &job->origins[leaf];
  return origin->is_for_cache && origin->read_at > 0 &&
         pq_cache_has_room(&job->cache.access, job->cost.output, origin->read_at);
}

static void destroy(pq_cache_item *item) { pq_free(item); }

/* NULL if there is nothing to offer, or memory is short. */
static cached_output *describe(const pq_job *job, uint64_t *read_at) {
  size_t count = 0, level_count = 0;
  for (uint32_t i = 0; i < job->plan.leaf_count; i++) {
    if (!job->origins[i].is_for_cache) continue;
    count++;
    level_count += job->plan.leaves[i].max_definition;
    *read_at = PQ_MIN(*read_at, job->origins[i].read_at);
  }
  if (count == 0) return NULL;
  cached_output *self =
      pq_malloc(sizeof *self + count * sizeof(cached_leaf) + level_count * sizeof(void *));
  if (!self) return NULL;
  self->item = (pq_cache_item){.destroy = destroy};
  cached_leaf *next = self->leaves;
  const void **levels = (const void **)(self->leaves + count);
  for (uint32_t i = 0; i < job->plan.leaf_count; i++) {
    const pq_leaf *leaf = &job->plan.leaves[i];
    if (!job->origins[i].is_for_cache) continue;
    pq_cache_entry entry = {.key = key_of(&job->cache, &job->origins[i], leaf->row_count),
                            .sibling = self->item.entries};
    *next = (cached_leaf){entry, job->arrays[i], leaf->byte_count};
    next->array.levels = levels;
    for (uint32_t k = 0; k < leaf->max_definition; k++) *levels++ = job->arrays[i].levels[k];
    self->item.entries = &next++->entry;
  }
  return self;
}

void pq_job_use_cache(pq_job *job, pq_buffer *output) {
  for (uint32_t i = 0; i < job->plan.leaf_count; i++) {
    const cached_leaf *cached = (const cached_leaf *)job->origins[i].cached;
    job->work.cache_hits += cached != NULL;
    job->work.cache_misses += !cached && job->cache.access.limit > 0;
    if (!cached) continue;
    job->arrays[i] = cached->array;
    job->plan.leaves[i].byte_count = cached->byte_count;
  }
  uint64_t read_at = UINT64_MAX;
  cached_output *offered = describe(job, &read_at);
  if (!offered) return;
  offered->item.buffer = *output;
  offered->item.size = output->size;
  if (!pq_cache_add(&job->cache.access, &offered->item, read_at, &job->gpu)) {
    pq_free(offered);
    return;
  }
  job->added = &offered->item;
  *output = (pq_buffer){0};
}
