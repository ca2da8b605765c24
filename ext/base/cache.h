/* What the process keeps from one query to the next: footers and page lists on the host, and
 * decoded column chunks on the GPU. Each side has its own items, and evicts the least recently
 * used.
 *
 * Times here count scans: see pq_cache_tick(). An item is pinned while it has users. A pinned item
 * of the GPU's is reserved in its pool, and the pool evicts the others when it needs their memory.
 */
#ifndef PQ_BASE_CACHE_H
#define PQ_BASE_CACHE_H

#include "base/pool.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pq_cache_key {
  uint64_t words[5];
} pq_cache_key;

/* Something that can be looked up. The owner's own type starts with one. */
typedef struct pq_cache_entry {
  pq_cache_key key;
  struct pq_cache_item *item;
  struct pq_cache_entry *sibling; /* the item's next */
  struct pq_cache_entry *next;    /* the cache's */
} pq_cache_entry;

/* Entries that are kept and evicted together. */
typedef struct pq_cache_item {
  /* Set by the owner; the rest starts as zeros. */
  pq_cache_entry *entries;
  uint64_t size;
  void (*destroy)(struct pq_cache_item *self);

  pq_buffer buffer; /* on the GPU */
  struct pq_cache_item *older, *newer;
  uint64_t used_at;
  uint32_t user_count;
  bool is_evicted;
  bool is_trimmed; /* evicted by pq_cache_trim(), so its buffer is not kept for reuse */
} pq_cache_item;

/* How one scan may use one side of the cache. */
typedef struct pq_cache_access {
  uint64_t limit;          /* the most that the side may hold; with 0 it is not used */
  const pq_budget *budget; /* the GPU's; NULL for the host's side */
  uint64_t now;            /* 0 outside a scan */
} pq_cache_access;

/* A time that is later than all that were given before, and never 0. */
uint64_t pq_cache_tick(void);

/* Find an entry, and pin its item. NULL also if the budget has no room to reserve it.
 * *used_before, unless NULL, becomes the time of its last use. */
const pq_cache_entry *pq_cache_find(const pq_cache_access *access, const pq_cache_key *key,
                                    uint64_t *used_before);

bool pq_cache_has(const pq_cache_access *access, const pq_cache_key *key);

/* Whether an item of this size fits, once those that were last used before `evicts_before` are
 * gone. With 0 there, only free room counts. */
bool pq_cache_has_room(const pq_cache_access *access, uint64_t size, uint64_t evicts_before);

/* Add an item, pinned, if there is room and its first entry is new. Otherwise it stays the
 * caller's. On the GPU, its buffer leaves `account`. */
bool pq_cache_add(const pq_cache_access *access, pq_cache_item *item, uint64_t evicts_before,
                  pq_account *account);

void pq_cache_unpin(pq_cache_item *item); /* accepts NULL */

/* Evict until that side holds no more than `limit`. A pinned item is freed by its last user. */
void pq_cache_trim(pq_pool side, uint64_t limit);

typedef struct pq_cache_state {
  uint64_t size, hits, misses; /* the last two count calls of pq_cache_find() */
} pq_cache_state;

pq_cache_state pq_cache_measure(pq_pool side);

#ifdef __cplusplus
}
#endif
#endif
