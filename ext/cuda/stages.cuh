/* The kernels, in the order in which they run. Each call queues one launch over a plan that is on
 * the device. A kernel passes over pages that have a fault, and stores those that it finds. */
#ifndef PQ_CUDA_STAGES_CUH
#define PQ_CUDA_STAGES_CUH

#include <device.cuh>

#include "decode/page.h"

cudaError_t pq_inflate_snappy(const pq_plan &plan, cudaStream_t stream);
cudaError_t pq_size_pages(const pq_plan &plan, cudaStream_t stream);
cudaError_t pq_fill_values(const pq_plan &plan, cudaStream_t stream);

/* On the host, once sizing is done: share out the pages' string bytes, and count the shares. */
uint32_t pq_assign_string_tiles(pq_plan *plan);
cudaError_t pq_fill_strings(const pq_plan &plan, uint32_t tile_count, cudaStream_t stream);

cudaError_t pq_fill_levels(const pq_plan &plan, cudaStream_t stream);

/* Three launches, over tiles of this many bytes of the filled strings. */
constexpr uint32_t PQ_GPU_TILE = 4096;
cudaError_t pq_decode_urls(const pq_plan &plan, cudaStream_t stream);

/* Fails if the build has no code that the current device can run. */
cudaError_t pq_kernels_load();

#endif
