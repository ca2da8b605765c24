/* Summing the deltas of decode/delta.h with a whole block.
 * Thread 0 lists some miniblocks; then each thread unpacks four neighbouring deltas, and a block
 * scan turns them into values. */
#ifndef PQ_CUDA_DELTA_CUH
#define PQ_CUDA_DELTA_CUH

#include "cuda/block.cuh"
#include "decode/delta.h"

struct pq_miniblock_list {
  static constexpr uint32_t MOST = 128;
  pq_miniblock miniblocks[MOST];
  uint32_t delta_count;
  bool is_damaged;
  pq_span rest;
  pq_scan64::TempStorage scan;
};

__device__ inline pq_miniblock_list &pq_shared_miniblocks() {
  __shared__ pq_miniblock_list list;
  return list;
}

/* Store `count` values, after `skip` others. `data` becomes what follows the stream. All threads
 * get the same result. Unless the header is damaged, ends with a barrier. */
template <class Value>
__device__ pq_fault pq_block_delta(pq_span &data, uint32_t skip, uint32_t count, Value *out) {
  constexpr uint32_t EACH = 4; /* divides every miniblock's size */
  pq_miniblock_list &list = pq_shared_miniblocks();
  pq_delta stream;
  uint32_t end = skip + count;
  pq_fault fault = pq_delta_open(data, end, &stream);
  if (fault) return fault;
  uint64_t before = stream.first_value;
  if (threadIdx.x == 0 && skip == 0) out[0] = static_cast<Value>(before);

  uint32_t done = 1;
  do {
    if (threadIdx.x == 0) {
      uint32_t listed = 0;
      bool is_sound = true;
      for (uint32_t i = 0; is_sound && i < list.MOST && done + listed < end; i++) {
        is_sound = pq_delta_next(&stream, &list.miniblocks[i]);
        listed += is_sound ? list.miniblocks[i].count : 0;
      }
      if (is_sound && done + listed >= end) is_sound = pq_delta_finish(&stream);
      list.delta_count = min(listed, end - done);
      list.is_damaged = !is_sound;
      list.rest = stream.data;
    }
    __syncthreads();
    uint32_t deltas = list.delta_count;
    bool is_damaged = list.is_damaged;
    data = list.rest;
    for (uint32_t tile = 0; tile < deltas; tile += EACH * PQ_THREADS) {
      uint32_t first = tile + EACH * threadIdx.x;
      uint64_t own[EACH] = {};
      uint64_t value = 0;
      if (first < deltas) {
        const pq_miniblock &miniblock = list.miniblocks[first / stream.miniblock_size];
        uint32_t within = first % stream.miniblock_size;
#pragma unroll
        for (uint32_t k = 0; k < EACH; k++) {
          if (first + k >= deltas) continue;
          value += miniblock.least + pq_unpack64(miniblock.packed, within + k, miniblock.width);
          own[k] = value;
        }
      }
      uint64_t sum = 0;
      pq_scan64(list.scan).ExclusiveSum(value, value, sum);
#pragma unroll
      for (uint32_t k = 0; k < EACH; k++) {
        uint32_t index = done + first + k;
        if (first + k < deltas && index >= skip) {
          out[index - skip] = static_cast<Value>(before + value + own[k]);
        }
      }
      before += sum;
      __syncthreads();
    }
    __syncthreads();
    if (is_damaged) return PQ_FAULT_DELTA;
    done += deltas;
  } while (done < end);
  return PQ_FAULT_NONE;
}

#endif
