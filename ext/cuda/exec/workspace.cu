#include "cuda/exec/workspace.cuh"

#include "base/memory.h"

pq_workspace::~pq_workspace() {
  runner.drain();
  release(0);
  pq_buffer_give(&call.job->host, &staging);
  pq_free(buffers);
  pq_arena_free(&arena);
  if (!ok()) pq_chunks_free(made);
  while (ok() && made) {
    pq_chunk *chunk = made;
    made = chunk->next;
    chunk->next = nullptr;
  }
  pq_account_settle(&call.job->gpu);
  pq_account_settle(call.keeper);
}

void pq_workspace::release(size_t from) {
  while (buffer_count > from) pq_buffer_give(&call.job->gpu, &buffers[--buffer_count]);
  small_size = 0;
}

/* The bytes around a string may be read, so every item has padding on both sides. */
void *pq_workspace::take_bytes(uint64_t size) {
  constexpr size_t SMALL_BUFFER = 16 << 10;
  if (!ok()) return nullptr;
  start();
  size = pq_round_up(size, 16) + PQ_CELL_PADDING;
  if (size > small_size) {
    if (!pq_grow(static_cast<void *>(&buffers), &buffer_capacity, buffer_count + 1,
                 sizeof *buffers)) {
      runner.status = pq_no_memory(runner.error);
      return nullptr;
    }
    pq_buffer *buffer = &buffers[buffer_count];
    runner.status =
        pq_job_take(call.job, &call.job->gpu, &runner.gpu->device_memory,
                    PQ_MAX(size + PQ_CELL_PADDING, SMALL_BUFFER), 0, buffer, runner.error);
    if (!ok()) return nullptr;
    buffer_count++;
    if (size >= SMALL_BUFFER / 2) return buffer->data + PQ_CELL_PADDING;
    small = buffer->data + PQ_CELL_PADDING;
    small_size = SMALL_BUFFER - PQ_CELL_PADDING;
  }
  small += size;
  small_size -= size;
  return small - size;
}

void *pq_workspace::take_host_bytes(size_t size) {
  constexpr size_t ALIGNMENT = 16; /* twice the arena's */
  uint8_t *memory =
      ok() ? static_cast<uint8_t *>(pq_arena_alloc(&arena, size + ALIGNMENT, 1)) : nullptr;
  if (ok() && !memory) runner.status = pq_no_memory(runner.error);
  return memory ? memset(memory + reinterpret_cast<uintptr_t>(memory) % ALIGNMENT, 0, size)
                : nullptr;
}

void pq_workspace::start() {
  if (!is_timed) runner.mark(PQ_MARK_LAID_OUT);
  is_timed = true;
}

void pq_workspace::wait() {
  if (is_timed) runner.mark(PQ_MARK_FILLED);
  runner.wait();
  if (is_timed) runner.add_time(PQ_MARK_FILLED, &call.job->work.evaluate_ns);
  is_timed = false;
}

const void *pq_workspace::download_bytes(const void *from, size_t size) {
  constexpr size_t LEAST = 4 << 10;
  if (ok() && size > staging.size) {
    pq_buffer_give(&call.job->host, &staging);
    runner.status = pq_buffer_take(&call.job->host, &runner.gpu->pinned_memory, PQ_MAX(size, LEAST),
                                   &staging, runner.error);
  }
  runner.fetch(staging.data, from, size);
  wait();
  return ok() ? staging.data : nullptr;
}

bool pq_workspace::take_block(pq_chunk *chunk, uint64_t size, bool is_on_host) {
  if (ok() && !chunk) runner.status = pq_no_memory(runner.error);
  if (!chunk) return false;
  chunk->next = made;
  made = chunk;
  if (!ok()) return false;
  pq_job *job = call.job;
  runner.status = pq_job_take(job, is_on_host ? &job->host : &job->gpu,
                              is_on_host ? &runner.gpu->pinned_memory : &runner.gpu->device_memory,
                              size, 0, &chunk->buffer, runner.error);
  if (!ok()) return false;
  if (!is_on_host) pq_buffer_transfer(&job->gpu, call.keeper, &chunk->buffer);
  chunk->account = is_on_host ? &job->host : call.keeper;
  chunk->is_on_gpu = !is_on_host;
  return true;
}

pq_chunk *pq_workspace::place(pq_chunk *chunk) {
  if (!take_block(chunk, chunk ? pq_chunk_measure(chunk) : 0, false)) return nullptr;
  pq_chunk_place(chunk, chunk->buffer.data);
  return chunk;
}

pq_chunk *pq_workspace::place_copy(const pq_chunk *chunk, bool is_on_host) {
  pq_chunk *copy = pq_chunk_borrow(chunk);
  if (!take_block(copy, chunk->size, is_on_host)) return nullptr;
  pq_chunk_move(copy, copy->buffer.data);
  copy->is_spilled = false;
  return copy;
}
