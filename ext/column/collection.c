#include "column/collection.h"

#include "base/memory.h"

enum { SMALLEST_BLOCK = 8 << 10, LARGEST_BLOCK = 256 << 20 };

pq_collection *pq_collection_create(pq_context *context) {
  pq_collection *self = pq_calloc(1, sizeof *self);
  if (!self) return NULL;
  self->context = context;
  pthread_mutex_init(&self->lock, NULL);
  return self;
}

void pq_collection_free(pq_collection *self) {
  if (!self) return;
  pq_chunks_free(self->chunks);
  for (size_t i = 0; i < self->block_count; i++) pq_context_give(self->context, &self->blocks[i]);
  __atomic_fetch_sub(&self->context->collected, self->in_memory, __ATOMIC_RELAXED);
  pq_collection_disown(self);
  pq_spill_close(&self->spill);
  pthread_mutex_destroy(&self->lock);
  pq_free(self->blocks);
  pq_free(self);
}

/* A little is always allowed. Beyond that, an eighth of the budget is left for the scan's next
 * batch, which does not wait for memory. */
static bool has_room(pq_context *context, uint64_t size) {
  uint64_t limit = context->host.limit;
  uint64_t total = __atomic_load_n(&context->collected, __ATOMIC_RELAXED) + size;
  return total <= limit / 8 ||
         (total <= limit / 2 && pq_budget_unreserved(&context->host) >= size + limit / 8);
}

/* These two are called with the lock held. */
static pq_status take_spilled(pq_collection *self, size_t size, void **out, pq_error *error) {
  __atomic_fetch_add(&self->context->spilled, size, __ATOMIC_RELAXED);
  return pq_spill_take(&self->spill, size, out, error);
}

static pq_status take(pq_collection *self, size_t size, void **out, pq_error *error) {
  if (self->block_count == 0 ||
      size > self->blocks[self->block_count - 1].size - self->block_used) {
    size_t wanted = PQ_MAX(size, PQ_MIN(self->in_memory / 4 + SMALLEST_BLOCK, LARGEST_BLOCK));
    if (!has_room(self->context, wanted)) return take_spilled(self, size, out, error);
    if (!pq_grow(&self->blocks, &self->block_capacity, self->block_count + 1, sizeof(pq_buffer)))
      return pq_no_memory(error);
    pq_buffer *block = &self->blocks[self->block_count];
    pq_status status = pq_context_take(self->context, wanted, block, error);
    if (status != PQ_OK) return status;
    self->block_count++;
    self->block_used = 0;
    self->in_memory += block->size;
    __atomic_fetch_add(&self->context->collected, block->size, __ATOMIC_RELAXED);
  }
  *out = self->blocks[self->block_count - 1].data + self->block_used;
  self->block_used += size;
  return PQ_OK;
}

pq_status pq_collection_place(pq_collection *self, pq_chunk *chunk, pq_error *error) {
  void *data = NULL;
  pthread_mutex_lock(&self->lock);
  uint64_t spilled = self->spill.size;
  pq_status status = take(self, pq_chunk_measure(chunk), &data, error);
  chunk->is_spilled = self->spill.size > spilled;
  pthread_mutex_unlock(&self->lock);
  if (status != PQ_OK) return status;
  pq_chunk_place(chunk, data);
  if (chunk->is_spilled) pq_spill_prepare(chunk->data, chunk->size);
  return PQ_OK;
}

void pq_collection_add(pq_collection *self, pq_chunk *chunk) {
  if (chunk->is_spilled) pq_spill_rest(chunk->data, chunk->size);
  pthread_mutex_lock(&self->lock);
  chunk->next = self->chunks;
  self->chunks = chunk;
  self->chunk_count++;
  self->row_count += chunk->row_count;
  self->size += chunk->size;
  pthread_mutex_unlock(&self->lock);
}

pq_status pq_collection_take(pq_collection *self, size_t size, void **out, pq_error *error) {
  pthread_mutex_lock(&self->lock);
  pq_status status = take(self, pq_round_up(size, 16), out, error);
  pthread_mutex_unlock(&self->lock);
  return status;
}

pq_status pq_collection_adopt(pq_collection *self, pq_chunk *chunk, pq_error *error) {
  if (!chunk->account) return PQ_OK;
  if (has_room(self->context, chunk->buffer.size)) {
    __atomic_fetch_add(&self->adopted, chunk->buffer.size, __ATOMIC_RELAXED);
    __atomic_fetch_add(&self->context->collected, chunk->buffer.size, __ATOMIC_RELAXED);
    return PQ_OK;
  }
  void *data = NULL;
  pthread_mutex_lock(&self->lock);
  pq_status status = take_spilled(self, chunk->size, &data, error);
  pthread_mutex_unlock(&self->lock);
  if (status != PQ_OK) return status;
  pq_spill_prepare(data, chunk->size);
  pq_chunk_move(chunk, memcpy(data, chunk->data, chunk->size));
  pq_spill_rest(data, chunk->size);
  pq_buffer_give(chunk->account, &chunk->buffer);
  pq_account_settle(chunk->account);
  chunk->account = NULL;
  chunk->is_spilled = true;
  return PQ_OK;
}

void pq_collection_disown(pq_collection *self) {
  __atomic_fetch_sub(&self->context->collected, self->adopted, __ATOMIC_RELAXED);
  self->adopted = 0;
}

pq_collection_view pq_collection_look(pq_collection *self) {
  pthread_mutex_lock(&self->lock);
  pq_collection_view view = {self, self->chunks, self->row_count, self->size};
  pthread_mutex_unlock(&self->lock);
  return view;
}

uint64_t pq_partition_rows(const pq_collection_view *view, uint32_t first, uint32_t end) {
  uint64_t rows = 0;
  for (const pq_chunk *chunk = view->chunks; chunk; chunk = chunk->next)
    rows += chunk->starts[end] - chunk->starts[first];
  return rows;
}

void pq_collection_note_reading(pq_collection *self, uint64_t row_count) {
  enum { LEAST_READING = 4 << 20 }; /* or letting go would cost more than the reading */
  pthread_mutex_lock(&self->lock);
  if (self->spill.size > 0) self->read_size += row_count * (self->size / self->row_count);
  if (self->read_size > PQ_MAX(self->context->host.limit / 16, LEAST_READING)) {
    self->read_size = 0;
    pq_spill_rest_all(&self->spill);
  }
  pthread_mutex_unlock(&self->lock);
}
