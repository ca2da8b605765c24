#include "scan/runtime.h"

#include <stdatomic.h>

#include "backend.h"
#include "base/cache.h"
#include "base/clock.h"
#include "base/exit.h"
#include "base/pool.h"
#include "base/workers.h"
#include "io/freshness.h"
#include "job/regex.h"

static atomic_uint holders;

typedef struct limits {
  uint64_t cache, pool;
} limits;

static limits limits_of(const pq_settings *settings, pq_pool pool) {
  if (pool == PQ_HOST_POOL)
    return (limits){pq_settings_host_cache(settings), settings->host_memory};
  pq_gpu_info gpu = {.memory = PQ_AUTO_SIZE};
  if (pq_gpu_poll(settings->gpu, false) == PQ_GPU_READY) pq_gpu_describe(settings->gpu, &gpu);
  uint64_t budget = pq_settings_gpu_budget(settings, gpu.memory);
  return (limits){pq_settings_gpu_cache(settings, budget), budget};
}

void pq_runtime_trim(const pq_settings *before, const pq_settings *after) {
  for (pq_pool pool = PQ_HOST_POOL; pool <= PQ_GPU_POOL; pool++) {
    limits former = limits_of(before, pool), now = limits_of(after, pool);
    if (now.cache < former.cache) pq_cache_trim(pool, now.cache);
    if (now.pool < former.pool) pq_pool_trim(pool, now.pool);
  }
  if (pq_settings_host_cache(before) > 0 && pq_settings_host_cache(after) == 0)
    pq_freshness_clear();
}

void pq_runtime_clear(void) {
  for (pq_pool pool = PQ_HOST_POOL; pool <= PQ_GPU_POOL; pool++) {
    pq_cache_trim(pool, 0);
    pq_pool_trim(pool, 0);
  }
  pq_freshness_clear();
  pq_regex_trim();
}

void pq_runtime_hold(void) { atomic_fetch_add(&holders, 1); }

void pq_runtime_release(void) {
  if (atomic_fetch_sub(&holders, 1) == 1) pq_runtime_clear();
}

enum { LINGER_NS = 1000000000 };

static pthread_mutex_t linger_lock = PTHREAD_MUTEX_INITIALIZER;
/* When the lingering thread will release its hold on the runtime; 0 if there is no such thread. */
static uint64_t linger_until;

static void *linger(void *unused) {
  pthread_mutex_lock(&linger_lock);
  while (pq_now_ns() < linger_until) {
    pthread_mutex_unlock(&linger_lock);
    nanosleep(&(struct timespec){0, LINGER_NS / 4}, NULL);
    pthread_mutex_lock(&linger_lock);
  }
  linger_until = 0;
  if (pq_exit_delay()) {
    pq_runtime_release();
    pq_exit_allow();
  }
  pthread_mutex_unlock(&linger_lock);
  return unused;
}

static void in_child(void) {
  pthread_mutex_init(&linger_lock, NULL);
  if (linger_until) atomic_fetch_sub(&holders, 1);
  linger_until = 0;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, in_child); }

void pq_runtime_linger(void) {
  pthread_t thread;
  pthread_mutex_lock(&linger_lock);
  if (!linger_until && pq_thread_start(&thread, linger, NULL)) {
    pthread_detach(thread);
    pq_runtime_hold();
    linger_until = 1;
  }
  if (linger_until) linger_until = pq_now_ns() + LINGER_NS;
  pthread_mutex_unlock(&linger_lock);
}

pq_runtime_memory pq_runtime_memory_now(void) {
  pq_runtime_memory memory;
  pq_pool_measure(PQ_HOST_POOL, &memory.host_in_use, &memory.host_held);
  pq_pool_measure(PQ_GPU_POOL, &memory.gpu_in_use, &memory.gpu_held);
  return memory;
}
