#include "scan/runtime.h"

#include <stdatomic.h>

#include "base/pool.h"

static atomic_uint holders;

void pq_runtime_hold(void) { atomic_fetch_add(&holders, 1); }

void pq_runtime_release(uint64_t kept_on_host) {
  if (atomic_fetch_sub(&holders, 1) == 1) pq_runtime_trim(kept_on_host, 0);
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
