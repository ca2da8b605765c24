#include "format/footers_ahead.h"

#include "base/memory.h"
#include "format/footer_cache.h"
#include "io/remote/network.h"
#include "io/remote/object.h"

enum {
  MOST_AHEAD = 2 * PQ_MOST_TRANSFERS,
  MOST_WHOLE = 2,    /* where the answer is the whole file */
  BUDGET_SHARE = 16, /* of host_memory */
};

uint32_t pq_footers_ahead_count(const pq_paths *paths, uint64_t host_memory) {
  const pq_store *store = paths->store;
  uint32_t size = store ? __atomic_load_n(&store->tail_size, __ATOMIC_RELAXED) : 0;
  if (size == 0) return 0;
  if (__atomic_load_n(&store->sends_whole, __ATOMIC_RELAXED)) return MOST_WHOLE;
  return (uint32_t)PQ_MIN(host_memory / BUDGET_SHARE / (size + sizeof(pq_object)), MOST_AHEAD);
}

void pq_footers_ahead_ask(const pq_paths *paths, uint32_t index, const pq_roots *roots,
                          uint64_t cache_size) {
  pq_listed_object *listed = &paths->objects[index];
  pq_version version = pq_object_version(paths->store, listed->url, listed->etag, listed->size);
  if (!pq_footer_cache_has(&version, cache_size) && pq_roots_allow_url(roots, listed->url))
    pq_listed_object_ask(listed, paths->store, pq_store_tail_size(paths->store));
}

void pq_footers_ahead_advance(const pq_paths *paths, uint32_t next, const pq_roots *roots,
                              uint64_t host_memory, uint64_t cache_size, uint32_t *asked) {
  uint32_t end = PQ_MIN(next + pq_footers_ahead_count(paths, host_memory), paths->count);
  for (*asked = PQ_MAX(*asked, next); *asked < end; ++*asked)
    pq_footers_ahead_ask(paths, *asked, roots, cache_size);
}
