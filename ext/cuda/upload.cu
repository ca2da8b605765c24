#include "base/memory.h"
#include "cuda/upload.cuh"

namespace {

struct slot {
  slot *next;
  pq_buffer buffer;
  cudaEvent_t copied;
};

}  // namespace

struct pq_ring {
  pq_gpu *gpu;
  pq_account account;
  size_t slot_size;
  pthread_mutex_t lock; /* for the rest */
  pthread_cond_t has_slot;
  slot *first, **last; /* those that no thread holds, oldest copy first */
  unsigned count, most;
};

namespace {

/* A slot gets its buffer and its event when it is first used. */
pq_status ready_slot(pq_ring *ring, slot *taken, pq_error *error) {
  cudaError_t result = taken->copied
                           ? cudaEventSynchronize(taken->copied)
                           : cudaEventCreateWithFlags(&taken->copied, cudaEventDisableTiming);
  if (result != cudaSuccess || taken->buffer.data) return pq_gpu_check(ring->gpu, result, error);
  return pq_buffer_take(&ring->account, &ring->gpu->pinned_memory, ring->slot_size, &taken->buffer,
                        error);
}

/* NULL if memory is short. */
slot *take_slot(pq_ring *ring) {
  pthread_mutex_lock(&ring->lock);
  while (!ring->first && ring->count == ring->most) pthread_cond_wait(&ring->has_slot, &ring->lock);
  slot *taken = nullptr;
  if (ring->count < ring->most) {
    taken = static_cast<slot *>(pq_calloc(1, sizeof(slot)));
    ring->count += taken != nullptr;
  } else {
    taken = ring->first;
    ring->first = taken->next;
    if (!ring->first) ring->last = &ring->first;
  }
  pthread_mutex_unlock(&ring->lock);
  return taken;
}

void give_slot(pq_ring *ring, slot *given) {
  pthread_mutex_lock(&ring->lock);
  given->next = nullptr;
  *ring->last = given;
  ring->last = &given->next;
  pthread_cond_signal(&ring->has_slot);
  pthread_mutex_unlock(&ring->lock);
}

struct uploader {
  pq_ring *ring;
  pq_job *job;
  bool inflates_zstd;
  cudaStream_t stream;
  uint32_t *starts; /* each task's first piece, and then the number of pieces */

  /* Copy `size` bytes to `device`, a slot at a time. fill(start, size, out) supplies them. */
  template <class Fill>
  pq_status send(const uint8_t *device, size_t size, pq_error *error, Fill fill) const {
    pq_status status = PQ_OK;
    size_t start = 0;
    do {
      size_t part = PQ_MIN(size - start, ring->slot_size);
      slot *taken = take_slot(ring);
      if (!taken) return pq_no_memory(error);
      status = ready_slot(ring, taken, error);
      if (status == PQ_OK) status = fill(start, part, taken->buffer.data);
      if (status == PQ_OK) {
        cudaError_t result =
            cudaMemcpyAsync(const_cast<uint8_t *>(device) + start, taken->buffer.data, part,
                            cudaMemcpyHostToDevice, stream);
        if (result == cudaSuccess) result = cudaEventRecord(taken->copied, stream);
        status = pq_gpu_check(ring->gpu, result, error);
        PQ_ADD(job->work.copies, 1);
      }
      give_slot(ring, taken);
      start += part;
      if (status == PQ_OK && pq_crew_stopped(&job->crew)) {
        status = pq_fail(error, PQ_STOPPED, "interrupted");
      }
    } while (status == PQ_OK && start < size);
    return status;
  }

  pq_status send_from(const uint8_t *device, const uint8_t *host, size_t size,
                      pq_error *error) const {
    if (size == 0) return PQ_OK;
    return send(device, size, error, [host](size_t start, size_t part, uint8_t *out) {
      memcpy(out, host + start, part);
      return PQ_OK;
    });
  }

  pq_status check_pages(const pq_piece *piece, const uint8_t *bytes, pq_error *error) const {
    pq_status status = PQ_OK;
    for (uint32_t i = 0; status == PQ_OK && i < piece->page_count; i++) {
      pq_page *page = &job->plan.pages[piece->first_page + i];
      const uint8_t *input = bytes + (page->stored.offset - piece->offset);
      status = pq_page_unpack(&job->origins[page->leaf], &page->stored, input, nullptr, error);
    }
    return status;
  }

  pq_status inflate_page(pq_page *page, const uint8_t *input, pq_error *error) const {
    const pq_stored_page *stored = &page->stored;
    pq_buffer body = {};
    pq_status status =
        pq_buffer_take(&job->host, &pq_plain_memory, stored->body_size, &body, error);
    if (status == PQ_OK) {
      status = pq_page_unpack(&job->origins[page->leaf], stored, input, body.data, error);
    }
    if (status == PQ_OK)
      status = send_from(page->input, input, pq_stored_levels_size(stored), error);
    if (status == PQ_OK) status = send_from(page->body, body.data, stored->body_size, error);
    pq_buffer_give(&job->host, &body);
    page->is_inflated = true;
    PQ_ADD(job->work.host_decompressed_pages, 1);
    return status;
  }

  /* For a piece that the host must see whole, and that a slot cannot serve. */
  pq_status send_through_host(const pq_piece *piece, bool inflates, pq_error *error) const {
    pq_page *pages = job->plan.pages + piece->first_page;
    pq_buffer bytes = {};
    pq_status status = pq_buffer_take(&job->host, &pq_plain_memory, piece->size, &bytes, error);
    if (status == PQ_OK) status = pq_job_read(job, piece, 0, piece->size, bytes.data, error);
    if (inflates) {
      for (uint32_t i = 0; status == PQ_OK && i < piece->page_count; i++) {
        status =
            inflate_page(&pages[i], bytes.data + (pages[i].stored.offset - piece->offset), error);
      }
    } else {
      if (status == PQ_OK) status = check_pages(piece, bytes.data, error);
      if (status == PQ_OK) status = send_from(pages->input, bytes.data, piece->size, error);
    }
    pq_buffer_give(&job->host, &bytes);
    return status;
  }

