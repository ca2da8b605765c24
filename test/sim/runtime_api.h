/* The part of the CUDA runtime that ext/cuda uses. The devices' memory is the heap, and whatever is
 * queued on a stream is done before the call returns. A call works in the thread's context, and
 * creates one on GPU 0 if there is none (contexts.h), unless it asks only about errors, versions
 * or devices. */
#ifndef PQ_SIM_RUNTIME_API_H
#define PQ_SIM_RUNTIME_API_H

#include <cstddef>

#define CUDART_VERSION 13000

#define PQ_SIM_ERRORS(X)                                                    \
  X(cudaSuccess, 0, "no error")                                             \
  X(cudaErrorInvalidValue, 1, "invalid argument")                           \
  X(cudaErrorMemoryAllocation, 2, "out of memory")                          \
  X(cudaErrorInitializationError, 3, "initialization error")                \
  X(cudaErrorCudartUnloading, 4, "driver shutting down")                    \
  X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")     \
  X(cudaErrorStubLibrary, 34, "the driver is a stub library")               \
  X(cudaErrorInsufficientDriver, 35, "the driver is too old")               \
  X(cudaErrorDevicesUnavailable, 46, "the device is busy or unavailable")   \
  X(cudaErrorInvalidDeviceFunction, 98, "invalid device function")          \
  X(cudaErrorNoDevice, 100, "no device")                                    \
  X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                  \
  X(cudaErrorNoKernelImageForDevice, 209, "no kernel image for the device") \
  X(cudaErrorUnsupportedPtxVersion, 222, "unsupported PTX version")         \
  X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")         \
  X(cudaErrorNotReady, 600, "device not ready")                             \
  X(cudaErrorIllegalAddress, 700, "illegal memory access")                  \
  X(cudaErrorMisalignedAddress, 716, "misaligned address")                  \
  X(cudaErrorLaunchFailure, 719, "unspecified launch failure")              \
  X(cudaErrorUnknown, 999, "unknown error")

enum cudaError_t {
#define X(name, code, text) name = code,
  PQ_SIM_ERRORS(X)
#undef X
};

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};

enum cudaStreamCaptureMode {
  cudaStreamCaptureModeGlobal,
  cudaStreamCaptureModeThreadLocal,
  cudaStreamCaptureModeRelaxed
};

constexpr unsigned cudaStreamDefault = 0, cudaStreamNonBlocking = 1;
constexpr unsigned cudaEventDefault = 0, cudaEventBlockingSync = 1, cudaEventDisableTiming = 2;
constexpr unsigned cudaHostAllocDefault = 0, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2,
                   cudaHostAllocWriteCombined = 4;

using cudaStream_t = struct CUstream_st *;
using cudaEvent_t = struct CUevent_st *;

struct cudaDeviceProp {
  char name[256];
  size_t totalGlobalMem, sharedMemPerBlock;
  int warpSize, maxThreadsPerBlock, major, minor, multiProcessorCount, maxThreadsPerMultiProcessor;
};

struct cudaFuncAttributes {
  size_t sharedSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion;
};

namespace pq_sim {
/* Keep an error for this host thread's cudaGetLastError(), and return it. */
cudaError_t record_error(cudaError_t error);

/* What a call in the thread's context does first. Fails if that context is ruined, or if `stream`
 * belongs to another device. */
cudaError_t enter(cudaStream_t stream = nullptr);
}  // namespace pq_sim

cudaError_t cudaGetLastError();
const char *cudaGetErrorName(cudaError_t error);
const char *cudaGetErrorString(cudaError_t error);

cudaError_t cudaDriverGetVersion(int *version);
cudaError_t cudaRuntimeGetVersion(int *version);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device);
cudaError_t cudaDeviceSynchronize();

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, Kernel *) {
  *attributes = {0, 0, 1024, 0, 90, 90};
  return pq_sim::enter();
}

/* Fresh memory holds garbage. A copy or a fill must lie within one device allocation. */
cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes);
cudaError_t cudaMalloc(void **memory, size_t size);
cudaError_t cudaFree(void *memory);
cudaError_t cudaHostAlloc(void **memory, size_t size, unsigned flags);
cudaError_t cudaFreeHost(void *memory);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream = nullptr);
cudaError_t cudaMemsetAsync(void *to, int byte, size_t size, cudaStream_t stream = nullptr);

template <class T>
cudaError_t cudaMalloc(T **memory, size_t size) {
  return cudaMalloc(reinterpret_cast<void **>(memory), size);
}
template <class T>
cudaError_t cudaHostAlloc(T **memory, size_t size, unsigned flags) {
  return cudaHostAlloc(reinterpret_cast<void **>(memory), size, flags);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *mode);

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream = nullptr);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventQuery(cudaEvent_t event);
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end);

#endif
