/* What decoding did. The lists give each field its public name. */
#ifndef PQ_JOB_WORK_H
#define PQ_JOB_WORK_H

#include <stdint.h>

#define PQ_WORK_COUNTERS(X)                                                       \
  X(gpu_pages)               /* pages decoded by kernels */                       \
  X(host_pages)              /* pages decoded by the CPU back end */              \
  X(host_decompressed_pages) /* of gpu_pages, those inflated by the CPU */        \
  X(cache_hits)              /* column chunks that the GPU had decoded already */ \
  X(cache_misses)            /* those that it looked for and had to decode */     \
  X(bytes_decoded)           /* the size of the arrays */                         \
  X(sizing_passes)           /* pages whose levels were decoded */                \
  X(counting_passes)         /* list pages whose rows had to be counted */        \
  X(trimming_passes)         /* list pages searched for a row's start */          \
  X(url_decode_gpu_rows)     /* cells that kernels percent-decoded */             \
  X(url_decode_bytes)        /* percent-decoded in bulk, as they were before */   \
  X(gpu_evaluated_rows)      /* that kernels ran a query's program on */          \
  X(host_evaluated_rows)     /* that the CPU did */                               \
  X(bytes_copied_back)       /* from the GPU, descriptors included */             \
  X(launches)                                                                     \
  X(copies)                                                                       \
  X(waits)

/* Stages overlap, and each is summed over all batches, so together they can pass the scan's time.
 * `wait` is the time that the caller spent waiting for rows. */
/* clang-format off */
#define PQ_STAGES(X) \
  X(plan) X(allocate) X(read) X(decompress) X(size) X(fill) X(url_decode) X(filter) X(convert) \
  X(evaluate) X(merge) X(copy_out) X(render) X(wait)
/* clang-format on */

typedef struct pq_work {
#define X(name) uint64_t name;
  PQ_WORK_COUNTERS(X)
#undef X
#define X(name) uint64_t name##_ns;
  PQ_STAGES(X)
#undef X
} pq_work;

/* For a field that several threads add to. */
#define PQ_ADD(field, amount) __atomic_fetch_add(&(field), (amount), __ATOMIC_RELAXED)

static inline void pq_work_add(pq_work *sum, const pq_work *part) {
#define X(name) sum->name += part->name;
  PQ_WORK_COUNTERS(X)
#undef X
#define X(name) sum->name##_ns += part->name##_ns;
  PQ_STAGES(X)
#undef X
}

#endif
