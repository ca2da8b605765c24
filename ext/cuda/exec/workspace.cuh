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
  const pq_gpu_call &call;

  pq_workspace(pq_runner &stream, const pq_gpu_call &own) : runner(stream), call(own) {}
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

  void wait();
  void settle() { /* waits only if work may be queued */
    if (is_timed) wait();
  }

  /* Give back all the scratch that was taken after a mark. Only right after a wait. */
  size_t mark() const { return buffer_count; }
  void release(size_t from);

  /* Give a chunk that has just been created its block: on the device, or in pinned memory. */
  pq_chunk *place(pq_chunk *chunk, bool is_on_host = false);

 private:
  pq_arena arena = {};
  pq_buffer *buffers = nullptr;
  size_t buffer_count = 0, buffer_capacity = 0;
  uint8_t *small = nullptr; /* what is left of the last buffer for small items */
  size_t small_size = 0;
  pq_buffer staging = {};
  pq_chunk *made = nullptr;
  bool is_timed = false; /* work has been queued since the last wait */

  void *take_bytes(uint64_t size);
  void *take_host_bytes(size_t size);
  const void *download_bytes(const void *from, size_t size);
};

#endif
