#include "base/pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/memory.h"

enum { MOST_KEPT = 1024, HUGE_PAGE = 2 << 20 };

typedef struct pool_state {
  uint64_t reserved, in_use, kept_size;
  uint64_t cached, pinned;   /* the second is part of the first, and of `reserved` */
  pq_buffer kept[MOST_KEPT]; /* oldest first */
  size_t kept_count;
} pool_state;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pool_state pools[2];
static bool keeps_buffers;
static bool (*reclaim_cached)(void);

/* What a pool keeps for later work, however large its budget. */
static const uint64_t most_kept_size[] = {[PQ_HOST_POOL] = 2ULL << 30, [PQ_GPU_POOL] = 16ULL << 30};

static void *allocate_plain(const pq_allocator *self, size_t size) {
  (void)self;
  void *memory = NULL;
  bool is_huge = keeps_buffers && size >= HUGE_PAGE;
  if (posix_memalign(&memory, is_huge ? HUGE_PAGE : 64, size) != 0) return NULL;
  if (is_huge) (void)madvise(memory, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
  return memory;
}

static void release_plain(const pq_allocator *self, void *memory) {
  (void)self;
  free(memory);
}

const pq_allocator pq_plain_memory = {allocate_plain, release_plain, "memory", 0};

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void in_parent(void) { pthread_mutex_unlock(&lock); }

/* After fork(), the child may neither use nor free CUDA's memory, and the parent's scans do not
 * continue in it. */
static void in_child(void) {
  memset(pools, 0, sizeof pools);
  pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void set_up(void) {
  const char *setting = getenv("PARQUET_GPU_POOL");
  keeps_buffers = !setting || strcmp(setting, "off") != 0;
  pthread_atfork(before_fork, in_parent, in_child);
}

/* The functions down to pq_account_reserve() are called with the lock held. */

static uint64_t shortfall(const pq_account *account, uint64_t size) {
  return account->used + size > account->reserved ? account->used + size - account->reserved : 0;
}

static uint64_t held_by(const pool_state *pool) {
  return pool->in_use + pool->kept_size + pool->cached;
}

static bool has_room(const pq_budget *budget, uint64_t size) {
  return pools[budget->pool].reserved + size <= budget->limit - budget->limit / 4;
}

static bool fits(const pq_account *account, uint64_t size) {
  uint64_t more = shortfall(account, size);
  return more == 0 || has_room(account->budget, more);
}

static void reserve(pq_account *account, uint64_t size) {
  uint64_t more = shortfall(account, size);
  account->reserved += more;
  pools[account->budget->pool].reserved += more;
}

static void add_use(pq_account *account, uint64_t size) {
  pq_budget *budget = account->budget;
  reserve(account, size);
  account->used += size;
  pools[budget->pool].in_use += size;
  for (; budget; budget = budget->whole) {
    budget->used += size;
    budget->peak = PQ_MAX(budget->peak, budget->used);
  }
}

static void remove_use(pq_account *account, uint64_t size) {
  account->used -= size;
  pools[account->budget->pool].in_use -= size;
  for (pq_budget *budget = account->budget; budget; budget = budget->whole) budget->used -= size;
}

static pq_buffer remove_kept(pool_state *pool, size_t index) {
  pq_buffer buffer = pool->kept[index];
  pool->kept_size -= buffer.size;
  pool->kept_count--;
  memmove(pool->kept + index, pool->kept + index + 1, (pool->kept_count - index) * sizeof buffer);
  return buffer;
}

/* So that a flood of small chunks does not push out the buffers that cost most to get. */
static pq_buffer remove_smallest(pool_state *pool) {
  size_t smallest = 0;
  for (size_t i = 1; i < pool->kept_count; i++) {
    if (pool->kept[i].size < pool->kept[smallest].size) smallest = i;
  }
  return remove_kept(pool, smallest);
}

/* Take the smallest kept buffer that is large enough and not about twice as large. Of equal ones
 * take the newest, which may still be in the CPU's cache. */
static bool reuse(pq_account *account, const pq_allocator *allocator, size_t size, pq_buffer *out) {
  pool_state *pool = &pools[account->budget->pool];
  size_t best = MOST_KEPT;
  size_t best_size = 2 * size + 4096;
  for (size_t i = 0; i < pool->kept_count; i++) {
    const pq_buffer *kept = &pool->kept[i];
    if (kept->allocator == allocator && kept->size >= size && kept->size <= best_size) {
      best = i;
      best_size = kept->size;
    }
  }
  if (best == MOST_KEPT || (best_size > size && !fits(account, best_size))) return false;
  *out = remove_kept(pool, best);
  return true;
}

bool pq_account_reserve(pq_account *account, uint64_t size, bool force) {
  pthread_mutex_lock(&lock);
  bool granted = force || fits(account, size);
  if (granted) reserve(account, size);
  pthread_mutex_unlock(&lock);
  return granted;
}

void pq_account_settle(pq_account *account) {
  pthread_mutex_lock(&lock);
  pools[account->budget->pool].reserved -= account->reserved - account->used;
  account->reserved = account->used;
  pthread_mutex_unlock(&lock);
}

/* Round a size up to one of eight sizes in each doubling, so that the next batch's buffer is likely
 * to fit too. */
static size_t size_class(size_t size) {
  return pq_round_up(size, (size_t)1 << (63 - __builtin_clzll(size | 8192) - 3));
}

pq_status pq_buffer_take(pq_account *account, const pq_allocator *allocator, size_t size,
                         pq_buffer *out, pq_error *error) {
  pq_budget *budget = account->budget;
  size = PQ_MAX(size, 1);

  pthread_mutex_lock(&lock);
  if (!reuse(account, allocator, size, out)) {
    bool rounds = keeps_buffers && fits(account, size_class(size));
    *out = (pq_buffer){NULL, rounds ? size_class(size) : size, allocator};
  }
  add_use(account, out->size);
  pthread_mutex_unlock(&lock);
  if (out->data) return PQ_OK;

  uint64_t clock = pq_now_ns();
  pq_pool_trim(budget->pool, budget->limit);
  out->data = allocator->allocate(allocator, out->size);
  if (!out->data) {
    pq_pool_trim(budget->pool, 0);
    out->data = allocator->allocate(allocator, out->size);
  }
  __atomic_fetch_add(&budget->allocate_ns, pq_lap_ns(&clock), __ATOMIC_RELAXED);
  if (out->data) return PQ_OK;

  pthread_mutex_lock(&lock);
  remove_use(account, out->size);
  pthread_mutex_unlock(&lock);
  *out = (pq_buffer){0};
  return pq_fail(error, PQ_NO_MEMORY, "out of %s (%zu bytes were needed)", allocator->name, size);
}

/* Keep a buffer for reuse, or free it. Called with the lock held, which it releases. */
static void keep_or_free(pq_pool pool, uint64_t limit, const pq_buffer *buffer) {
  pool_state *state = &pools[pool];
  bool is_over = state->kept_size + buffer->size > most_kept_size[pool];
  pq_buffer unwanted = *buffer;
  /* One huge buffer is not worth the many that it would push out. */
  if (keeps_buffers && held_by(state) + buffer->size <= limit &&
      (!is_over || buffer->size <= most_kept_size[pool] / 16)) {
    unwanted = state->kept_count == MOST_KEPT ? remove_smallest(state) : (pq_buffer){0};
    state->kept[state->kept_count++] = *buffer;
    state->kept_size += buffer->size;
  }
  pthread_mutex_unlock(&lock);
  if (unwanted.data) unwanted.allocator->release(unwanted.allocator, unwanted.data);
  if (is_over) pq_pool_trim(pool, UINT64_MAX);
}

void pq_buffer_give(pq_account *account, pq_buffer *buffer) {
  if (!buffer->data) return;
  pthread_mutex_lock(&lock);
  remove_use(account, buffer->size);
  keep_or_free(account->budget->pool, account->budget->limit, buffer);
  *buffer = (pq_buffer){0};
}

void pq_buffer_adopt(pq_pool pool, uint64_t limit, const pq_buffer *buffer) {
  pthread_mutex_lock(&lock);
  keep_or_free(pool, limit, buffer);
}

void pq_buffer_transfer(pq_account *from, pq_account *to, const pq_buffer *buffer) {
  pthread_mutex_lock(&lock);
  remove_use(from, buffer->size);
  add_use(to, buffer->size);
  pthread_mutex_unlock(&lock);
}

void pq_buffer_disown(pq_account *account, const pq_buffer *buffer) {
  pthread_mutex_lock(&lock);
  remove_use(account, buffer->size);
  pthread_mutex_unlock(&lock);
}

void pq_buffer_cache(pq_account *account, const pq_buffer *buffer) {
  pthread_mutex_lock(&lock);
  remove_use(account, buffer->size);
  account->reserved -= buffer->size;
  pools[PQ_GPU_POOL].cached += buffer->size;
  pools[PQ_GPU_POOL].pinned += buffer->size;
  pthread_mutex_unlock(&lock);
}

bool pq_buffer_pin(const pq_budget *budget, const pq_buffer *buffer) {
  pthread_mutex_lock(&lock);
  uint64_t size = has_room(budget, buffer->size) ? buffer->size : 0;
  pools[PQ_GPU_POOL].reserved += size;
  pools[PQ_GPU_POOL].pinned += size;
  pthread_mutex_unlock(&lock);
  return size > 0;
}

void pq_buffer_unpin(const pq_buffer *buffer) {
  pthread_mutex_lock(&lock);
  pools[PQ_GPU_POOL].reserved -= buffer->size;
  pools[PQ_GPU_POOL].pinned -= buffer->size;
  pthread_mutex_unlock(&lock);
}

void pq_buffer_uncache(const pq_buffer *buffer, bool may_keep) {
  pthread_mutex_lock(&lock);
  pools[PQ_GPU_POOL].cached -= buffer->size;
  keep_or_free(PQ_GPU_POOL, may_keep ? UINT64_MAX : 0, buffer);
}

void pq_pool_set_reclaimer(bool (*reclaim)(void)) {
  pthread_mutex_lock(&lock);
  reclaim_cached = reclaim;
  pthread_mutex_unlock(&lock);
}

bool pq_budget_is_crowded(const pq_budget *budget) {
  const pool_state *pool = &pools[budget->pool];
  pthread_mutex_lock(&lock);
  bool is_crowded =
      pool->cached > pool->pinned && pool->reserved + pool->cached - pool->pinned > budget->limit;
  pthread_mutex_unlock(&lock);
  return is_crowded;
}

uint64_t pq_account_used(const pq_account *account) {
  pthread_mutex_lock(&lock);
  uint64_t used = account->used;
  pthread_mutex_unlock(&lock);
  return used;
}

uint64_t pq_budget_peak(const pq_budget *budget) {
  pthread_mutex_lock(&lock);
  uint64_t peak = budget->peak;
  pthread_mutex_unlock(&lock);
  return peak;
}

uint64_t pq_budget_unreserved(const pq_budget *budget) {
  pthread_mutex_lock(&lock);
  uint64_t reserved = pools[budget->pool].reserved;
  pthread_mutex_unlock(&lock);
  return budget->limit - PQ_MIN(reserved, budget->limit);
}

void pq_pool_measure(pq_pool pool, uint64_t *in_use, uint64_t *held) {
  pthread_mutex_lock(&lock);
  *in_use = pools[pool].in_use;
  *held = held_by(&pools[pool]);
  pthread_mutex_unlock(&lock);
}

void pq_pool_trim(pq_pool pool, uint64_t limit) {
  pool_state *state = &pools[pool];
  for (;;) {
    pthread_mutex_lock(&lock);
    bool is_over = held_by(state) > limit;
    bool frees = state->kept_count > 0 && (is_over || state->kept_size > most_kept_size[pool]);
    pq_buffer oldest = frees ? remove_kept(state, 0) : (pq_buffer){0};
    bool (*reclaim)(void) = is_over && state->cached > state->pinned ? reclaim_cached : NULL;
    pthread_mutex_unlock(&lock);
    if (frees) {
      oldest.allocator->release(oldest.allocator, oldest.data);
    } else if (!reclaim || !reclaim()) {
      return;
    }
  }
}
