/* A hash join's kernels: job/join_methods.h on the GPU. */
#ifndef PQ_CUDA_EXEC_JOIN_CUH
#define PQ_CUDA_EXEC_JOIN_CUH

#include "cuda/exec/rows.cuh"

extern const pq_join_methods pq_cuda_joins;

#endif
