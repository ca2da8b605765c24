#include "cuda/runner.cuh"

#include "base/memory.h"

namespace {

/* Grid: any number of blocks, whose threads take 16 bytes at a time in turn. */
__global__ void __launch_bounds__(PQ_THREADS)
    copy_from_host(uint8_t *to, const uint8_t *from, size_t size) {
  size_t first = size_t{blockIdx.x} * PQ_THREADS + threadIdx.x, count = size / sizeof(uint4);
  for (size_t i = first; i < count; i += size_t{gridDim.x} * PQ_THREADS)
    reinterpret_cast<uint4 *>(to)[i] = reinterpret_cast<const uint4 *>(from)[i];
  size_t odd = count * sizeof(uint4) + first;
  if (odd < size) to[odd] = from[odd];
}

}  // namespace

void pq_runner::send_ahead(void *device, const void *pinned, size_t size) {
  constexpr size_t MOST_BLOCKS = 64;
  launch(copy_from_host,
         static_cast<uint32_t>(PQ_MIN(size / (PQ_THREADS * sizeof(uint4)) + 1, MOST_BLOCKS)),
         static_cast<uint8_t *>(device), static_cast<const uint8_t *>(pinned), size);
}
