#include "scan/runtime.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/exit.h"
#include "base/pool.h"
#include "base/workers.h"

static atomic_uint holders;

void pq_runtime_hold(void) { atomic_fetch_add(&holders, 1); }

void pq_runtime_release(void) {
  if (atomic_fetch_sub(&holders, 1) == 1) pq_runtime_trim(0, 0);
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

void pq_runtime_trim(uint64_t host_memory, uint64_t gpu_memory) {
  pq_pool_trim(PQ_HOST_POOL, host_memory);
  pq_pool_trim(PQ_GPU_POOL, gpu_memory);
}
