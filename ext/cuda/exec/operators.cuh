/* The GPU's part in a query. */
#ifndef PQ_CUDA_EXEC_OPERATORS_CUH
#define PQ_CUDA_EXEC_OPERATORS_CUH

#include "job/gpu_operators.h"

extern const pq_gpu_operators pq_cuda_operators;

#endif
