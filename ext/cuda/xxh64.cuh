/* XXH64 with a seed of 0, computed by one warp.
 *
 * The input is stripes of four 64-bit words, and each word of a stripe goes into its own
 * accumulator. An accumulator's rounds cannot overlap, so the time is that of one chain of rotates
 * and multiplies. All other work is kept off that chain: the whole warp loads a tile of words and
 * does their first multiplication, and the next tile's loads are in flight while the chain runs. */
#ifndef PQ_CUDA_XXH64_CUH
#define PQ_CUDA_XXH64_CUH

#include "cuda/block.cuh"

namespace pq_xxh64 {

constexpr uint64_t PRIME1 = 0x9E3779B185EBCA87, PRIME2 = 0xC2B2AE3D27D4EB4F,
                   PRIME3 = 0x165667B19E3779F9, PRIME4 = 0x85EBCA77C2B2AE63,
                   PRIME5 = 0x27D4EB2F165667C5;
constexpr uint32_t STRIPE = 4;       /* words */
constexpr uint32_t EACH = 16;        /* words of a tile that one lane loads */
constexpr uint32_t TILE = 32 * EACH; /* words */

/* Rotate left by 1 to 31 bits. */
__device__ __forceinline__ uint64_t rotate(uint64_t value, uint32_t bits) {
  uint32_t low = static_cast<uint32_t>(value);
  uint32_t high = static_cast<uint32_t>(value >> 32);
  return uint64_t{__funnelshift_l(low, high, bits)} << 32 | __funnelshift_l(high, low, bits);
}

/* The specification's round. `product` is the input word times PRIME2. */
__device__ __forceinline__ uint64_t mix(uint64_t accumulator, uint64_t product) {
  return rotate(accumulator + product, 31) * PRIME1;
}

/* Run over `count` words, which are whole stripes. Lane i returns accumulator i % 4. */
__device__ inline uint64_t accumulate(const uint64_t *words, uint32_t count) {
  __shared__ uint64_t products[TILE];
  uint32_t lane = threadIdx.x;
  uint32_t own = lane % STRIPE;
  uint64_t accumulator = own == 0 ? PRIME1 + PRIME2 : own == 1 ? PRIME2 : own == 2 ? 0 : 0 - PRIME1;
  uint64_t loaded[EACH];
  auto load_tile = [&](uint32_t first) {
#pragma unroll
    for (uint32_t k = 0; k < EACH; k++) loaded[k] = words[min(first + 32 * k + lane, count - 1)];
  };
  load_tile(0);
  for (uint32_t first = 0; first < count; first += TILE) {
#pragma unroll
    for (uint32_t k = 0; k < EACH; k++) products[32 * k + lane] = loaded[k] * PRIME2;
    __syncwarp();
    load_tile(first + TILE);
    if (count - first >= TILE) {
#pragma unroll
      for (uint32_t i = 0; i < TILE; i += STRIPE) accumulator = mix(accumulator, products[i + own]);
    } else {
      for (uint32_t i = 0; i < count - first; i += STRIPE) {
        accumulator = mix(accumulator, products[i + own]);
      }
    }
    __syncwarp();
  }
  return accumulator;
}

/* Merge the four accumulators, which the first four lanes hold. */
__device__ inline uint64_t converge(uint64_t accumulator) {
  uint64_t all[STRIPE];
#pragma unroll
  for (int i = 0; i < int{STRIPE}; i++) all[i] = __shfl_sync(PQ_ALL_LANES, accumulator, i);
  uint64_t hash = rotate(all[0], 1) + rotate(all[1], 7) + rotate(all[2], 12) + rotate(all[3], 18);
#pragma unroll
  for (uint64_t one : all) hash = (hash ^ mix(0, one * PRIME2)) * PRIME1 + PRIME4;
  return hash;
}

/* The call of a whole block of one warp; every lane gets the hash. `data` is aligned to 8 bytes,
 * and has PQ_PADDING after it. */
__device__ inline uint64_t hash(const uint8_t *data, uint32_t size) {
  const uint64_t *words = reinterpret_cast<const uint64_t *>(data);
  uint32_t done = size / 32 * 32;
  uint64_t state = (done > 0 ? converge(accumulate(words, done / 8)) : PRIME5) + size;
  for (; size - done >= 8; done += 8) {
    state = rotate(state ^ mix(0, words[done / 8] * PRIME2), 27) * PRIME1 + PRIME4;
  }
  if (size - done >= 4) {
    state = rotate(state ^ pq_load32(data + done) * PRIME1, 23) * PRIME2 + PRIME3;
    done += 4;
  }
  for (; done < size; done++) state = rotate(state ^ data[done] * PRIME5, 11) * PRIME1;
  state = (state ^ state >> 33) * PRIME2;
  state = (state ^ state >> 29) * PRIME3;
  return state ^ state >> 32;
}

}  // namespace pq_xxh64

#endif
