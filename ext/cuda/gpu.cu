#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/exit.h"
#include "base/memory.h"
#include "cuda/gpu.cuh"

namespace {

constexpr int MOST_GPUS = 64;

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t started = PTHREAD_COND_INITIALIZER;
pq_gpu gpus[MOST_GPUS];
bool is_touched;       /* CUDA has been called in this process, or in one that it was forked from */
unsigned touched_fork; /* pq_fork_count() at that time */

/* The runtime cannot name a thread's context, so these come from the driver that it loaded. */
int (*get_context)(void **);
int (*set_context)(void *);
int (*get_context_id)(void *, unsigned long long *);
constexpr int INVALID_CONTEXT = 201, CONTEXT_IS_DESTROYED = 709;

void find_context_calls() {
  get_context = reinterpret_cast<decltype(get_context)>(pq_driver_function("cuCtxGetCurrent"));
  set_context = reinterpret_cast<decltype(set_context)>(pq_driver_function("cuCtxSetCurrent"));
  get_context_id = reinterpret_cast<decltype(get_context_id)>(pq_driver_function("cuCtxGetId"));
}

/* With the GPU as the current device. */
void note_context(pq_gpu *gpu) {
  void *context = nullptr;
  if (!get_context || !get_context_id || get_context(&context) != 0 || !context) return;
  if (get_context_id(context, &gpu->context_id) == 0) gpu->context = context;
}

/* Of a GPU that has started. A reset frees all our buffers, streams and events, and their addresses
 * may be the application's by now. A runtime call would not tell: it would make a new context. */
bool was_reset(const pq_gpu *gpu) {
  if (!gpu->context) return false;
  unsigned long long id = 0;
  int result = get_context_id(gpu->context, &id);
  if (result == 0) return id != gpu->context_id;
  return result == CONTEXT_IS_DESTROYED || result == INVALID_CONTEXT;
}

/* With the lock held. */
void retire(pq_gpu *gpu, const char *cause) {
  gpu->state = PQ_GPU_ABSENT;
  gpu->info.name[0] = '\0';
  snprintf(gpu->info.error, sizeof gpu->info.error,
           "the GPU failed earlier (%s), and only a new process can use it again", cause);
}

/* With the lock held. */
void notice_reset(pq_gpu *gpu) {
  if (gpu->state == PQ_GPU_READY && was_reset(gpu)) retire(gpu, "the application reset it");
}

/* Read without the lock, which the child of a fork may have inherited held. */
bool is_inherited() {
  return __atomic_load_n(&is_touched, __ATOMIC_ACQUIRE) && touched_fork != pq_fork_count();
}

const char *refusal(int index) {
  if (is_inherited()) return "CUDA was started before this process was forked";
  return index < 0 || index >= MOST_GPUS ? "there is no GPU with that index" : nullptr;
}

/* Running out is no fault of the context, so the error must not linger. */
void *allocated(cudaError_t result, void *memory) {
  if (result == cudaSuccess) return memory;
  cudaGetLastError();
  return nullptr;
}

void *allocate_device(const pq_allocator *self, size_t size) {
  pq_device_scope scope(self->device);
  void *memory = nullptr;
  cudaError_t result = scope.result;
  if (result == cudaSuccess) result = cudaMalloc(&memory, size);
  return allocated(result, memory);
}

void *allocate_pinned(const pq_allocator *self, size_t size) {
  pq_device_scope scope(self->device);
  void *memory = nullptr;
  cudaError_t result = scope.result;
  if (result == cudaSuccess) result = cudaHostAlloc(&memory, size, cudaHostAllocDefault);
  return allocated(result, memory);
}

void release_device(const pq_allocator *self, void *memory) {
  if (was_reset(&gpus[self->device])) return;
  pq_device_scope scope(self->device);
  cudaFree(memory);
}

void release_pinned(const pq_allocator *self, void *memory) {
  if (was_reset(&gpus[self->device])) return;
  pq_device_scope scope(self->device);
  cudaFreeHost(memory);
}

void explain(cudaError_t result, pq_gpu_info *info) {
  int driver = 0;
  int runtime = 0;
  cudaDriverGetVersion(&driver);
  cudaRuntimeGetVersion(&runtime);
  if (driver == 0) {
    snprintf(info->error, sizeof info->error, "no NVIDIA driver is installed");
  } else if (result == cudaErrorInsufficientDriver) {
    snprintf(info->error, sizeof info->error,
             "the NVIDIA driver supports CUDA %d.%d, and this build needs %d.0", driver / 1000,
             driver % 1000 / 10, runtime / 1000);
  } else {
    snprintf(info->error, sizeof info->error, "CUDA did not start: %s", cudaGetErrorString(result));
  }
}

cudaError_t probe(int index, pq_gpu_info *info) {
  int count = 0;
  cudaError_t result = cudaGetDeviceCount(&count);
  if (result != cudaSuccess) return result;
  if (index >= count) {
    snprintf(info->error, sizeof info->error, "there is no GPU %d: CUDA sees %d", index, count);
    return cudaSuccess;
  }
  pq_device_scope scope(index);
  cudaDeviceProp properties;
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  result = scope.result;
  if (result == cudaSuccess) result = cudaGetDeviceProperties(&properties, index);
  if (result == cudaSuccess) result = cudaMemGetInfo(&free_bytes, &total_bytes);
  if (result == cudaSuccess) result = pq_kernels_load();
  if (result != cudaSuccess) return result;
  note_context(&gpus[index]);
  snprintf(info->name, sizeof info->name, "%s", properties.name);
  info->memory = free_bytes;
  info->codecs = PQ_GPU_CODECS;
  return cudaSuccess;
}

void *start(void *argument) {
  pq_gpu *gpu = static_cast<pq_gpu *>(argument);
  pq_gpu_info info = {};
  info.cuda_built = true;
  cudaError_t result = probe(gpu->index, &info);
  if (result != cudaSuccess) explain(result, &info);
  pthread_mutex_lock(&lock);
  gpu->info = info;
  gpu->was_busy = result == cudaErrorMemoryAllocation || result == cudaErrorDevicesUnavailable;
  gpu->device_memory = {allocate_device, release_device, "GPU memory", gpu->index};
  gpu->pinned_memory = {allocate_pinned, release_pinned, "pinned memory", gpu->index};
  gpu->state = info.error[0] ? PQ_GPU_ABSENT : PQ_GPU_READY;
  pthread_cond_broadcast(&started);
  pthread_mutex_unlock(&lock);
  pq_exit_allow();
  return nullptr;
}

/* CUDA adds its exit handlers while it starts, so they come before any of ours. But exit() ends the
 * calling thread's own objects first. The first thread's end in no other way. */
struct exit_guard {
  ~exit_guard() {
    if (syscall(SYS_gettid) == getpid()) pq_exit_begin();
    pq_exit_wait();
  }
};

/* With the lock held. On a thread of its own, so that CUDA's threads inherit blocked signals. */
void begin_start(int index) {
  pq_gpu *gpu = &gpus[index];
  if (gpu->state != PQ_GPU_COLD) return;
  if (!is_touched) {
    touched_fork = pq_fork_count();
    __atomic_store_n(&is_touched, true, __ATOMIC_SEQ_CST);
  }
  if (!pq_exit_delay()) return;
  gpu->index = index;
  pthread_t thread;
  if (pq_thread_start(&thread, start, gpu)) {
    pthread_detach(thread);
    gpu->state = PQ_GPU_STARTING;
  } else {
    pq_exit_allow();
  }
}

/* A ruined context fails every call, even this harmless one. */
cudaError_t find_ruin() {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  cudaError_t result = cudaMemGetInfo(&free_bytes, &total_bytes);
  cudaGetLastError();
  return result == cudaErrorMemoryAllocation ? cudaSuccess : result;
}

}  // namespace

