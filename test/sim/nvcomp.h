/* A test-only stand-in for the part of nvCOMP that ext/cuda uses, with libzstd behind it. Where
 * nvCOMP's behaviour is undefined, on a corrupt frame or too little room, this one aborts.
 * It also stands in for the loader, in the one file that includes it. */
#ifndef PQ_SIM_NVCOMP_H
#define PQ_SIM_NVCOMP_H

#include <dlfcn.h>
#include <zstd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "intrinsics.h"
#include "runtime_api.h"

enum nvcompStatus_t {
  nvcompSuccess = 0,
  nvcompErrorInvalidValue = 10,
  nvcompErrorCannotDecompress = 12
};
struct nvcompProperties_t {
  uint32_t version;
};
struct nvcompAlignmentRequirements_t {
  size_t input, output, temp;
};
struct nvcompBatchedZstdDecompressOpts_t {};
constexpr nvcompBatchedZstdDecompressOpts_t nvcompBatchedZstdDecompressDefaultOpts = {};

inline nvcompStatus_t nvcompGetProperties(nvcompProperties_t *properties) {
  *properties = {5000};
  return nvcompSuccess;
}

inline nvcompStatus_t nvcompBatchedZstdDecompressGetRequiredAlignments(
    nvcompBatchedZstdDecompressOpts_t, nvcompAlignmentRequirements_t *needs) {
  *needs = {1, 1, 8};
  return nvcompSuccess;
}

inline nvcompStatus_t nvcompBatchedZstdDecompressGetTempSizeAsync(size_t, size_t,
                                                                  nvcompBatchedZstdDecompressOpts_t,
                                                                  size_t *scratch_size,
                                                                  size_t total_size) {
  *scratch_size = total_size;
  return nvcompSuccess;
}

inline nvcompStatus_t nvcompBatchedZstdDecompressAsync(
    const void *const *inputs, const size_t *input_sizes, const size_t *output_sizes,
    size_t *written, size_t count, void *scratch, size_t scratch_size, void *const *outputs,
    nvcompBatchedZstdDecompressOpts_t, nvcompStatus_t *statuses, cudaStream_t stream) {
  if (cudaMemsetAsync(scratch, pq_sim::garbage, scratch_size, stream) != cudaSuccess) {
    return nvcompErrorInvalidValue;
  }
  for (size_t i = 0; i < count; i++) {
    written[i] = ZSTD_decompress(outputs[i], output_sizes[i], inputs[i], input_sizes[i]);
    if (ZSTD_isError(written[i])) {
      fprintf(stderr, "nvCOMP stand-in: frame %zu: %s\n", i, ZSTD_getErrorName(written[i]));
      abort();
    }
    statuses[i] = nvcompSuccess;
  }
  return nvcompSuccess;
}

namespace pq_sim {

inline void *open_nvcomp(const char *, int) {
  static char library;
  return &library;
}

inline void *find_in_nvcomp(void *, const char *name) {
#define X(function) \
  if (strcmp(name, #function) == 0) return reinterpret_cast<void *>(function)
  X(nvcompGetProperties);
  X(nvcompBatchedZstdDecompressGetRequiredAlignments);
  X(nvcompBatchedZstdDecompressGetTempSizeAsync);
  X(nvcompBatchedZstdDecompressAsync);
#undef X
  return nullptr;
}

}  // namespace pq_sim

#define dlopen pq_sim::open_nvcomp
#define dlsym pq_sim::find_in_nvcomp

#endif
