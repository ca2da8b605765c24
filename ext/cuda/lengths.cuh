/* The lengths of PLAIN strings. Each says where the next is, but a length is easy to tell from
 * text. So every thread guesses where a string starts in its own stretch of the page, and follows
 * the lengths from there. One thread then joins the stretches, and follows again any that was
 * guessed wrong, so a bad guess costs only time. */
#ifndef PQ_CUDA_LENGTHS_CUH
#define PQ_CUDA_LENGTHS_CUH

#include "cuda/block.cuh"

struct pq_length_walk {
  uint32_t place, count;
  pq_fault fault;
};

/* One thread's call: go on until `end`, or until the count is `most`. */
__device__ inline pq_length_walk pq_follow_lengths(pq_span bytes, pq_length_walk walk, uint32_t end,
                                                   uint32_t most, uint32_t *out) {
  for (; walk.place < end && walk.count < most; walk.count++) {
    uint32_t left = bytes.size - walk.place;
    uint32_t length = pq_load32(bytes.at + walk.place);
    if (left < 4 || length > left - 4) {
      walk.fault = left < 4 ? PQ_FAULT_VALUES_SHORT : PQ_FAULT_STRING_LENGTH;
      break;
    }
    if (out) out[walk.count] = length;
    walk.place += 4 + length;
  }
  return walk;
}

/* The first place whose four bytes could be a length, and are no more than the next four: read one
 * byte early, a length looks 256 times as large. `end` if there is none. One thread's call. */
__device__ inline uint32_t pq_guess_string(pq_span bytes, uint32_t place, uint32_t end) {
  for (; place < min(end, bytes.size); place += 4) {
    uint32_t low = pq_load32(bytes.at + place);
    uint32_t high = pq_load32(bytes.at + place + 4);
#pragma unroll
    for (uint32_t k = 0; k < 4; k++) {
      uint32_t length = __funnelshift_r(low, high, 8 * k);
      uint32_t next = k < 3 ? __funnelshift_r(low, high, 8 * k + 8) : high;
      if (length < bytes.size && length <= next) return place + k < bytes.size ? place + k : end;
    }
  }
  return end;
}

struct pq_stretches {
  static constexpr uint32_t UNUSED = UINT32_MAX;
  uint32_t entries[PQ_THREADS], exits[PQ_THREADS], counts[PQ_THREADS];
  uint32_t firsts[PQ_THREADS]; /* the number of its first string */
  pq_length_walk last;
};

/* One thread's call. A stretch that ends in a fault has an exit inside it. */
__device__ inline void pq_join_stretches(pq_stretches &all, pq_span bytes, uint32_t shift,
                                         uint32_t done, uint32_t count) {
  for (uint32_t place = 0, i = 0; i < PQ_THREADS && done < count;) {
    if (all.entries[i] != place) {
      pq_length_walk walk = pq_follow_lengths(bytes, {place, 0, PQ_FAULT_NONE}, (i + 1) << shift,
                                              count - done, nullptr);
      all.entries[i] = place;
      all.exits[i] = walk.place;
      all.counts[i] = walk.count;
    }
    all.firsts[i] = done;
    done += all.counts[i];
    place = all.exits[i];
    if (place >> shift == i) return;
    i = place >> shift;
  }
}

/* Move `rest` past `count` strings, and store their lengths unless `out` is null. A whole block's
 * call, with barriers. */
__device__ inline pq_fault pq_block_lengths(pq_span &rest, uint32_t count, uint32_t *out) {
  constexpr uint32_t LEAST_SHIFT = 6;
  constexpr uint32_t MOST_SHIFT = 13;
  __shared__ pq_stretches all;
  uint32_t own = threadIdx.x;
  for (uint32_t done = 0; done < count;) {
    bool is_worth_sharing = count - done >= 64;
    uint32_t shift = min(max(pq_bit_width(rest.size / PQ_THREADS), LEAST_SHIFT), MOST_SHIFT);
    uint32_t end = is_worth_sharing ? (own + 1) << shift : UINT32_MAX;
    all.entries[own] = 0;
    all.firsts[own] = own == 0 ? done : pq_stretches::UNUSED;
    if (is_worth_sharing) {
      uint32_t entry = all.entries[own] = own == 0 ? 0 : pq_guess_string(rest, own << shift, end);
      pq_length_walk walk =
          pq_follow_lengths(rest, {entry, 0, PQ_FAULT_NONE}, end, count - done, nullptr);
      all.exits[own] = walk.place;
      all.counts[own] = walk.count;
    }
    __syncthreads();
    if (own == 0 && is_worth_sharing) pq_join_stretches(all, rest, shift, done, count);
    __syncthreads();
    if (all.firsts[own] != pq_stretches::UNUSED) {
      pq_length_walk walk = pq_follow_lengths(
          rest, {all.entries[own], all.firsts[own], PQ_FAULT_NONE}, end, count, out);
      if (walk.fault || walk.count == count || walk.place >> shift >= PQ_THREADS) all.last = walk;
    }
    __syncthreads();
    if (all.last.fault) return all.last.fault;
    done = all.last.count;
    rest = {rest.at + all.last.place, rest.size - all.last.place};
  }
  return PQ_FAULT_NONE;
}

#endif
