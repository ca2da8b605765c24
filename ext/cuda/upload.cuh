/* From the file to the device. Pinning memory is slow, so pieces pass through a small ring of
 * pinned slots: a worker reads into one, queues its copy and goes on to the next. */
#ifndef PQ_CUDA_UPLOAD_CUH
#define PQ_CUDA_UPLOAD_CUH

#include "cuda/gpu.cuh"

struct pq_ring; /* one to a scan; its batches share it */

pq_ring *pq_ring_create(pq_gpu *gpu, const pq_gpu_request *request); /* NULL if memory is short */
void pq_ring_free(pq_ring *ring);                                    /* accepts NULL */

/* Queue the copy of every piece of a placed job, with the checksums verified. Pages that the GPU
 * does not take as stored are inflated on the way, and with `inflates_zstd` so are all of that
 * codec. */
pq_status pq_upload(pq_ring *ring, pq_job *job, bool inflates_zstd, cudaStream_t stream,
                    pq_error *error);

#endif
