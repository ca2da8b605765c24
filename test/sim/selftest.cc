/* Tests of the kernel stand-in itself: right kernels give the answers that CUDA documents, and
 * wrong ones are caught. */
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "device.cuh"

namespace {

constexpr unsigned threads = 96, blocks = 16, all_lanes = ~0u;
using int_scan = cub::BlockScan<int, threads>;

int passed, failed;

void check(const char *name, bool ok) {
  printf("%s... %s\n", name, ok ? "Ok" : "FAILED");
  (ok ? passed : failed)++;
}

/* Each kernel adds its wrong answers to *wrong. */
using kernel = void (*)(int *wrong);

int count_wrong(kernel run) {
  int *on_device, wrong = -1;
  if (cudaMalloc(&on_device, sizeof wrong) || cudaMemsetAsync(on_device, 0, sizeof wrong) ||
      pq_launch(run, blocks, threads, nullptr, on_device) ||
      cudaMemcpyAsync(&wrong, on_device, sizeof wrong, cudaMemcpyDeviceToHost) ||
      cudaFree(on_device)) {
    abort();
  }
  return wrong;
}

/* Whether the kernel, run in a child process, kills it with this in its last words. */
bool dies_saying(kernel run, const char *words) {
  int ends[2];
  fflush(stdout);
  if (pipe(ends) != 0) return false;
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(ends[1], STDERR_FILENO);
    count_wrong(run);
    _exit(0);
  }
  close(ends[1]);
  std::string output;
  char buffer[512];
  for (ssize_t size; (size = read(ends[0], buffer, sizeof buffer)) > 0;)
    output.append(buffer, size);
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  return status != 0 && output.find(words) != std::string::npos;
}

/* ---- Right kernels */

template <bool Barrier, unsigned Writer>
__global__ void broadcast(int *wrong) {
  __shared__ unsigned value;
  if (threadIdx.x == 0) value = 0;
  __syncthreads();
  if (threadIdx.x == Writer) value = blockIdx.x + 1;
  if (Barrier) __syncthreads();
  atomicAdd(wrong, value != blockIdx.x + 1);
}

__global__ void votes(int *wrong) {
  const unsigned t = threadIdx.x;
  atomicAdd(wrong, __syncthreads_count(t % 3 == 0) != threads / 3);
  atomicAdd(wrong, !__syncthreads_or(t == 70) || __syncthreads_or(0));
  atomicAdd(wrong, __syncthreads_and(t != 70) || !__syncthreads_and(2));
  atomicAdd(wrong, __ballot_sync(all_lanes, t % 4 == 1) != 0x22222222);
  atomicAdd(wrong, __any_sync(all_lanes, t == 40) != (t / 32 == 1));
  atomicAdd(wrong, __all_sync(all_lanes, t != 40) != (t / 32 != 1));
  atomicAdd(wrong, __match_any_sync(all_lanes, t / 8) != 0xffu << (t & 24));
  if (t % 2) atomicAdd(wrong, __ballot_sync(0xaaaaaaaa, 1) != 0xaaaaaaaa);
  __syncwarp();
}

__global__ void shuffles(int *wrong) {
  const unsigned t = threadIdx.x, lane = t % 32;
  atomicAdd(wrong, __shfl_sync(all_lanes, t, 37) != t - lane + 5);
  atomicAdd(wrong, __shfl_sync(all_lanes, t, 1, 8) != t - t % 8 + 1);
  atomicAdd(wrong, __shfl_up_sync(all_lanes, t, 3) != (lane < 3 ? t : t - 3));
  atomicAdd(wrong, __shfl_down_sync(all_lanes, t, 3, 16) != (t % 16 > 12 ? t : t + 3));
  atomicAdd(wrong, __shfl_xor_sync(all_lanes, uint64_t{t} << 40, 9) != uint64_t{t ^ 9} << 40);
}

__global__ void bits(int *wrong) {
  atomicAdd(wrong, __brev(0x12345678) != 0x1e6a2c48 || __clz(0) != 32 || __ffsll(1ll << 40) != 41);
  atomicAdd(wrong, __byte_perm(0x33221100, 0x77665544, 0x0743) != 0x00774433);
  atomicAdd(wrong, __funnelshift_r(0x33221100, 0x77665544, 40) != 0x44332211);
  atomicAdd(wrong, __funnelshift_l(0x33221100, 0x77665544, 8) != 0x66554433);
}

__global__ void sums(int *wrong) {
  using reduce = cub::BlockReduce<int, threads>;
  __shared__ int_scan::TempStorage storage;
  __shared__ reduce::TempStorage reduce_storage;
  const int t = threadIdx.x, expected_total = threads * (threads - 1) / 2;
  int before, total, items[2] = {1, 2};
  int_scan(storage).ExclusiveSum(t, before, total);
  atomicAdd(wrong, before != t * (t - 1) / 2 || total != expected_total);
  __syncthreads();
  int_scan(storage).InclusiveSum(items, items);
  atomicAdd(wrong, items[0] != 3 * t + 1 || items[1] != 3 * t + 3);
  __syncthreads();
  int_scan(storage).ExclusiveScan(1, before, 100, std::plus<int>(), total);
  atomicAdd(wrong, before != 100 + t || total != threads);
  atomicAdd(wrong, (reduce(reduce_storage).Sum(t) == expected_total) != (t == 0));
}

