/* Expanding the runs of decode/hybrid.h with a whole block.
 * Only its header says where the next run starts, so thread 0 lists some runs, and then each warp
 * expands every eighth. Long runs are listed in parts, to keep all the warps busy. */
#ifndef PQ_CUDA_HYBRID_CUH
#define PQ_CUDA_HYBRID_CUH

#include "cuda/block.cuh"
#include "decode/hybrid.h"

struct pq_run_list {
  static constexpr uint32_t MOST = 256, LONGEST = 1024;
  pq_run runs[MOST];
  uint32_t firsts[MOST];
  uint32_t count, end;
  bool is_short;
};

__device__ inline pq_run_list &pq_shared_runs() {
  __shared__ pq_run_list list;
  return list;
}

/* Call use(i, value), on some thread, for each of the next `count` values. Only thread 0's stream
 * moves on. False for all threads if there are fewer values. Ends with a barrier. */
template <class Use>
__device__ bool pq_block_hybrid(pq_hybrid &stream, uint32_t count, Use use) {
  pq_run_list &list = pq_shared_runs();
  for (uint32_t done = 0; done < count;) {
    if (threadIdx.x == 0) {
      uint32_t listed = 0;
      bool is_short = false;
      for (pq_run run; listed < list.MOST && done < count; done += run.count) {
        is_short = !pq_hybrid_next(&stream, min(count - done, +list.LONGEST), &run);
        if (is_short) break;
        list.runs[listed] = run;
        list.firsts[listed++] = done;
      }
      list.count = listed;
      list.end = done;
      list.is_short = is_short;
    }
    __syncthreads();
    bool is_short = list.is_short;
    done = list.end;
    for (uint32_t r = threadIdx.x / 32; r < list.count; r += PQ_WARPS) {
      pq_run run = list.runs[r];
      uint32_t first = list.firsts[r];
      for (uint32_t i = threadIdx.x % 32; i < run.count; i += 32) {
        use(first + i,
            run.packed ? pq_unpack32(run.packed, run.first + i, stream.width) : run.value);
      }
    }
    __syncthreads();
    if (is_short) return false;
  }
  return true;
}

#endif
