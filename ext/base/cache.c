#include "base/cache.h"

#include <pthread.h>
#include <string.h>

#include "base/memory.h"
#include "base/mix.h"

enum { BUCKETS = 1 << 16 };

typedef struct side {
  pq_cache_item *oldest, *newest;
  pq_cache_state state;
  uint64_t
      closed_before; /* scans from before this time have seen memory run short, and add nothing */
  pq_cache_entry *buckets[BUCKETS];
} side;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* taken before the pools' own */
static side sides[2];
static uint64_t ticks;

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void in_parent(void) { pthread_mutex_unlock(&lock); }

/* The child may neither use nor free CUDA's memory. */
static void in_child(void) {
  if (sides[PQ_GPU_POOL].oldest) memset(&sides[PQ_GPU_POOL], 0, sizeof(side));
  pthread_mutex_unlock(&lock);
}

static bool reclaim(void);

/* This comes after the pools' own set-up, so that fork() takes the two locks in their order. */
static void set_up(void) {
  pthread_atfork(before_fork, in_parent, in_child);
  pq_pool_set_reclaimer(reclaim);
}

static void take_lock(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, set_up);
  pthread_mutex_lock(&lock);
}

static side *side_of(const pq_cache_access *access) {
  return &sides[access->budget ? PQ_GPU_POOL : PQ_HOST_POOL];
}

/* The functions down to destroy_all() are called with the lock held. */

static pq_cache_entry **bucket_of(side *self, const pq_cache_key *key) {
  return &self->buckets[pq_mix_bytes(0, key, sizeof *key) % BUCKETS];
}

static pq_cache_entry *look_up(side *self, const pq_cache_key *key) {
  pq_cache_entry *entry = *bucket_of(self, key);
  while (entry && memcmp(&entry->key, key, sizeof *key) != 0) entry = entry->next;
  return entry;
}

static void leave_order(side *self, pq_cache_item *item) {
  *(item->older ? &item->older->newer : &self->oldest) = item->newer;
  *(item->newer ? &item->newer->older : &self->newest) = item->older;
}

static void become_newest(side *self, pq_cache_item *item, uint64_t now) {
  item->older = self->newest;
  item->newer = NULL;
  *(self->newest ? &self->newest->newer : &self->oldest) = item;
  self->newest = item;
  item->used_at = PQ_MAX(item->used_at, now);
}

/* If nobody uses the item, it joins the list of those to destroy. */
static void evict(side *self, pq_cache_item *item, pq_cache_item **doomed) {
  for (pq_cache_entry *entry = item->entries; entry; entry = entry->sibling) {
    pq_cache_entry **link = bucket_of(self, &entry->key);
    while (*link != entry) link = &(*link)->next;
    *link = entry->next;
  }
  leave_order(self, item);
  self->state.size -= item->size;
  item->is_evicted = true;
  item->newer = item->user_count == 0 ? *doomed : NULL;
  if (item->user_count == 0) *doomed = item;
}

/* With `doomed`, the room is made too. */
static bool find_room(side *self, uint64_t limit, uint64_t size, uint64_t evicts_before,
                      pq_cache_item **doomed) {
  uint64_t wanted = self->state.size + size;
  for (pq_cache_item *item = self->oldest, *newer = NULL;
       wanted > limit && item && item->used_at < evicts_before; item = newer) {
    newer = item->newer;
    if (item->user_count > 0) continue;
    wanted -= item->size;
    if (doomed) evict(self, item, doomed);
  }
  return wanted <= limit;
}

static bool admits(const pq_cache_access *access, uint64_t size, uint64_t evicts_before) {
  side *self = side_of(access);
  return size <= access->limit && access->now >= self->closed_before &&
         find_room(self, access->limit, size, evicts_before, NULL);
}

