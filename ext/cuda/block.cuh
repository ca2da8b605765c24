/* What a whole block does together. Every thread of the block must make each of these calls. */
#ifndef PQ_CUDA_BLOCK_CUH
#define PQ_CUDA_BLOCK_CUH

#include <device.cuh>

#include "cuda/runner.cuh"
#include "decode/page.h"

constexpr uint32_t PQ_WARPS = PQ_THREADS / 32;
constexpr uint32_t PQ_ALL_LANES = 0xFFFFFFFF;

using pq_scan32 = cub::BlockScan<uint32_t, PQ_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
using pq_scan64 = cub::BlockScan<uint64_t, PQ_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;

/* Sixteen bytes from any address. One thread's call; reads up to three bytes more on each side. */
__device__ __forceinline__ uint4 pq_load128(const uint8_t *at) {
  uint32_t offset = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(at) & 3);
  const uint32_t *words = reinterpret_cast<const uint32_t *>(at - offset);
  uint32_t a = words[0], b = words[1], c = words[2], d = words[3], e = words[4];
  uint32_t shift = offset * 8;
  return make_uint4(__funnelshift_r(a, b, shift), __funnelshift_r(b, c, shift),
                    __funnelshift_r(c, d, shift), __funnelshift_r(d, e, shift));
}

/* The bytes of `later` from byte `from` on, and those of `earlier` before it. One thread's call. */
__device__ __forceinline__ uint32_t pq_merge(uint32_t earlier, uint32_t later, int from) {
  uint32_t mask = from <= 0 ? 0xFFFFFFFF : from >= 4 ? 0 : 0xFFFFFFFF << 8 * from;
  return (earlier & ~mask) | (later & mask);
}

__device__ __forceinline__ uint4 pq_merge(uint4 earlier, uint4 later, int from) {
  return make_uint4(pq_merge(earlier.x, later.x, from), pq_merge(earlier.y, later.y, from - 4),
                    pq_merge(earlier.z, later.z, from - 8),
                    pq_merge(earlier.w, later.w, from - 12));
}

/* The top bit of each byte that is from `low` to `high`, both below 0x80. One thread's call. */
__device__ __forceinline__ uint32_t pq_bytes_within(uint32_t word, uint32_t low, uint32_t high) {
  uint32_t seven = word & 0x7F7F7F7F;
  return (seven + (0x80 - low) * 0x01010101) & ~(seven + (0x7F - high) * 0x01010101) & ~word &
         0x80808080;
}

/* No barrier. */
__device__ inline void pq_block_copy(uint8_t *out, const uint8_t *in, uint32_t size) {
  constexpr uint32_t AT_ONCE = 4; /* loads in flight for each thread */
  uint32_t head = min(size, static_cast<uint32_t>((0 - reinterpret_cast<uintptr_t>(out)) & 15));
  uint32_t vectors = (size - head) / 16;
  uint32_t tail = head + vectors * 16 + threadIdx.x;
  if (threadIdx.x < head) out[threadIdx.x] = in[threadIdx.x];
  if (tail < size) out[tail] = in[tail];
  for (uint32_t first = threadIdx.x; first < vectors; first += AT_ONCE * PQ_THREADS) {
    uint4 held[AT_ONCE] = {};
#pragma unroll
    for (uint32_t k = 0; k < AT_ONCE; k++) {
      uint32_t i = first + k * PQ_THREADS;
      if (i < vectors) held[k] = pq_load128(in + head + i * 16);
    }
#pragma unroll
    for (uint32_t k = 0; k < AT_ONCE; k++) {
      uint32_t i = first + k * PQ_THREADS;
      if (i < vectors) reinterpret_cast<uint4 *>(out + head)[i] = held[k];
    }
  }
}

/* The sum of every thread's value. Ends with a barrier. */
__device__ inline uint32_t pq_block_sum(uint32_t value) {
  __shared__ pq_scan32::TempStorage scratch;
  uint32_t total = 0;
  pq_scan32(scratch).ExclusiveSum(value, value, total);
  __syncthreads();
  return total;
}

/* Turn `count` lengths into count + 1 starts, and give their sum, which the caller must check
 * before it trusts them. Every producer of strings comes through here.
 * Begins and ends with a barrier. */
__device__ inline uint64_t pq_lengths_to_starts(uint32_t *lengths, uint32_t count) {
  constexpr uint32_t EACH = 4;
  __shared__ pq_scan64::TempStorage scratch;
  uint64_t total = 0;
  __syncthreads();
  for (uint32_t tile = 0; tile <= count; tile += EACH * PQ_THREADS) {
    uint32_t first = tile + EACH * threadIdx.x;
    uint32_t own[EACH];
    uint64_t start = 0;
#pragma unroll
    for (uint32_t k = 0; k < EACH; k++)
      start += own[k] = first + k < count ? lengths[first + k] : 0;
    uint64_t sum = 0;
    pq_scan64(scratch).ExclusiveSum(start, start, sum);
    start += total;
    total += sum;
#pragma unroll
    for (uint32_t k = 0; k < EACH; k++) {
      if (first + k <= count) lengths[first + k] = static_cast<uint32_t>(start);
      start += own[k];
    }
    __syncthreads();
  }
  return total;
}

/* The last of starts[low] up to starts[high - 1] that is at most `place`. One thread's call. */
__device__ inline uint32_t pq_last_at_most(const uint32_t *starts, uint32_t low, uint32_t high,
                                           uint32_t place) {
  while (high - low > 1) {
    uint32_t middle = low + (high - low) / 2;
    if (starts[middle] <= place) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

/* How many of `count` sorted numbers are below `value`. Has at least one barrier. */
__device__ inline uint32_t pq_block_count_below(const uint32_t *sorted, uint32_t count,
                                                uint32_t value) {
  for (uint32_t low = 0;;) {
    uint32_t step = count / PQ_THREADS + 1;
    uint32_t probe = (threadIdx.x + 1) * step - 1;
    uint32_t below = step * __syncthreads_count(probe < count && sorted[low + probe] < value);
    low += below;
    count = min(count - below, step - 1);
    if (count == 0) return low;
  }
}

/* This block's page, in shared memory. Ends with a barrier, so a later store to the page cannot
 * be seen by some threads and not by others. */
struct pq_block_page {
  pq_page page;
  pq_leaf leaf;
};

__device__ inline const pq_block_page &pq_load_page(const pq_page_plan &plan, uint32_t index) {
  __shared__ pq_block_page copy;
  if (threadIdx.x == 0) {
    copy.page = plan.pages[index];
    copy.leaf = plan.leaves[copy.page.leaf];
  }
  __syncthreads();
  return copy;
}

#endif
