#include "cpu/exec/sink.h"

#include "base/memory.h"
#include "column/collection.h"

enum { ABSORBED_ROWS = 1 << 16, PASSED_SIZE = 4 << 20 }; /* by one task */

void pq_cpu_sink_init(pq_cpu_sink *self, const pq_sink_methods *methods, pq_context *context,
                      uint32_t most_rows) {
  *self = (pq_cpu_sink){.methods = methods, .context = context, .most_rows = most_rows};
  pthread_mutex_init(&self->lock, NULL);
}

static void close_share(const pq_cpu_sink *self, pq_share *share) {
  self->methods->close(share);
  pq_free(share);
}

static pq_share *take_idle(pq_cpu_sink *self) {
  pthread_mutex_lock(&self->lock);
  pq_share *share = self->idle;
  if (share) self->idle = share->next;
  pthread_mutex_unlock(&self->lock);
  return share;
}

void pq_cpu_sink_close(pq_cpu_sink *self) {
  while (self->idle) close_share(self, take_idle(self));
  pthread_mutex_destroy(&self->lock);
}

pq_status pq_cpu_sink_enter(pq_cpu_sink *self, pq_share **out, pq_error *error) {
  *out = NULL;
  pq_share *share = take_idle(self);
  if (!share) {
    share = pq_calloc(1, self->methods->share_size);
    if (!share) return pq_no_memory(error);
    pq_status status = self->methods->open(self, share, error);
    if (status != PQ_OK) {
      close_share(self, share);
      return status;
    }
  }
  share->is_fresh = true;
  *out = share;
  return PQ_OK;
}

void pq_cpu_sink_leave(pq_cpu_sink *self, pq_share *share) {
  if (!share) return;
  pthread_mutex_lock(&self->lock);
  share->next = self->idle;
  self->idle = share;
  pthread_mutex_unlock(&self->lock);
}

void pq_cpu_sink_abandon(pq_cpu_sink *self, pq_share *share) {
  if (share) close_share(self, share);
}

typedef struct absorption {
  pq_cpu_sink *sink;
  const pq_chunk *chunk;
  uint64_t part_count;
} absorption;

static pq_status absorb_part(void *context, size_t index, pq_error *error) {
  const absorption *all = context;
  pq_cpu_sink *self = all->sink;
  uint32_t first = (uint32_t)index * ABSORBED_ROWS;
  uint32_t end = PQ_MIN(first + ABSORBED_ROWS, all->chunk->row_count);
  pq_share *share = NULL;
  pq_status status = pq_cpu_sink_enter(self, &share, error);
  for (; status == PQ_OK && first < end; first += self->most_rows) {
    uint32_t count = PQ_MIN(self->most_rows, end - first);
    status = self->methods->absorb(self, share, all->chunk, first, count, error);
  }
  (status == PQ_OK ? pq_cpu_sink_leave : pq_cpu_sink_abandon)(self, share);
  return status;
}

pq_status pq_cpu_sink_absorb(pq_cpu_sink *self, const pq_chunk *chunk, pq_error *error) {
  absorption all = {self, chunk, (chunk->row_count + ABSORBED_ROWS - 1) / ABSORBED_ROWS};
  return pq_parallel_for(&self->context->crew, all.part_count, absorb_part, &all, error);
}

static pq_status pass_part(void *context, size_t index, pq_error *error) {
  const absorption *all = context;
  pq_chunk *part = pq_chunk_borrow_part(all->chunk, index, all->part_count);
  if (!part) return pq_no_memory(error);
  pq_status status = all->sink->methods->pass(all->sink, part, error);
  pq_chunks_free(part);
  return status;
}

pq_status pq_cpu_sink_pass(pq_cpu_sink *self, const pq_chunk *chunk, pq_error *error) {
  enum { HASH_SIZE = 8 }; /* which a group may gain */
  uint64_t size = PQ_MIN(pq_collection_chunk_size(self->context), PASSED_SIZE);
  uint64_t most_rows = size / (pq_chunk_row_size(chunk) + HASH_SIZE) + 1;
  absorption all = {self, chunk, (chunk->row_count + most_rows - 1) / most_rows};
  return pq_parallel_for(&self->context->crew, all.part_count, pass_part, &all, error);
}

static pq_status finish_share(void *context, size_t index, pq_error *error) {
  (void)index;
  pq_cpu_sink *self = context;
  pq_share *share = take_idle(self);
  pq_status status = self->methods->flush(self, share, error);
  close_share(self, share);
  return status;
}

pq_status pq_cpu_sink_finish(pq_cpu_sink *self, pq_error *error) {
  size_t count = 0;
  for (const pq_share *share = self->idle; share; share = share->next) count++;
  return pq_parallel_for(&self->context->crew, count, finish_share, self, error);
}
