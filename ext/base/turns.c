#include "base/turns.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
/* The application's threads that are waiting for ours, and our threads that are inside the
 * library. */
static unsigned waiting, inside;
static _Thread_local bool is_ours, is_abstaining;

static void in_child(void) {
  pthread_mutex_init(&lock, NULL);
  pthread_cond_init(&changed, NULL);
  waiting = inside = 0;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, in_child); }

void pq_turns_join(void) { is_ours = true; }

void pq_turns_abstain(bool abstains) { is_abstaining = abstains; }

void pq_turns_open(void) {
  if (is_ours || is_abstaining) return;
  pthread_mutex_lock(&lock);
  waiting++;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
}

void pq_turns_close(void) {
  if (is_ours || is_abstaining) return;
  pthread_mutex_lock(&lock);
  waiting--;
  while (waiting == 0 && inside > 0) pthread_cond_wait(&changed, &lock);
  pthread_mutex_unlock(&lock);
}

void pq_turn_begin(void) {
  if (!is_ours) return;
  pthread_mutex_lock(&lock);
  while (waiting == 0) pthread_cond_wait(&changed, &lock);
  inside++;
  pthread_mutex_unlock(&lock);
}

void pq_turn_end(void) {
  if (!is_ours) return;
  pthread_mutex_lock(&lock);
  if (--inside == 0 && waiting == 0) pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
}
