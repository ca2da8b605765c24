#include "exec/transfer.h"

#include "cpu/exec/concatenate.h"

static pq_status send_together(pq_query_device *device, const pq_chunk *chunks,
                               const pq_allocator *allocator, pq_chunk **out, pq_error *error) {
  pq_collection *memory = pq_collection_create(device->context);
  if (!memory) return pq_no_memory(error);
  memory->is_brief = true;
  memory->allocator = allocator;
  pq_chunk *whole = NULL;
  pq_status status = pq_cpu_concatenate(chunks, memory, &whole, error);
  if (status == PQ_OK) status = pq_device_send(device, whole, out, error);
  pq_chunks_free(whole);
  pq_collection_free(memory);
  return status;
}

static uint64_t size_of(const pq_chunk *chunk) {
  return chunk->row_count * pq_chunk_row_size(chunk);
}

/* Pinned memory is copied several times as fast, but costs much to get. Fetching leaves buffers of
 * a window's size in the pool, so after that the rows go back in such windows. */
pq_status pq_send_chunks(pq_query_device *device, pq_chunk **list, pq_error *error) {
  const pq_allocator *pinned = __atomic_load_n(&device->pinned, __ATOMIC_RELAXED);
  uint64_t window = pinned ? pq_device_window(device) : UINT64_MAX;
  for (; *list; list = &(*list)->next) {
    if ((*list)->is_on_gpu) continue;
    pq_chunk *last = *list, *sent = NULL;
    uint64_t size = size_of(last);
    while (last->next && !last->next->is_on_gpu && size + size_of(last->next) <= window) {
      last = last->next;
      size += size_of(last);
    }
    bool fills_window = pinned && size > window / 2 && size <= window;
    pq_chunk *rest = last->next;
    last->next = NULL;
    pq_status status =
        send_together(device, *list, fills_window ? pinned : &pq_plain_memory, &sent, error);
    pq_chunks_free(*list);
    *list = rest;
    if (status != PQ_OK) return status;
    sent->next = rest;
    *list = sent;
  }
  return PQ_OK;
}

pq_status pq_fetch_first_chunk(pq_query_device *device, pq_chunk **list, pq_error *error) {
  pq_chunk *first = *list, *fetched = NULL;
  if (!first->is_on_gpu) return PQ_OK;
  pq_status status = pq_device_fetch(device, first, 0, pq_device_window(device), &fetched, error);
  if (status != PQ_OK) return status;
  *list = fetched;
  if (fetched->row_count < first->row_count) {
    pq_chunk_trim(first, fetched->row_count, first->row_count - fetched->row_count);
    fetched->next = first;
  } else {
    fetched->next = first->next;
    first->next = NULL;
    pq_chunks_free(first);
  }
  return PQ_OK;
}
