#include "column/collection.h"

#include "base/memory.h"

enum { SMALLEST_BLOCK = 8 << 10, LARGEST_BLOCK = 256 << 20 };

pq_collection *pq_collection_create(pq_context *context) {
  pq_collection *self = pq_calloc(1, sizeof *self);
  if (!self) return NULL;
  self->context = context;
  self->allocator = &pq_plain_memory;
  pthread_mutex_init(&self->lock, NULL);
  return self;
}

static pq_status close_file(void *files, size_t index, pq_error *error) {
  (void)error;
  pq_spill_close_file((pq_spill_file *)files + index);
  return PQ_OK;
}

static void close_spill(pq_collection *self) {
  pq_error ignored;
  pq_crew crew = {.threads = self->context->crew.threads};
  if (self->spill.files[1].mappings)
    (void)pq_parallel_for(&crew, PQ_SPILL_FILES, close_file, self->spill.files, &ignored);
  pq_spill_close(&self->spill);
}

void pq_collection_free(pq_collection *self) {
  if (!self) return;
  pq_chunks_free(self->chunks);
  for (size_t i = 0; i < self->block_count; i++) pq_context_give(self->context, &self->blocks[i]);
  __atomic_fetch_sub(&self->context->collected, self->in_memory, __ATOMIC_RELAXED);
  pq_collection_disown(self);
  close_spill(self);
  pthread_mutex_destroy(&self->lock);
  pq_free(self->blocks);
  pq_free(self);
}

/* An eighth of the budget is left for the scan's next batch, which does not wait for memory. */
static bool can_spare(const pq_context *context, uint64_t size) {
  return pq_budget_unreserved(&context->host) >= size + context->host.limit / 8;
}

/* A little is always allowed. */
static bool has_room(const pq_collection *self, uint64_t size) {
  const pq_context *context = self->context;
  uint64_t limit = context->host.limit;
  uint64_t total = __atomic_load_n(&context->collected, __ATOMIC_RELAXED) + size;
  return total <= limit / 8 ||
         (total <= limit / 2 + (self->is_brief ? limit / 4 : 0) && can_spare(context, size));
}

/* Called with the lock held. It adds none if there is no room. */
static pq_status add_block(pq_collection *self, size_t needed, pq_error *error) {
  size_t wanted = PQ_MAX(needed, PQ_MIN(self->in_memory / 4 + SMALLEST_BLOCK, LARGEST_BLOCK));
  if (!has_room(self, wanted)) return PQ_OK;
  if (!pq_grow(&self->blocks, &self->block_capacity, self->block_count + 1, sizeof(pq_buffer)))
    return pq_no_memory(error);
  pq_buffer *block = &self->blocks[self->block_count];
  pq_status status = pq_buffer_take(&self->context->on_host, self->allocator, wanted, block, error);
  if (status != PQ_OK) return status;
  self->block_count++;
  self->free = block->data;
  self->free_size = block->size;
  self->in_memory += block->size;
  __atomic_fetch_add(&self->context->collected, block->size, __ATOMIC_RELAXED);
  return PQ_OK;
}

/* *out is NULL if there is no room. */
static pq_status take_in_memory(pq_collection *self, size_t size, void **out, pq_error *error) {
  pthread_mutex_lock(&self->lock);
  pq_status status = !self->free || size > self->free_size ? add_block(self, size, error) : PQ_OK;
  *out = size <= self->free_size ? self->free : NULL;
  if (*out) {
    self->free += size;
    self->free_size -= size;
  }
  pthread_mutex_unlock(&self->lock);
  return status;
}

static pq_status take_spilled(pq_collection *self, size_t size, pq_spill_part *out,
                              pq_error *error) {
  __atomic_fetch_add(&self->context->spilled, size, __ATOMIC_RELAXED);
  pthread_mutex_lock(&self->lock);
  pq_status status = pq_spill_take(&self->spill, size, self->context->crew.threads, out, error);
  pthread_mutex_unlock(&self->lock);
  return status;
}

static pq_status take_mapped(pq_collection *self, size_t size, void **out, pq_error *error) {
  pq_spill_part part;
  pq_status status = take_spilled(self, size, &part, error);
  if (status != PQ_OK) return status;
  pq_spill_prepare(&part);
  *out = part.memory;
  return PQ_OK;
}

/* For a chunk that owns its block. */
static pq_status move_to_file(pq_collection *self, pq_chunk *chunk, pq_error *error) {
  pq_spill_part part;
  pq_status status = take_spilled(self, chunk->size, &part, error);
  if (status == PQ_OK) status = pq_spill_write(&part, chunk->data, error);
  if (status != PQ_OK) return status;
  pq_chunk_move(chunk, part.memory);
  pq_buffer_give(chunk->account, &chunk->buffer);
  pq_account_settle(chunk->account);
  chunk->account = NULL;
  chunk->is_spilled = true;
  return PQ_OK;
}

/* A chunk that must spill is made in a buffer and written from there, if one can be spared. */
pq_status pq_collection_place(pq_collection *self, pq_chunk *chunk, pq_error *error) {
  pq_context *context = self->context;
  uint64_t size = pq_chunk_measure(chunk);
  void *data = NULL;
  pq_status status = take_in_memory(self, size, &data, error);
  if (status == PQ_OK && !data && size <= pq_collection_chunk_size(context) &&
      can_spare(context, size)) {
    pq_buffer buffer;
    status = pq_context_take(context, size, &buffer, error);
    if (status == PQ_OK) pq_chunk_own(chunk, &context->on_host, &buffer);
    return status;
  }
  chunk->is_spilled = !data;
  if (status == PQ_OK && !data) status = take_mapped(self, size, &data, error);
  if (status == PQ_OK) pq_chunk_place(chunk, data);
  return status;
}

pq_status pq_collection_add(pq_collection *self, pq_chunk *chunk, pq_error *error) {
  if (chunk->is_spilled) pq_spill_rest(chunk->data, chunk->size);
  pq_status status = chunk->account ? move_to_file(self, chunk, error) : PQ_OK;
  if (status != PQ_OK) {
    pq_chunks_free(chunk);
    return status;
  }
  pthread_mutex_lock(&self->lock);
  chunk->next = self->chunks;
  self->chunks = chunk;
  self->chunk_count++;
  self->row_count += chunk->row_count;
  self->size += chunk->size;
  pthread_mutex_unlock(&self->lock);
  return PQ_OK;
}

pq_status pq_collection_take(pq_collection *self, size_t size, void **out, pq_error *error) {
  size = pq_round_up(size, 16);
  pq_status status = take_in_memory(self, size, out, error);
  return status == PQ_OK && !*out ? take_mapped(self, size, out, error) : status;
}

pq_status pq_collection_adopt(pq_collection *self, pq_chunk *chunk, pq_error *error) {
  if (!chunk->account) return PQ_OK;
  if (!has_room(self, chunk->buffer.size)) return move_to_file(self, chunk, error);
  __atomic_fetch_add(&self->adopted, chunk->buffer.size, __ATOMIC_RELAXED);
  __atomic_fetch_add(&self->context->collected, chunk->buffer.size, __ATOMIC_RELAXED);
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
  pq_spill resting = {0};
  if (self->read_size > PQ_MAX(self->context->host.limit / 16, LEAST_READING)) {
    self->read_size = 0;
    resting = self->spill;
  }
  pthread_mutex_unlock(&self->lock);
  pq_spill_rest_all(&resting);
}
