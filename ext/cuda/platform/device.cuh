/* The one header through which ext/cuda reaches CUDA: the runtime, CUB's block primitives and sort,
 * and kernel launches. test/sim/device.cuh stands in for it, so that the same kernels run with no
 * GPU. Whatever a kernel takes from here must be there too. */
#ifndef PQ_CUDA_PLATFORM_DEVICE_CUH
#define PQ_CUDA_PLATFORM_DEVICE_CUH

#define NVTX_DISABLE /* or CUB would look for a profiler */

#include <cuda_runtime.h>
#include <dlfcn.h>

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_merge_sort.cuh>

/* A function of the driver that the runtime has loaded, or NULL. */
inline void *pq_driver_function(const char *name) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  return driver ? dlsym(driver, name) : nullptr;
}

/* Queue kernel(args...) on stream, over a one-dimensional grid with static shared memory only.
 * The result covers the launch; a fault in the kernel comes from a later call on the stream. */
template <class... P, class... A>
cudaError_t pq_launch(void (*kernel)(P...), unsigned blocks, unsigned threads, cudaStream_t stream,
                      A... args) {
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(threads);
  config.stream = stream;
  return cudaLaunchKernelEx(&config, kernel, args...);
}

/* Queue a sort of the items by comes_first(a, b). With `scratch` NULL, only set the size of that.
 */
template <class Item, class Order>
cudaError_t pq_device_sort(void *scratch, size_t &size, Item *items, unsigned count,
                           Order comes_first, cudaStream_t stream) {
  return cub::DeviceMergeSort::SortKeys(scratch, size, items, count, comes_first, stream);
}

#endif
