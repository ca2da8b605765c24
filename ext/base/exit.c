#include "base/exit.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/turns.h"

#define DRIVER_WAIT_NS UINT64_C(5000000000)

static atomic_int delays, busy_drivers;
static atomic_bool has_begun, is_registered, waits_for_drivers, has_used_gpu;

static void in_child(void) {
  atomic_store(&delays, 0);
  atomic_store(&busy_drivers, 0);
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, in_child); }

static void pause_briefly(void) { nanosleep(&(struct timespec){0, 250000}, NULL); }

void pq_exit_wait(void) {
  while (atomic_load(&delays) > 0) pause_briefly();
}

void pq_exit_begin(void) { atomic_store(&has_begun, true); }
bool pq_exit_has_begun(void) { return atomic_load(&has_begun); }

/* Reading ahead ends by itself once nothing takes the rows. The wait has a limit, since another
 * thread may go on taking them. No driver may be busy at two checks in a row, which allows for one
 * that has just been woken. */
static void wait_for_drivers(void) {
  uint64_t until = pq_now_ns() + DRIVER_WAIT_NS;
  pq_turns_open();
  for (int quiet = 0; quiet < 2 && pq_now_ns() < until;) {
    pause_briefly();
    quiet = atomic_load(&busy_drivers) == 0 ? quiet + 1 : 0;
  }
  pq_turns_close();
}

static void at_exit(void) {
  pq_exit_begin();
  pq_exit_wait();
  if (atomic_exchange(&waits_for_drivers, false)) wait_for_drivers();
}

bool pq_exit_delay(void) {
  if (!atomic_exchange(&is_registered, true)) (void)atexit(at_exit);
  atomic_fetch_add(&delays, 1);
  if (!pq_exit_has_begun()) return true;
  pq_exit_allow();
  return false;
}

void pq_exit_allow(void) { atomic_fetch_sub(&delays, 1); }

/* The handler is registered again, so that it runs before those that CUDA has added since. */
void pq_exit_note_gpu(void) {
  if (atomic_exchange(&has_used_gpu, true)) return;
  atomic_store(&waits_for_drivers, true);
  (void)atexit(at_exit);
}

void pq_exit_count_drivers(int change) { atomic_fetch_add(&busy_drivers, change); }