/* Joining spans does not commute, so this shows the order of the operands. */
__global__ void ordered_scan(int *wrong) {
  using scan = cub::BlockScan<uint2, threads>;
  __shared__ scan::TempStorage storage;
  const auto join = [](uint2 a, uint2 b) { return make_uint2(a.x, b.y); };
  const unsigned t = threadIdx.x;
  uint2 span, whole;
  scan(storage).InclusiveScan(make_uint2(t, t + 1), span, join, whole);
  atomicAdd(wrong, span.x != 0 || span.y != t + 1 || whole.x != 0 || whole.y != threads);
  __syncthreads();
  scan(storage).ExclusiveScan(make_uint2(t, t + 1), span, join);
  atomicAdd(wrong, (span.x == 0 && span.y == t) != (t > 0));
}

/* One warp polls for another, and must not starve it. */
__global__ void polling(int *wrong) {
  __shared__ volatile int ready;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  if (threadIdx.x == 32) ready = 1;
  int polls = 0;
  while (!__shfl_sync(all_lanes, ready, 0) && polls < 100000) polls++;
  atomicAdd(wrong, polls == 100000);
}

/* ---- Wrong kernels */

__global__ void exit_before_barrier(int *) {
  if (threadIdx.x == 7) return;
  __syncthreads();
}

__global__ void exit_before_ballot(int *) {
  if (threadIdx.x == 7) return;
  __ballot_sync(all_lanes, 1);
}

__global__ void two_barriers(int *) {
  if (threadIdx.x < 32) {
    __syncthreads();
  } else {
    __syncthreads();
  }
}

__global__ void reuse_storage(int *) {
  __shared__ int_scan::TempStorage storage;
  int sum;
  for (int i = 0; i < 2; i++) int_scan(storage).InclusiveSum(1, sum);
}

#ifdef __SANITIZE_ADDRESS__
__global__ void overrun(int *wrong) { wrong[threadIdx.x == 50] = 0; }
#endif

bool launches_at_once() {
  int wrong = 0;
  std::vector<std::thread> hosts;
  for (int i = 0; i < 4; i++) {
    hosts.emplace_back([&] {
      for (int j = 0; j < 20; j++) atomicAdd(&wrong, count_wrong(broadcast<true, 0>));
    });
  }
  for (std::thread &host : hosts) host.join();
  return wrong == 0;
}

void check_runtime() {
  char *memory, host[17] = {};
  check("malloc", cudaMalloc(&memory, 16) == cudaSuccess);
  check("garbage", !cudaMemcpyAsync(host, memory, 16, cudaMemcpyDeviceToHost) && host[15] != 0);
  check("long-copy", cudaMemcpyAsync(memory + 1, host, 16, cudaMemcpyHostToDevice) != cudaSuccess);
  check("wrong-way", cudaMemcpyAsync(host, memory, 1, cudaMemcpyHostToDevice) != cudaSuccess);
  check("wrong-free", cudaFreeHost(memory) != cudaSuccess && cudaFree(memory) == cudaSuccess);
  check("empty-grid", pq_launch(bits, 0, 32, nullptr, nullptr) == cudaErrorInvalidConfiguration);
  check("last-error", cudaGetLastError() == cudaErrorInvalidConfiguration && !cudaGetLastError());
}

/* On a thread of its own, which starts with no context. */
void check_contexts() {
  auto get_context = reinterpret_cast<int (*)(void **)>(pq_driver_function("cuCtxGetCurrent"));
  auto has_context = [get_context] {
    void *context = nullptr;
    return get_context(&context) == 0 && context;
  };
  int count = 0;
  check("two-devices", !cudaGetDeviceCount(&count) && count == 2 && !has_context());
  cudaStream_t stream = nullptr;
  check("lazy-context", !cudaStreamCreateWithFlags(&stream, 0) && has_context());
  check("no-third-device", cudaSetDevice(2) == cudaErrorInvalidDevice);
  check("stream-of-other-device",
        !cudaSetDevice(1) && cudaStreamSynchronize(stream) == cudaErrorInvalidResourceHandle);
  check("first-device-by-default",
        !cudaSetDevice(0) && !cudaStreamSynchronize(stream) && !cudaStreamDestroy(stream));
}

}  // namespace

int main() {
  check("barrier", count_wrong(broadcast<true, 0>) == 0);
  check("votes", count_wrong(votes) == 0);
  check("shuffles", count_wrong(shuffles) == 0);
  check("bits", count_wrong(bits) == 0);
  check("sums", count_wrong(sums) == 0);
  check("ordered-scan", count_wrong(ordered_scan) == 0);
  check("polling", count_wrong(polling) == 0);

  check("missing-barrier-after-first-thread", count_wrong(broadcast<false, 0>) > 0);
  check("missing-barrier-after-last-thread", count_wrong(broadcast<false, threads - 1>) > 0);
  check("exit-before-barrier", dies_saying(exit_before_barrier, "(1 have exited, 95 wait"));
  check("exit-before-ballot", dies_saying(exit_before_ballot, "31 for their warp"));
  check("two-barriers", dies_saying(two_barriers, "divergent barrier: other threads wait at"));
  check("reuse-storage", dies_saying(reuse_storage, "missing barrier"));
#ifdef __SANITIZE_ADDRESS__
  check("overrun", dies_saying(overrun, "heap-buffer-overflow"));
#endif

  check("launches-at-once", launches_at_once());
  check_runtime();
  std::thread(check_contexts).join();
  printf("Result: passed %d failed %d skipped 0 gpu_pages 0\n", passed, failed);
  return failed != 0;
}