pq_device_scope::pq_device_scope(int index) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_context_calls);
  restores = get_context && set_context && get_context(&before) == 0;
  result = cudaSetDevice(index);
  /* A ruined GPU may refuse to be selected. The calls that diagnose it and free its resources must
   * still go to its context, so the driver makes that current. */
  void *context = gpus[index].context;
  is_current = result == cudaSuccess || (context && set_context && set_context(context) == 0);
  if (is_current) cudaThreadExchangeStreamCaptureMode(&capture_mode);
}

pq_device_scope::~pq_device_scope() {
  if (is_current) cudaThreadExchangeStreamCaptureMode(&capture_mode);
  if (restores) set_context(before);
}

void pq_gpu_guard_exit(void) { [[maybe_unused]] static thread_local exit_guard guard; }

pq_gpu_state pq_gpu_poll(int index, bool starts) {
  if (refusal(index) || pq_exit_has_begun()) return PQ_GPU_ABSENT;
  pthread_mutex_lock(&lock);
  if (starts) begin_start(index);
  notice_reset(&gpus[index]);
  pq_gpu_state state = gpus[index].state;
  pthread_mutex_unlock(&lock);
  return state;
}

void pq_gpu_describe(int index, pq_gpu_info *out) {
  const char *why = refusal(index);
  if (!why) {
    pthread_mutex_lock(&lock);
    if (gpus[index].state == PQ_GPU_ABSENT && gpus[index].was_busy) gpus[index].state = PQ_GPU_COLD;
    begin_start(index);
    while (gpus[index].state == PQ_GPU_STARTING) pthread_cond_wait(&started, &lock);
    notice_reset(&gpus[index]);
    *out = gpus[index].info;
    if (gpus[index].state == PQ_GPU_COLD) why = "no thread could be started for CUDA";
    pthread_mutex_unlock(&lock);
  }
  if (!why) return;
  *out = {};
  out->cuda_built = true;
  snprintf(out->error, sizeof out->error, "%s", why);
}

