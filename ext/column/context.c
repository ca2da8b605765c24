#include "column/context.h"

#include "base/clock.h"
#include "base/memory.h"
#include "expr/cell.h"

enum {
  BUDGET_FOR_A_THREAD = 32 << 20,
  EXTRA_THREADS = 2, /* those of a scan that drive other batches */
  WORKING_SHARE = 8, /* of host_memory, for the tables of all threads */
};

void pq_context_init(pq_context *self, uint64_t host_memory, uint64_t gpu_memory, unsigned threads,
                     const pq_watch *watch) {
  *self = (pq_context){
      .host = {.pool = PQ_HOST_POOL, .limit = host_memory},
      .gpu = {.pool = PQ_GPU_POOL, .limit = gpu_memory},
      .on_host = {.budget = &self->host},
      .on_gpu = {.budget = &self->gpu},
      .crew = {.threads = (unsigned)PQ_MIN(threads, host_memory / BUDGET_FOR_A_THREAD + 1),
               .stop = &self->is_stopped},
      .seed = pq_hash_word(0, pq_now_ns()),
      .watch = *watch,
      .caller = pthread_self()};
}

unsigned pq_context_worker_count(const pq_context *self) {
  return self->crew.threads + EXTRA_THREADS;
}

size_t pq_context_working_size(const pq_context *self, uint32_t count) {
  return self->host.limit / WORKING_SHARE / pq_context_worker_count(self) / count;
}

pq_status pq_context_check(pq_context *self, pq_error *error) {
  pthread_t caller = __atomic_load_n(&self->caller, __ATOMIC_RELAXED);
  if (pthread_equal(pthread_self(), caller) && pq_watch_check(&self->watch, error) != PQ_OK)
    __atomic_store_n(&self->is_stopped, true, __ATOMIC_RELAXED);
  return pq_crew_stopped(&self->crew) ? pq_fail(error, PQ_STOPPED, "interrupted") : PQ_OK;
}
