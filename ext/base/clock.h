/* Elapsed time, for the statistics. */
#ifndef PQ_BASE_CLOCK_H
#define PQ_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline uint64_t pq_now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

/* Return the nanoseconds since *since, and set *since to now. */
static inline uint64_t pq_lap_ns(uint64_t *since) {
  uint64_t before = *since;
  *since = pq_now_ns();
  return *since - before;
}

#endif