  bool needs_inflating(const pq_piece *piece) const {
    for (uint32_t i = 0; i < piece->page_count; i++) {
      const pq_stored_page &page = job->plan.pages[piece->first_page + i].stored;
      if (!pq_gpu_takes_as_stored(&page) || (page.codec == PQ_ZSTD && inflates_zstd)) return true;
    }
    return false;
  }

  const uint8_t *place_of(const pq_piece *piece) const {
    return job->plan.pages[piece->first_page].input;
  }

  /* On the device, from the start of one piece to the end of a later one. */
  size_t extent(const pq_piece *first, const pq_piece *last) const {
    return place_of(last) - place_of(first) + last->size;
  }

  /* A copy costs the driver the same whatever its size, and its threads take turns. So small pieces
   * share a slot, as long as that leaves every thread a task. Gives the number of tasks. */
  uint32_t share_out() const {
    const pq_piece *pieces = job->pieces;
    size_t share = extent(pieces, pieces + job->piece_count - 1) / job->crew.threads;
    size_t most = PQ_MIN(share, ring->slot_size);
    uint32_t count = 0;
    bool may_join = false;
    for (uint32_t i = 0; i < job->piece_count; i++) {
      bool is_as_stored = !needs_inflating(&pieces[i]);
      if (!may_join || !is_as_stored || extent(&pieces[starts[count - 1]], &pieces[i]) > most)
        starts[count++] = i;
      may_join = is_as_stored;
    }
    starts[count] = job->piece_count;
    return count;
  }

  pq_status read_pieces(const pq_piece *first, const pq_piece *last, uint8_t *out,
                        pq_error *error) const {
    pq_status status = PQ_OK;
    for (const pq_piece *piece = first; status == PQ_OK && piece <= last; piece++) {
      uint8_t *bytes = out + (place_of(piece) - place_of(first));
      status = pq_job_read(job, piece, 0, piece->size, bytes, error);
      if (status == PQ_OK) status = check_pages(piece, bytes, error);
    }
    return status;
  }

  pq_status send_pieces(const pq_piece *first, const pq_piece *last, pq_error *error) const {
    size_t size = extent(first, last);
    if (needs_inflating(first)) return send_through_host(first, true, error);
    if (size <= ring->slot_size) {
      return send(place_of(first), size, error, [&](size_t, size_t, uint8_t *out) {
        return read_pieces(first, last, out, error);
      });
    }
    if (job->plan.pages[first->first_page].stored.has_crc)
      return send_through_host(first, false, error);
    return send(place_of(first), size, error, [&](size_t start, size_t part, uint8_t *out) {
      return pq_job_read(job, first, start, part, out, error);
    });
  }
};

pq_status run_task(void *context, size_t index, pq_error *error) {
  const uploader *self = static_cast<const uploader *>(context);
  const pq_piece *pieces = self->job->pieces;
  pq_device_scope scope(self->ring->gpu->index);
  if (scope.result != cudaSuccess) return pq_gpu_check(self->ring->gpu, scope.result, error);
  return self->send_pieces(pieces + self->starts[index], pieces + self->starts[index + 1] - 1,
                           error);
}

}  // namespace

pq_ring *pq_ring_create(pq_gpu *gpu, const pq_gpu_request *request) {
  pq_ring *ring = static_cast<pq_ring *>(pq_calloc(1, sizeof(pq_ring)));
  if (!ring) return nullptr;
  ring->gpu = gpu;
  ring->account.budget = request->host;
  ring->slot_size = 2 * (size_t)request->piece_size;
  ring->last = &ring->first;
  size_t affordable = request->host->limit / 8 / ring->slot_size;
  /* A copy is slower from a slot that is still in the cache of the core that filled it. With two
   * slots each, the threads have gone on to the next by then. */
  ring->most = (unsigned)PQ_MAX(2, PQ_MIN(2 * request->threads + 4, affordable));
  pthread_mutex_init(&ring->lock, nullptr);
  pthread_cond_init(&ring->has_slot, nullptr);
  return ring;
}

void pq_ring_free(pq_ring *ring) {
  if (!ring) return;
  pq_device_scope scope(ring->gpu->index);
  while (slot *freed = ring->first) {
    ring->first = freed->next;
    if (freed->copied) cudaEventDestroy(freed->copied);
    pq_buffer_give(&ring->account, &freed->buffer);
    pq_free(freed);
  }
  pq_account_settle(&ring->account);
  pthread_cond_destroy(&ring->has_slot);
  pthread_mutex_destroy(&ring->lock);
  pq_free(ring);
}

pq_status pq_upload(pq_ring *ring, pq_job *job, bool inflates_zstd, cudaStream_t stream,
                    pq_error *error) {
  uploader self = {ring, job, inflates_zstd, stream,
                   static_cast<uint32_t *>(pq_calloc(job->piece_count + 1, sizeof(uint32_t)))};
  if (!self.starts) return pq_no_memory(error);
  PQ_ADD(ring->gpu->upload_count, 1);
  pq_status status = pq_parallel_for(&job->crew, self.share_out(), run_task, &self, error);
  PQ_ADD(ring->gpu->upload_count, -1);
  pq_free(self.starts);
  return status;
}
