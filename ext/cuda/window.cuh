/* The output of an LZ codec, made a window at a time by a whole block, with neighbouring bytes on
 * neighbouring lanes. A byte copied from inside its own window first holds that place; then all
 * such bytes take what their place holds, again and again, which halves every chain each time. */
#ifndef PQ_CUDA_WINDOW_CUH
#define PQ_CUDA_WINDOW_CUH

#include "cuda/block.cuh"

constexpr uint32_t PQ_WINDOW_EACH = 16; /* bytes for each thread */
constexpr uint32_t PQ_WINDOW = PQ_WINDOW_EACH * PQ_THREADS;

struct pq_window {
  uint16_t cells[PQ_WINDOW]; /* each byte, or the place in the window that it copies */
  /* For each 32 bytes: the element of the first, and where others start. */
  uint32_t firsts[PQ_WINDOW / 32], masks[PQ_WINDOW / 32];
};

/* Where a byte comes from: `distance` back in the output; or if that is 0, from `literal`. */
struct pq_byte_source {
  const uint8_t *literal;
  uint32_t distance;
};

/* Write out[first] up to out[first + size]. `starts` has the place of each of `count` elements,
 * strictly rising, and then UINT32_MAX; find(element, place) gives a byte's source.
 * Its first barrier also makes what earlier windows wrote visible. */
template <class Find>
__device__ __forceinline__ void pq_write_window(pq_window &shared, const uint32_t *starts,
                                                uint32_t count, uint8_t *out, uint32_t first,
                                                uint32_t size, Find find) {
  constexpr uint32_t KNOWN = 0x8000; /* marks a cell that holds a byte, not a place */
  if (threadIdx.x * 32 < size) {
    uint32_t place = first + threadIdx.x * 32;
    uint32_t index = pq_last_at_most(starts, 0, count, place);
    uint32_t mask = 0;
    shared.firsts[threadIdx.x] = index;
    for (uint32_t at; (at = starts[++index] - place) < 32;) mask |= 1U << at;
    shared.masks[threadIdx.x] = mask;
  }
  __syncthreads();

  /* Every lane loads, with no branch, so that all of a thread's loads are in flight at once. */
  uint32_t cells[PQ_WINDOW_EACH];
  uint32_t up_to_lane = PQ_ALL_LANES >> (31 - threadIdx.x % 32);
#pragma unroll
  for (uint32_t k = 0; k < PQ_WINDOW_EACH; k++) {
    uint32_t i = k * PQ_THREADS + threadIdx.x;
    bool is_present = i < size;
    uint32_t element = shared.firsts[i / 32] + __popc(shared.masks[i / 32] & up_to_lane);
    pq_byte_source source = find(is_present ? element : 0, first + i);
    const uint8_t *from =
        source.distance ? out + (int64_t{first + i} - source.distance) : source.literal;
    bool is_inside = source.distance - 1 < i;
    cells[k] = is_present && is_inside ? (i - source.distance) ^ KNOWN : 0;
    if (is_present && !is_inside) cells[k] = *from;
  }
  uint32_t all = KNOWN;
#pragma unroll
  for (uint32_t k = 0; k < PQ_WINDOW_EACH; k++) {
    cells[k] ^= KNOWN;
    shared.cells[k * PQ_THREADS + threadIdx.x] = static_cast<uint16_t>(cells[k]);
    all &= cells[k];
  }
  while (__syncthreads_or(!all)) {
    bool has_places = !all;
    if (has_places) {
#pragma unroll
      for (uint32_t k = 0; k < PQ_WINDOW_EACH; k++) {
        if (cells[k] < KNOWN) cells[k] = shared.cells[cells[k]];
      }
    }
    __syncthreads();
    if (has_places) {
      all = KNOWN;
#pragma unroll
      for (uint32_t k = 0; k < PQ_WINDOW_EACH; k++) {
        shared.cells[k * PQ_THREADS + threadIdx.x] = static_cast<uint16_t>(cells[k]);
        all &= cells[k];
      }
    }
  }
#pragma unroll
  for (uint32_t k = 0; k < PQ_WINDOW_EACH; k++) {
    uint32_t i = k * PQ_THREADS + threadIdx.x;
    if (i < size) out[first + i] = static_cast<uint8_t>(cells[k]);
  }
}

#endif
