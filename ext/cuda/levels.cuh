/* Levels that have been decoded to bytes, read sixteen at a time. */
#ifndef PQ_CUDA_LEVELS_CUH
#define PQ_CUDA_LEVELS_CUH

#include "cuda/block.cuh"

/* A thread takes this many neighbouring levels of each tile, as one load. */
constexpr uint32_t PQ_LEVELS_EACH = 16;
constexpr uint32_t PQ_LEVEL_TILE = PQ_LEVELS_EACH * PQ_THREADS;

/* A bit for each of these levels that is at least `least`. */
__device__ __forceinline__ uint32_t pq_at_least(uint4 levels, uint32_t least) {
  uint32_t words[4] = {levels.x, levels.y, levels.z, levels.w};
  uint32_t bits = 0;
#pragma unroll
  for (uint32_t k = 0; k < 4; k++) {
    /* In each 16-bit half, a level of at least `least` carries into bit 8. */
    uint32_t bias = (256 - least) * 0x00010001;
    uint32_t even = ((words[k] & 0x00FF00FF) + bias) >> 8 & 0x00010001;
    uint32_t odd = ((words[k] >> 8 & 0x00FF00FF) + bias) >> 7 & 0x00020002;
    bits |= ((even | odd | (even | odd) >> 14) & 15) << 4 * k;
  }
  return bits;
}

/* A thread's levels in one tile. Their room is aligned, and rounded up to whole vectors. */
struct pq_level_share {
  uint4 repetitions, definitions;
  uint32_t present; /* a bit for each that is within the window */

  __device__ pq_level_share(const pq_page &page, uint32_t first) {
    uint32_t count = first < page.take ? min(page.take - first, PQ_LEVELS_EACH) : 0;
    present = (1U << count) - 1;
    repetitions = load(page.repetitions, first, 0);
    definitions = load(page.definitions, first, 0xFFFFFFFF);
  }

  __device__ uint4 load(const uint8_t *levels, uint32_t first, uint32_t otherwise) const {
    return levels && present ? *reinterpret_cast<const uint4 *>(levels + first)
                             : make_uint4(otherwise, otherwise, otherwise, otherwise);
  }

  /* Those that start a slot at this depth. */
  __device__ uint32_t slots(uint32_t depth, uint32_t least) const {
    return present & ~pq_at_least(repetitions, depth + 1) & pq_at_least(definitions, least);
  }
};

#endif
