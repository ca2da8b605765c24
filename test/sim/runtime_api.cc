#include "runtime_api.h"

#include <unistd.h>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <utility>

#include "contexts.h"
#include "intrinsics.h"

/* Streams and events are heap objects, so that a leaked one is reported. */
struct CUstream_st {
  int device;
  unsigned flags;
};
struct CUevent_st {
  int device;
  unsigned flags;
  bool recorded;
  std::chrono::steady_clock::time_point time;
};

namespace {

constexpr size_t device_memory = size_t{16} << 30;
constexpr cudaDeviceProp device_properties = {
    "kernel stand-in", device_memory, 48 << 10, warpSize, pq_sim::max_threads, 9, 0, 4, 2048};

__thread cudaError_t last_error;

cudaError_t require(bool condition, cudaError_t otherwise = cudaErrorInvalidValue) {
  return condition ? cudaSuccess : pq_sim::record_error(otherwise);
}

/* The live ranges of one kind of memory. Addresses are kept inverted, or the leak checker would
 * take this table for their owner. */
class range_table {
 public:
  void add(const void *start, size_t size) {
    std::lock_guard<std::mutex> guard(lock_);
    sizes_[key(start)] = size;
    total_ += size;
  }
  bool remove(const void *start) {
    std::lock_guard<std::mutex> guard(lock_);
    auto range = sizes_.find(key(start));
    if (range == sizes_.end()) return false;
    total_ -= range->second;
    sizes_.erase(range);
    return true;
  }
  bool contains(const void *start, size_t size) {
    std::lock_guard<std::mutex> guard(lock_);
    auto range = sizes_.lower_bound(key(start));
    if (range == sizes_.end()) return false;
    const size_t offset = range->first - key(start);
    return offset < range->second && size <= range->second - offset;
  }
  size_t total() {
    std::lock_guard<std::mutex> guard(lock_);
    return total_;
  }

 private:
  static uintptr_t key(const void *address) { return ~reinterpret_cast<uintptr_t>(address); }
  std::mutex lock_;
  std::map<uintptr_t, size_t> sizes_;
  size_t total_ = 0;
};

/* Never destroyed: other threads may still be at work when the process exits. */
range_table &on_device = *new range_table, &pinned = *new range_table;

size_t free_device_memory() { return device_memory - min(on_device.total(), device_memory); }

cudaError_t allocate(range_table &table, void **memory, size_t size, size_t limit) {
  *memory = nullptr;
  if (cudaError_t error = pq_sim::enter()) return error;
  if (size == 0) return cudaSuccess;
  if (size > limit || posix_memalign(memory, 256, size) != 0) {
    return pq_sim::record_error(cudaErrorMemoryAllocation);
  }
  memset(*memory, pq_sim::garbage, size);
  table.add(*memory, size);
  return cudaSuccess;
}

/* Freeing works in a ruined context too, so that a leak still shows. */
cudaError_t release(range_table &table, void *memory) {
  pq_sim::current_device();
  if (memory && !table.remove(memory)) return pq_sim::record_error(cudaErrorInvalidValue);
  free(memory);
  return cudaSuccess;
}

bool is_device(int device) { return device >= 0 && device < pq_sim::device_count; }

bool is_on_side(const void *start, size_t size, bool device) {
  return device ? on_device.contains(start, size) : !on_device.contains(start, 1);
}

}  // namespace

/* ---- Errors */

