#include "exec/materialized.h"

#include "exec/transfer.h"

pq_status pq_materialized_open(pq_materialized *self, pq_query_device *device, pq_error *error) {
  *self = (pq_materialized){
      .device = device, .memory = pq_collection_create(device->context), .end = &self->chunks};
  pthread_mutex_init(&self->lock, NULL);
  return self->memory ? PQ_OK : pq_no_memory(error);
}

void pq_materialized_close(pq_materialized *self) {
  if (!self->device) return;
  pq_chunks_free(self->chunks);
  pq_collection_free(self->memory);
  pq_context_settle(self->device->context);
  pthread_mutex_destroy(&self->lock);
  *self = (pq_materialized){0};
}

static void append(pq_materialized *self, pq_chunk *chunk) {
  pthread_mutex_lock(&self->lock);
  *self->end = chunk;
  self->end = &chunk->next;
  self->row_count += chunk->row_count;
  self->size += chunk->row_count * pq_chunk_row_size(chunk);
  self->has_gpu_rows |= chunk->is_on_gpu;
  pthread_mutex_unlock(&self->lock);
}

static pq_status add(pq_materialized *self, pq_chunk *chunks, bool may_stay, pq_error *error) {
  pq_status status = PQ_OK;
  while (status == PQ_OK && chunks) {
    if (!may_stay && chunks->is_on_gpu) {
      status = pq_fetch_first_chunk(self->device, &chunks, error);
      if (status == PQ_OK) status = pq_context_check(self->device->context, error);
    }
    if (status == PQ_OK && !chunks->is_on_gpu)
      status = pq_collection_adopt(self->memory, chunks, error);
    if (status != PQ_OK) break;
    pq_chunk *first = chunks;
    chunks = first->next;
    first->next = NULL;
    append(self, first);
  }
  pq_chunks_free(chunks);
  return status;
}

pq_status pq_materialized_add(pq_materialized *self, pq_chunk *chunks, pq_error *error) {
  const pq_context *context = self->device->context;
  bool is_on_gpu = false;
  for (const pq_chunk *chunk = chunks; chunk; chunk = chunk->next) is_on_gpu |= chunk->is_on_gpu;
  return add(self, chunks, is_on_gpu && pq_account_used(&context->on_gpu) <= context->gpu.limit / 4,
             error);
}

pq_status pq_materialized_evict(pq_materialized *self, pq_error *error) {
  return self->has_gpu_rows ? add(self, pq_materialized_take(self), false, error) : PQ_OK;
}

pq_chunk *pq_materialized_take(pq_materialized *self) {
  pq_chunk *chunks = self->chunks;
  pq_collection_disown(self->memory);
  self->chunks = NULL;
  self->end = &self->chunks;
  self->row_count = self->size = 0;
  self->has_gpu_rows = false;
  return chunks;
}
