/* zstd pages through nvCOMP, which is opened at run time. It does not check its input, so it gets
 * only frames that zstd_check.cu has found valid, and its own results are checked. */
#ifndef PQ_CUDA_NVCOMP_CUH
#define PQ_CUDA_NVCOMP_CUH

#include <device.cuh>

#include "job/job.h"

/* Look for it beside this library, then where the loader looks. False if it is not to be had. */
bool pq_nvcomp_load(char *version, size_t size);

/* One call for all the zstd pages of a job. */
struct pq_nvcomp_call {
  size_t page_count;
  size_t arguments_size; /* of a buffer on the host, and of its copy on the device */
  size_t scratch_size;   /* the check's, and then in the same place nvCOMP's */
  size_t body_bytes;     /* of all the pages, inflated */
};

/* False if it cannot take these pages. */
bool pq_nvcomp_plan(const pq_plan *plan, pq_nvcomp_call *out);

/* `arguments` is pinned; `device` has room for them and then for the scratch. */
cudaError_t pq_nvcomp_run(const pq_nvcomp_call *call, const pq_plan *plan, uint8_t *arguments,
                          uint8_t *device, cudaStream_t stream);

/* Once the stream has done that: whether every page came out whole. */
bool pq_nvcomp_succeeded(const pq_nvcomp_call *call, uint8_t *arguments);

#endif
