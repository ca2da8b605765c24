#include "exec/transfer.h"

#include "cpu/exec/concatenate.h"

static pq_status send_together(pq_query_device *device, const pq_chunk *chunks, pq_chunk **out,
                               pq_error *error) {
  pq_collection *memory = pq_collection_create(device->context);
  if (!memory) return pq_no_memory(error);
  pq_chunk *whole = NULL;
  pq_status status = pq_cpu_concatenate(chunks, memory, &whole, error);
  if (status == PQ_OK) status = pq_device_send(device, whole, out, error);
  pq_chunks_free(whole);
  pq_collection_free(memory);
  return status;
}

pq_status pq_send_chunks(pq_query_device *device, pq_chunk **list, pq_error *error) {
  for (; *list; list = &(*list)->next) {
    if ((*list)->is_on_gpu) continue;
    pq_chunk *last = *list, *sent = NULL;
    while (last->next && !last->next->is_on_gpu) last = last->next;
    pq_chunk *rest = last->next;
    last->next = NULL;
    pq_status status = send_together(device, *list, &sent, error);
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
