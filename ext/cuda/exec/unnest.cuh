/* The GPU's loops over nested arrays. */
#ifndef PQ_CUDA_EXEC_UNNEST_CUH
#define PQ_CUDA_EXEC_UNNEST_CUH

#include "job/unnest_methods.h"

extern const pq_unnest_methods pq_cuda_unnests;

#endif
