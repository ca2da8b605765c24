/* Checks zstd frames on the GPU, and takes the invalid ones out of the next kernel's way. */
#ifndef PQ_CUDA_ZSTD_CHECK_CUH
#define PQ_CUDA_ZSTD_CHECK_CUH

#include <stdint.h>

#include <device.cuh>

/* All zeros to begin with. */
struct pq_zstd_tally {
  unsigned long long blocks;     /* compressed ones, in all the frames */
  unsigned long long all_blocks; /* those that are not compressed too */
  unsigned refused;              /* frames */
};

/* The pointers are to device memory. */
struct pq_zstd_batch {
  const void **inputs;
  size_t *input_sizes;
  const size_t *output_sizes;
  size_t count, output_bytes;
  pq_zstd_tally *tally;
};

size_t pq_zstd_check_scratch_size(size_t count, size_t output_bytes);

/* Queue the check. Each input that is not one valid frame of its output size is counted as refused,
 * and replaced in the arrays by a valid empty frame. Afterwards the scratch is free for any use. */
cudaError_t pq_zstd_check(const pq_zstd_batch &batch, uint8_t *scratch, cudaStream_t stream);

/* A batch with more blocks than this is refused. Writers fill their blocks with 128 KB, or split
 * them into parts of some kilobytes. */
inline size_t pq_zstd_most_blocks(size_t count, size_t output_bytes) {
  return 16 + 2 * count + output_bytes / 8192;
}

#endif