pq_status pq_gpu_get(int index, pq_gpu **out, pq_error *error) {
  pq_gpu_info info;
  pq_gpu_describe(index, &info);
  if (info.error[0]) return pq_fail(error, PQ_GPU, "%s", info.error);
  *out = &gpus[index];
  return PQ_OK;
}

pq_status pq_gpu_check(pq_gpu *gpu, cudaError_t result, pq_error *error) {
  if (result == cudaSuccess) return PQ_OK;
  const char *cause = cudaGetErrorString(result);
  pq_error_set(error, "the GPU failed: %s", cause);

  if (find_ruin() == cudaSuccess) return PQ_GPU;
  pthread_mutex_lock(&lock);
  if (gpu->state == PQ_GPU_READY) retire(gpu, cause);
  pthread_mutex_unlock(&lock);
  return PQ_GPU;
}

pq_status pq_gpu_check_shortage(pq_gpu *gpu, pq_error *error) {
  cudaError_t result = find_ruin();
  return result == cudaSuccess ? PQ_NO_MEMORY : pq_gpu_check(gpu, result, error);
}

void pq_gpu_verify(int index) {
  if (pq_gpu_poll(index, false) != PQ_GPU_READY) return;
  pq_device_scope scope(index);
  pq_error ignored;
  pq_gpu_check_shortage(&gpus[index], &ignored);
}

pq_status pq_lane_take(pq_gpu *gpu, pq_lane **out, pq_error *error) {
  pthread_mutex_lock(&lock);
  *out = gpu->idle_lanes;
  if (*out) gpu->idle_lanes = (*out)->next;
  pthread_mutex_unlock(&lock);
  if (*out) return PQ_OK;

  pq_lane *lane = static_cast<pq_lane *>(pq_calloc(1, sizeof(pq_lane)));
  if (!lane) return pq_no_memory(error);
  cudaError_t result = cudaStreamCreateWithFlags(&lane->stream, cudaStreamNonBlocking);
  for (cudaEvent_t &mark : lane->marks) {
    if (result == cudaSuccess) result = cudaEventCreateWithFlags(&mark, cudaEventDefault);
  }
  if (result == cudaSuccess) {
    result = cudaEventCreateWithFlags(&lane->idle, cudaEventBlockingSync | cudaEventDisableTiming);
  }
  if (result == cudaSuccess) {
    *out = lane;
    return PQ_OK;
  }
  for (cudaEvent_t mark : lane->marks) {
    if (mark) cudaEventDestroy(mark);
  }
  if (lane->stream) cudaStreamDestroy(lane->stream);
  pq_free(lane);
  return pq_gpu_check(gpu, result, error);
}

void pq_lane_give(pq_gpu *gpu, pq_lane *lane) {
  if (!lane) return;
  pthread_mutex_lock(&lock);
  lane->next = gpu->idle_lanes;
  gpu->idle_lanes = lane;
  pthread_mutex_unlock(&lock);
}

pq_status pq_gpu_event_create(int index, void **out, pq_error *error) {
  pq_gpu *gpu = &gpus[index];
  pq_device_scope scope(index);
  pq_lane *lane = nullptr;
  cudaEvent_t event = nullptr;
  pq_status status = pq_gpu_check(gpu, scope.result, error);
  if (status == PQ_OK) status = pq_lane_take(gpu, &lane, error);
  if (status != PQ_OK) return status;
  cudaError_t result = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  if (result == cudaSuccess) result = cudaEventRecord(event, lane->stream);
  pq_lane_give(gpu, lane);
  *out = event;
  return pq_gpu_check(gpu, result, error);
}

void pq_gpu_event_destroy(int index, void *event) {
  if (was_reset(&gpus[index])) return;
  pq_device_scope scope(index);
  cudaDeviceSynchronize();
  cudaEventDestroy(static_cast<cudaEvent_t>(event));
}
