#include "scan/runtime.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/pool.h"
#include "base/turns.h"
#include "base/workers.h"

static atomic_uint holders;

void pq_runtime_hold(void) { atomic_fetch_add(&holders, 1); }

void pq_runtime_release(void) {
  if (atomic_fetch_sub(&holders, 1) == 1) pq_runtime_trim(0, 0);
}

enum { LINGER_NS = 1000000000, EXIT_TURN_NS = 250000 };
#define EXIT_WAIT_NS UINT64_C(5000000000)

/* This lock is held while buffers are freed, so that the process cannot end in the middle of
 * that. */
static pthread_mutex_t linger_lock = PTHREAD_MUTEX_INITIALIZER;
/* When the lingering thread will release its hold on the runtime; 0 if there is no such thread. */
static uint64_t linger_until;
static bool is_exiting, is_watching_exit;

static void *linger(void *unused) {
  pthread_mutex_lock(&linger_lock);
  while (pq_now_ns() < linger_until) {
    pthread_mutex_unlock(&linger_lock);
    nanosleep(&(struct timespec){0, LINGER_NS / 4}, NULL);
    pthread_mutex_lock(&linger_lock);
  }
  linger_until = 0;
  if (!is_exiting) pq_runtime_release();
  pthread_mutex_unlock(&linger_lock);
  return unused;
}

static atomic_int busy_drivers;
static atomic_bool has_opened_gpu;

void pq_runtime_count_drivers(int change) { atomic_fetch_add(&busy_drivers, change); }

/* At exit, wait for the driver threads. Reading ahead ends by itself once nothing takes the rows.
 * The wait has a limit, since another thread may go on taking them. No driver may be busy at two
 * checks in a row, which allows for one that has just been woken. */
static void wait_for_drivers(void) {
  uint64_t until = pq_now_ns() + EXIT_WAIT_NS;
  pq_turns_open();
  for (int quiet = 0; quiet < 2 && pq_now_ns() < until;) {
    nanosleep(&(struct timespec){0, EXIT_TURN_NS}, NULL);
    quiet = atomic_load(&busy_drivers) == 0 ? quiet + 1 : 0;
  }
  pq_turns_close();
}

static void at_exit(void) {
  pthread_mutex_lock(&linger_lock);
  bool is_first = !is_exiting;
  is_exiting = true;
  pthread_mutex_unlock(&linger_lock);
  if (is_first && atomic_load(&has_opened_gpu)) wait_for_drivers();
}

/* Register the exit handler even if it is registered already: it must run before the handlers that
 * CUDA has added since. */
void pq_runtime_gpu_opened(void) {
  if (!atomic_exchange(&has_opened_gpu, true)) (void)atexit(at_exit);
}

static void in_child(void) {
  atomic_store(&busy_drivers, 0);
  pthread_mutex_init(&linger_lock, NULL);
  if (linger_until) atomic_fetch_sub(&holders, 1);
  linger_until = 0;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, in_child); }

void pq_runtime_linger(void) {
  pthread_t thread;
  pthread_mutex_lock(&linger_lock);
  if (!is_watching_exit && !atomic_load(&has_opened_gpu)) is_watching_exit = atexit(at_exit) == 0;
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
