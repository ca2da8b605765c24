/* A test-only stand-in for ext/cuda/platform/device.cuh, with which the kernels compile as plain
 * C++ and run on the CPU, under AddressSanitizer if wanted.
 *
 * A launch runs to its end on the calling host thread, block after block, with a fiber for each
 * thread of the block. It shows wrong results, overruns, missing and divergent barriers. It shows
 * neither speed, nor races between blocks, nor a missing wait on a stream. */
#ifndef PQ_SIM_DEVICE_CUH
#define PQ_SIM_DEVICE_CUH

#include <algorithm>
#include <cstring>
#include <tuple>

#include "block_primitives.h"
#include "contexts.h"
#include "intrinsics.h"
#include "runtime_api.h"
#include "scheduler.h"

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __noinline__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
/* A host thread runs one block at a time. Inside a function, thread_local implies static. */
#define __shared__ thread_local
/* To the host's compiler a barrier is any call, and it would keep restricted values across one. */
#define __restrict__

inline void *pq_driver_function(const char *name) { return parquet_gpu_sim_driver(name); }

template <class... P, class... A>
cudaError_t pq_launch(void (*kernel)(P...), unsigned blocks, unsigned threads, cudaStream_t stream,
                      A... args) {
  if (cudaError_t error = pq_sim::enter(stream)) return error;
  if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > pq_sim::max_threads) {
    return pq_sim::record_error(cudaErrorInvalidConfiguration);
  }
  auto body = [kernel, parameters = std::tuple<P...>(args...)] { std::apply(kernel, parameters); };
  pq_sim::run_grid(
      blocks, threads, [](void *closure) { (*static_cast<decltype(body) *>(closure))(); }, &body);
  return cudaSuccess;
}

/* Like CUB's, it needs scratch as large as the items. */
template <class Item, class Order>
cudaError_t pq_device_sort(void *scratch, size_t &size, Item *items, unsigned count,
                           Order comes_first, cudaStream_t stream) {
  if (cudaError_t error = pq_sim::enter(stream)) return error;
  if (scratch) {
    memset(scratch, 0xA5, size);
    std::sort(items, items + count, comes_first);
  } else {
    size = count * sizeof(Item);
  }
  return cudaSuccess;
}

#endif
