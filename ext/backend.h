/* The one interface that cpu/ and cuda/ implement: stored pages in, arrays out. */
#ifndef PQ_BACKEND_H
#define PQ_BACKEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "codec/codec.h"
#include "job/job.h"

#ifdef __cplusplus
extern "C" {
#endif

struct pq_gpu_operators;

/* Bytes of each budget. */
typedef struct pq_need {
  uint64_t host, gpu;
} pq_need;

/* A back end as one scan uses it. Several threads may decode at once, each its own job. */
typedef struct pq_backend {
  bool is_gpu;
  pq_need (*need)(const struct pq_backend *self, const pq_cost *cost);

  /* Read and decode a job that has pages or cached leaves, and leave its arrays in job->output.
   * PQ_SPLIT asks for it again in halves. PQ_GPU says that the GPU failed, not the file. */
  pq_status (*decode)(struct pq_backend *self, pq_job *job, pq_error *error);

  /* Likewise for a job that has no pages, but gathers from arrays that this back end can reach. */
  pq_status (*gather)(struct pq_backend *self, pq_job *job, pq_error *error);

  /* The GPU's part in a query, which outlasts the scan. The CPU's is in cpu/exec/sink.h. */
  const struct pq_gpu_operators *operators;

  void (*close)(struct pq_backend *self);
} pq_backend;

pq_backend *pq_cpu_backend(void);

#define PQ_GPU_CODECS (1U << PQ_UNCOMPRESSED | 1U << PQ_SNAPPY | 1U << PQ_ZSTD)

/* If not, the host inflates it on its way. */
static inline bool pq_gpu_takes_as_stored(const pq_stored_page *page) {
  return page->codec == PQ_UNCOMPRESSED ||
         (PQ_GPU_CODECS >> page->codec & 1 && page->body_size <= PQ_LARGEST_INFLATED);
}

/* What a scan gives the GPU back end. */
typedef struct pq_gpu_request {
  int index;
  unsigned threads;
  uint32_t piece_size; /* as in its jobs */
  pq_budget *host;     /* pays for the buffers that pieces pass through */
} pq_gpu_request;

/* Start the GPU if need be, which can take half a second. The error says why there is none. */
pq_status pq_gpu_backend(const pq_gpu_request *request, pq_backend **out, pq_error *error);

/* A cudaEvent_t that has been recorded, for work that has been waited for. Destroying it waits for
 * the whole device, as cudaFree() does, since others' kernels may still be reading what it guards.
 */
pq_status pq_gpu_event_create(int index, void **out, pq_error *error);
void pq_gpu_event_destroy(int index, void *event);

typedef enum pq_gpu_state {
  PQ_GPU_COLD,
  PQ_GPU_STARTING,
  PQ_GPU_READY,
  PQ_GPU_ABSENT
} pq_gpu_state;

/* From now on, if this thread calls exit(), that waits for a GPU that is starting. */
void pq_gpu_guard_exit(void);

/* Never waits. With `start`, a cold GPU is started by another thread. */
pq_gpu_state pq_gpu_poll(int index, bool start);

typedef struct pq_gpu_info {
  bool cuda_built;
  char name[256];  /* "" if there is no usable GPU */
  char error[512]; /* why not; else "" */
  uint32_t codecs; /* a bit for each pq_codec that the GPU inflates itself */
  uint64_t memory; /* bytes that were free when it started */
} pq_gpu_info;

/* If it is running, notice now whether its context has been ruined, as the application's own
 * kernels may do. */
void pq_gpu_verify(int index);

/* Start GPU `index` if need be, or again if it was busy, and describe it. */
void pq_gpu_describe(int index, pq_gpu_info *out);

#ifdef __cplusplus
}
#endif
#endif
