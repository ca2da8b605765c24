/* A GPU as the whole process shares it: its start, its failure, its memory and its streams. */
#ifndef PQ_CUDA_GPU_CUH
#define PQ_CUDA_GPU_CUH

#include <device.cuh>

#include "backend.h"

/* The points in a batch's work at which its stream notes the time. */
enum pq_mark {
  PQ_MARK_SENT,
  PQ_MARK_INFLATED,
  PQ_MARK_SIZED,
  PQ_MARK_LAID_OUT,
  PQ_MARK_FILLED,
  PQ_MARK_FINISHED,
  PQ_MARK_COPIED,
  PQ_MARK_COUNT,
};

/* A stream, for one batch at a time. */
struct pq_lane {
  pq_lane *next;
  cudaStream_t stream;
  cudaEvent_t marks[PQ_MARK_COUNT];
  cudaEvent_t idle; /* waiting for it sleeps, and so leaves the core to the readers */
};

struct pq_gpu {
  int index;
  pq_gpu_state state;
  pq_gpu_info info;
  bool was_busy; /* it is absent only because others had its memory, or sole use of it */
  void *context; /* the primary one, if the driver can tell its lives apart */
  unsigned long long context_id; /* of the life in which our resources were made */
  pq_allocator device_memory, pinned_memory;
  pq_lane *idle_lanes;
  int upload_count; /* atomic: the batches whose pages are being read */
};

/* Start it if need be. The error says why it cannot be used. */
pq_status pq_gpu_get(int index, pq_gpu **out, pq_error *error);

/* Turn a CUDA result into ours. One that has ruined the context retires the GPU for good. */
pq_status pq_gpu_check(pq_gpu *gpu, cudaError_t result, pq_error *error);

/* Allocations also fail in a ruined context. Gives PQ_GPU and says so if that is the cause, and
 * otherwise PQ_NO_MEMORY, with the message as it was. */
pq_status pq_gpu_check_shortage(pq_gpu *gpu, pq_error *error);

/* The GPU must be the current device. */
pq_status pq_lane_take(pq_gpu *gpu, pq_lane **out, pq_error *error);
void pq_lane_give(pq_gpu *gpu, pq_lane *lane); /* accepts NULL */

/* Makes a GPU the current device for a while. The thread may be the application's, so the context
 * that it had, or its lack of one, is put back. Meanwhile our calls leave alone any graph that the
 * application is capturing.
 *
 * On a thread with no context, nearly any runtime call creates one on GPU 0, which takes memory
 * there until the process ends. So only calls that ask for a version, the count of devices or an
 * error may be made outside a scope. The driver restores the old context, as cudaSetDevice() would
 * create one. */
class pq_device_scope {
 public:
  explicit pq_device_scope(int index);
  ~pq_device_scope();
  pq_device_scope(const pq_device_scope &) = delete;
  cudaError_t result;

 private:
  void *before = nullptr;
  bool restores;
  bool is_current; /* false only if the GPU could not be started */
  cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeRelaxed;
};

/* Fails if the build has no code that the current device can run. */
cudaError_t pq_kernels_load();

#endif
