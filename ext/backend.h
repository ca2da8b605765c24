/* The one interface that cpu/ and cuda/ implement: stored pages in, arrays out. */
#ifndef PQ_BACKEND_H
#define PQ_BACKEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What decoding did, by public name. */
#define PQ_WORK_COUNTERS(X)                                                \
  X(gpu_pages)               /* pages decoded by kernels */                \
  X(host_pages)              /* pages decoded by the CPU back end */       \
  X(host_decompressed_pages) /* of gpu_pages, those inflated by the CPU */ \
  X(bytes_decoded)           /* the size of the arrays */                  \
  X(launches)                                                              \
  X(copies)                                                                \
  X(waits)

/* Stages overlap, and each is summed over all batches, so together they can pass the scan's time.
 * `wait` is the time that the caller spent waiting for rows. */
#define PQ_STAGES(X) X(read) X(copy_in) X(decompress) X(size) X(fill) X(copy_out) X(wait)

typedef struct pq_work {
#define X(name) uint64_t name;
  PQ_WORK_COUNTERS(X)
#undef X
#define X(name) uint64_t name##_ns;
  PQ_STAGES(X)
#undef X
} pq_work;

typedef struct pq_gpu_info {
  bool cuda_built;
  char name[256];  /* "" if there is no usable GPU */
  char error[512]; /* why not; else "" */
  char nvcomp[32]; /* its version; "" if it is absent */
  uint32_t codecs; /* a bit for each pq_codec that the GPU inflates itself */
  uint64_t memory; /* bytes that were free when it started */
} pq_gpu_info;

/* Start GPU `index` if need be, which can take half a second, and describe it. */
void pq_gpu_describe(int index, pq_gpu_info *out);

/* A bit for each pq_codec that can be read at all. */
uint32_t pq_codecs_read(void);

#ifdef __cplusplus
}
#endif
#endif
