/* The memory of one call of an operator: scratch on the device, descriptors on the host, and the
 * chunks that it makes. As with the runner, the first failure sticks: after it every call here does
 * nothing and gives NULL, and no kernel is launched. */
#ifndef PQ_CUDA_EXEC_WORKSPACE_CUH
#define PQ_CUDA_EXEC_WORKSPACE_CUH

#include "cuda/runner.cuh"
#include "job/gpu_operators.h"

class pq_workspace {
 public:
  pq_runner &runner;
  const pq_backend_call &call;

  pq_workspace(pq_runner &stream, const pq_backend_call &own) : runner(stream), call(own) {}
  pq_workspace(const pq_workspace &) = delete;
  ~pq_workspace(); /* after a failure, it also frees the chunks that were made */

  bool ok() const { return runner.ok(); }

  /* On the device, with undefined contents; on the host, zeroed. */
  template <class Item>
  Item *take(uint64_t count) {
    return static_cast<Item *>(take_bytes(count * sizeof(Item)));
  }
  template <class Item>
  Item *take_on_host(size_t count) {
    return static_cast<Item *>(take_host_bytes(count * sizeof(Item)));
  }

  /* The items must last until the next wait. */
  template <class Item>
  Item *upload(const Item *items, size_t count) {
    Item *copy = take<Item>(count);
    if (count > 0) runner.send(copy, items, count * sizeof(Item));
    return copy;
  }

  /* Wait for the stream. The copy lasts until the next download. */
  template <class Item>
  const Item *download(const Item *items, size_t count) {
    return static_cast<const Item *>(download_bytes(items, count * sizeof(Item)));
  }

  template <class Item, class Order>
  void sort(Item *items, uint32_t count, Order order) {
    size_t size = 0;
    if (ok()) runner.check(pq_device_sort(nullptr, size, items, count, order, runner.lane->stream));
    void *scratch = take<uint8_t>(size);
    if (ok()) runner.check(pq_device_sort(scratch, size, items, count, order, runner.lane->stream));
  }

  void start(); /* says that work will be queued; taking scratch says so too */
  void wait();
  void settle() { /* waits only if work may be queued */
    if (is_timed) wait();
  }

  /* Give back all the scratch that was taken after a mark. Only right after a wait. */
  size_t mark() const { return buffer_count; }
  void release(size_t from);

  /* Give a chunk that has just been created its block, on the device. */
  pq_chunk *place(pq_chunk *chunk);

  /* A chunk like another, whose block is yet to be copied: to the device, or to pinned memory. */
  pq_chunk *place_copy(const pq_chunk *chunk, bool is_on_host);

 private:
  pq_arena arena = {};
  pq_buffer *buffers = nullptr;
  size_t buffer_count = 0, buffer_capacity = 0;
  uint8_t *small = nullptr; /* what is left of the last buffer for small items */
  size_t small_size = 0;
  pq_buffer staging = {};
  pq_chunk *made = nullptr;
  bool is_timed = false; /* work has been queued since the last wait */

  bool take_block(pq_chunk *chunk, uint64_t size, bool is_on_host);
  void *take_bytes(uint64_t size);
  void *take_host_bytes(size_t size);
  const void *download_bytes(const void *from, size_t size);
};

/* Call work(workspace) on a stream of its own, and wait for what it has queued. */
template <class Work>
pq_status pq_in_workspace(const pq_backend_call *call, pq_error *error, Work work) {
  pq_gpu *gpu = nullptr;
  pq_status status = pq_gpu_get(call->index, &gpu, error);
  if (status != PQ_OK) return status;
  return pq_on_lane(gpu, call->job, error, [&](pq_runner &runner) {
    pq_workspace space(runner, *call);
    work(space);
    space.settle();
  });
}

#endif
