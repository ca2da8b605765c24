/* The FSST parts of two stages of cuda/stages.cuh. They launch nothing if there is no such page. */
#ifndef PQ_CUDA_FSST_CUH
#define PQ_CUDA_FSST_CUH

#include "cuda/runner.cuh"

void pq_size_codes(const pq_page_plan &plan, pq_runner &runner);   /* once the levels are sized */
void pq_expand_codes(const pq_page_plan &plan, pq_runner &runner); /* bytes and offsets */

#endif
