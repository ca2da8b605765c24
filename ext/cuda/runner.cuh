/* One batch's calls on its stream. The first failure sticks, and makes every later call do
 * nothing. */
#ifndef PQ_CUDA_RUNNER_CUH
#define PQ_CUDA_RUNNER_CUH

#include "cuda/gpu.cuh"

constexpr uint32_t PQ_THREADS = 256; /* in nearly every block */

struct pq_runner {
  pq_gpu *gpu;
  pq_job *job;
  pq_error *error;
  pq_lane *lane = nullptr;
  pq_status status = PQ_OK;

  bool ok() const { return status == PQ_OK; }

  void check(cudaError_t result) {
    if (ok()) status = pq_gpu_check(gpu, result, error);
  }

  template <class Kernel, class... A>
  void launch(Kernel kernel, uint32_t blocks, A... arguments) {
    queue(kernel, blocks, PQ_THREADS, arguments...);
  }

  /* For a kernel whose blocks are one warp each. */
  template <class Kernel, class... A>
  void launch_warps(Kernel kernel, uint32_t blocks, A... arguments) {
    queue(kernel, blocks, 32, arguments...);
  }

  void send(void *device, const void *host, size_t size) {
    copy(device, host, size, cudaMemcpyHostToDevice);
  }
  void fetch(void *host, const void *device, size_t size) {
    copy(host, device, size, cudaMemcpyDeviceToHost);
    job->work.bytes_copied_back += size;
  }

  void zero(void *device, size_t size) {
    if (ok() && size > 0) check(cudaMemsetAsync(device, 0, size, lane->stream));
  }

  void mark(pq_mark point) {
    if (ok()) check(cudaEventRecord(lane->marks[point], lane->stream));
  }

  /* Waking from sleep takes longer than many kernels do, so a thread sleeps only while its core is
   * wanted for reading. */
  void wait() {
    if (__atomic_load_n(&gpu->upload_count, __ATOMIC_RELAXED) > 0) {
      if (ok()) check(cudaEventRecord(lane->idle, lane->stream));
      if (ok()) check(cudaEventSynchronize(lane->idle));
    } else if (ok()) {
      check(cudaStreamSynchronize(lane->stream));
    }
    job->work.waits++;
    if (ok() && pq_crew_stopped(&job->crew)) status = pq_fail(error, PQ_STOPPED, "interrupted");
  }

  /* After a wait: the time from the mark before `point` to it. */
  void add_time(pq_mark point, uint64_t *sum) {
    float milliseconds = 0;
    if (ok())
      check(cudaEventElapsedTime(&milliseconds, lane->marks[point - 1], lane->marks[point]));
    *sum += static_cast<uint64_t>(milliseconds * 1e6);
  }

  /* A buffer may only be given back once the stream is done with it, also after a failure. */
  void drain() {
    if (!ok() && lane) cudaStreamSynchronize(lane->stream);
  }

  pq_status outcome() const {
    return status == PQ_NO_MEMORY ? pq_gpu_check_shortage(gpu, error) : status;
  }

 private:
  template <class... P, class... A>
  void queue(void (*kernel)(P...), uint32_t blocks, uint32_t threads, A... arguments) {
    if (!ok() || blocks == 0) return;
    check(pq_launch(kernel, blocks, threads, lane->stream, arguments...));
    job->work.launches++;
  }

  void copy(void *to, const void *from, size_t size, cudaMemcpyKind kind) {
    if (ok()) check(cudaMemcpyAsync(to, from, size, kind, lane->stream));
    job->work.copies++;
  }
};

/* Call work(runner) with a stream of its own. */
template <class Work>
pq_status pq_on_lane(pq_gpu *gpu, pq_job *job, pq_error *error, Work work) {
  pq_device_scope scope(gpu->index);
  pq_runner runner{gpu, job, error};
  runner.check(scope.result);
  if (runner.ok()) runner.status = pq_lane_take(gpu, &runner.lane, error);
  if (runner.ok()) work(runner);
  pq_lane_give(gpu, runner.lane);
  return runner.outcome();
}

#endif
