/* The process's worker threads. They start when first needed and then stay, idle. */
#ifndef PQ_BASE_WORKERS_H
#define PQ_BASE_WORKERS_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The threads that share a parallel loop, and the flag that stops it. */
typedef struct pq_crew {
  unsigned threads; /* at most this many run it, the caller among them */
  uint64_t rank;    /* workers go to the loop of lowest rank first */
  const bool *stop; /* read atomically; once true, no further task starts. May be NULL */
} pq_crew;

static inline bool pq_crew_stopped(const pq_crew *crew) {
  return crew->stop && __atomic_load_n(crew->stop, __ATOMIC_RELAXED);
}

typedef pq_status pq_task(void *context, size_t index, pq_error *error);

/* Run task for each index below count, and wait. Tasks start in order and none starts after a
 * failure, so the failure reported, that of the lowest index, is the same on every run.
 * A task may call this too. */
pq_status pq_parallel_for(const pq_crew *crew, size_t count, pq_task *task, void *context,
                          pq_error *error);

/* Start a thread that takes no signals, which belong to the application. */
bool pq_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* A number that changes in the child of a fork, where no thread of ours exists. */
extern unsigned pq_forks __attribute__((visibility("hidden")));
static inline unsigned pq_fork_count(void) { return pq_forks; }

#ifdef __cplusplus
}
#endif
#endif