/* Release the lock first, since freeing memory on the GPU waits for its kernels. */
static void destroy_all(pq_cache_item *doomed) {
  pthread_mutex_unlock(&lock);
  while (doomed) {
    pq_cache_item *item = doomed;
    doomed = item->newer;
    if (item->buffer.data) pq_buffer_uncache(&item->buffer, !item->is_trimmed);
    item->destroy(item);
  }
}

static bool reclaim(void) {
  side *self = &sides[PQ_GPU_POOL];
  pq_cache_item *doomed = NULL;
  take_lock();
  if (self->state.size > 0) find_room(self, self->state.size - 1, 0, UINT64_MAX, &doomed);
  bool has_freed = doomed != NULL;
  self->closed_before = __atomic_load_n(&ticks, __ATOMIC_RELAXED) + 1;
  destroy_all(doomed);
  return has_freed;
}

uint64_t pq_cache_tick(void) { return __atomic_add_fetch(&ticks, 1, __ATOMIC_RELAXED); }

const pq_cache_entry *pq_cache_find(const pq_cache_access *access, const pq_cache_key *key,
                                    uint64_t *used_before) {
  if (access->limit == 0) return NULL;
  side *self = side_of(access);
  take_lock();
  pq_cache_entry *entry = look_up(self, key);
  pq_cache_item *item = entry ? entry->item : NULL;
  if (item && access->budget && item->user_count == 0 &&
      !pq_buffer_pin(access->budget, &item->buffer)) {
    item = NULL;
  }
  if (item) {
    if (used_before) *used_before = item->used_at;
    item->user_count++;
    leave_order(self, item);
    become_newest(self, item, access->now);
  }
  ++*(item ? &self->state.hits : &self->state.misses);
  pthread_mutex_unlock(&lock);
  return item ? entry : NULL;
}

bool pq_cache_has(const pq_cache_access *access, const pq_cache_key *key) {
  if (access->limit == 0) return false;
  take_lock();
  bool is_found = look_up(side_of(access), key) != NULL;
  pthread_mutex_unlock(&lock);
  return is_found;
}

bool pq_cache_has_room(const pq_cache_access *access, uint64_t size, uint64_t evicts_before) {
  take_lock();
  bool fits = admits(access, size, evicts_before);
  pthread_mutex_unlock(&lock);
  return fits;
}

bool pq_cache_add(const pq_cache_access *access, pq_cache_item *item, uint64_t evicts_before,
                  pq_account *account) {
  side *self = side_of(access);
  pq_cache_item *doomed = NULL;
  take_lock();
  bool is_added = !look_up(self, &item->entries->key) && admits(access, item->size, evicts_before);
  if (is_added) {
    find_room(self, access->limit, item->size, evicts_before, &doomed);
    for (pq_cache_entry *entry = item->entries; entry; entry = entry->sibling) {
      pq_cache_entry **bucket = bucket_of(self, &entry->key);
      entry->item = item;
      entry->next = *bucket;
      *bucket = entry;
    }
    item->user_count = 1;
    become_newest(self, item, access->now);
    self->state.size += item->size;
    if (account) pq_buffer_cache(account, &item->buffer);
  }
  destroy_all(doomed);
  return is_added;
}

void pq_cache_unpin(pq_cache_item *item) {
  if (!item) return;
  take_lock();
  bool is_last = --item->user_count == 0;
  if (is_last && item->buffer.data) pq_buffer_unpin(&item->buffer);
  destroy_all(is_last && item->is_evicted ? item : NULL);
}

void pq_cache_trim(pq_pool side_number, uint64_t limit) {
  side *self = &sides[side_number];
  pq_cache_item *doomed = NULL;
  take_lock();
  while (self->state.size > limit) {
    self->oldest->is_trimmed = true;
    evict(self, self->oldest, &doomed);
  }
  destroy_all(doomed);
}

pq_cache_state pq_cache_measure(pq_pool side_number) {
  take_lock();
  pq_cache_state state = sides[side_number].state;
  pthread_mutex_unlock(&lock);
  return state;
}