cudaError_t pq_sim::record_error(cudaError_t error) { return last_error = error; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char *cudaGetErrorName(cudaError_t error) {
#define X(name, code, text) \
  if (error == name) return #name;
  PQ_SIM_ERRORS(X)
#undef X
  return "unrecognized error code";
}

const char *cudaGetErrorString(cudaError_t error) {
#define X(name, code, text) \
  if (error == name) return text;
  PQ_SIM_ERRORS(X)
#undef X
  return "unrecognized error code";
}

/* ---- Devices */

cudaError_t pq_sim::enter(cudaStream_t stream) {
  const int device = current_device();
  if (is_ruined(device)) return record_error(cudaErrorIllegalAddress);
  return require(!stream || stream->device == device, cudaErrorInvalidResourceHandle);
}

static cudaError_t answer(int *out, int value) {
  *out = value;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version) { return answer(version, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int *version) { return answer(version, CUDART_VERSION); }
/* With PQ_SIM_SLOW_START, it starts as CUDA does: slowly, and with an exit handler that it adds on
 * the way and that must not run until it is up. */
cudaError_t cudaGetDeviceCount(int *count) {
  static std::atomic<bool> is_starting;
  if (getenv("PQ_SIM_SLOW_START")) {
    is_starting = true;
    atexit([] {
      if (is_starting) abort();
    });
    usleep(100000);
    is_starting = false;
  }
  return answer(count, pq_sim::device_count);
}

cudaError_t cudaSetDevice(int device) {
  if (!is_device(device)) return pq_sim::record_error(cudaErrorInvalidDevice);
  return require(pq_sim::select_device(device), cudaErrorIllegalAddress);
}
cudaError_t cudaDeviceSynchronize() { return pq_sim::enter(); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
  *properties = device_properties;
  return require(is_device(device), cudaErrorInvalidDevice);
}

/* ---- Memory */

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
  *free_bytes = free_device_memory();
  *total_bytes = device_memory;
  return pq_sim::enter();
}

cudaError_t cudaMalloc(void **memory, size_t size) {
  return allocate(on_device, memory, size, free_device_memory());
}
cudaError_t cudaFree(void *memory) { return release(on_device, memory); }

cudaError_t cudaHostAlloc(void **memory, size_t size, unsigned) {
  return allocate(pinned, memory, size, device_memory);
}
cudaError_t cudaFreeHost(void *memory) { return release(pinned, memory); }

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (cudaError_t error = pq_sim::enter(stream)) return error;
  if (size == 0) return cudaSuccess;
  const bool both = kind == cudaMemcpyDeviceToDevice;
  if (kind != cudaMemcpyDefault &&
      !(is_on_side(to, size, both || kind == cudaMemcpyHostToDevice) &&
        is_on_side(from, size, both || kind == cudaMemcpyDeviceToHost))) {
    return pq_sim::record_error(cudaErrorInvalidValue);
  }
  memcpy(to, from, size);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t size, cudaStream_t stream) {
  if (cudaError_t error = pq_sim::enter(stream)) return error;
  if (size == 0) return cudaSuccess;
  if (!on_device.contains(to, size)) return pq_sim::record_error(cudaErrorInvalidValue);
  memset(to, byte, size);
  return cudaSuccess;
}

/* ---- Streams and events */

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  if (cudaError_t error = pq_sim::enter()) return error;
  *stream = new (std::nothrow) CUstream_st{pq_sim::current_device(), flags};
  return require(*stream, cudaErrorMemoryAllocation);
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  pq_sim::current_device();
  if (!stream) return pq_sim::record_error(cudaErrorInvalidResourceHandle);
  delete stream;
  return cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return pq_sim::enter(stream); }
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *mode) {
  static __thread cudaStreamCaptureMode current;
  std::swap(current, *mode);
  return pq_sim::enter();
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
  if (cudaError_t error = pq_sim::enter()) return error;
  *event = new (std::nothrow) CUevent_st{pq_sim::current_device(), flags, false, {}};
  return require(*event, cudaErrorMemoryAllocation);
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  pq_sim::current_device();
  if (!event) return pq_sim::record_error(cudaErrorInvalidResourceHandle);
  delete event;
  return cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (cudaError_t error = pq_sim::enter(stream)) return error;
  if (!event || event->device != pq_sim::current_device()) {
    return pq_sim::record_error(cudaErrorInvalidResourceHandle);
  }
  event->recorded = true;
  event->time = std::chrono::steady_clock::now();
  return cudaSuccess;
}
cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (cudaError_t error = pq_sim::enter()) return error;
  return require(event, cudaErrorInvalidResourceHandle);
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return cudaEventQuery(event); }

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (cudaError_t error = pq_sim::enter()) return error;
  for (cudaEvent_t event : {start, end}) {
    if (!event || !event->recorded || event->flags & cudaEventDisableTiming) {
      return pq_sim::record_error(cudaErrorInvalidResourceHandle);
    }
  }
  *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count();
  return cudaSuccess;
}
