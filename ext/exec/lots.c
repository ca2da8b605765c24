#include "exec/lots.h"

#include "cpu/exec/slices.h"
#include "exec/transfer.h"

enum {
  ROWS_FOR_A_THREAD = 4 * PQ_SLICE_ROWS,
  GPU_ROWS = 4 << 20, /* fewer are worth waiting for more */
  MOST_GPU_ROWS = 16 << 20,
  BUDGET_SHARE = 32,
  ROW_SCRATCH = 16, /* what a join takes for each probe row */
};

void pq_lots_close(pq_lots *self) {
  pq_chunks_free(self->lot);
  pq_chunks_free(self->waiting);
  pq_producer_close(&self->input);
  *self = (pq_lots){0};
}

pq_status pq_lots_wait(pq_lots *self, pq_error *error) {
  if (self->waiting || self->has_ended || !self->input) return PQ_OK;
  pq_status status = self->input->next(self->input, &self->waiting, error);
  self->has_ended = !self->waiting;
  for (const pq_chunk *chunk = self->waiting; self->row_count && chunk; chunk = chunk->next)
    *self->row_count += chunk->row_count;
  return status;
}

/* Take the first chunk that waits, or its first `most` rows. The part that goes last owns the
 * block.
 */
static pq_chunk *take_rows(pq_lots *self, uint64_t most) {
  pq_chunk *first = self->waiting;
  if (first->row_count <= most) {
    self->waiting = first->next;
    first->next = NULL;
    return first;
  }
  pq_chunk *part = pq_chunk_borrow(first);
  if (!part) return NULL;
  pq_chunk_trim(part, 0, (uint32_t)most);
  pq_chunk_trim(first, (uint32_t)most, first->row_count - (uint32_t)most);
  return part;
}

/* Of a lot that will be in this place. */
typedef struct extent {
  uint64_t wanted_rows, most_rows, most_size;
} extent;

static extent extent_for(const pq_lots *self, bool is_on_gpu) {
  const pq_context *context = self->device->context;
  uint64_t rows = (uint64_t)context->crew.threads * ROWS_FOR_A_THREAD;
  extent lot = {rows, rows, context->host.limit / BUDGET_SHARE};
  if (is_on_gpu) lot = (extent){GPU_ROWS, MOST_GPU_ROWS, context->gpu.limit / BUDGET_SHARE};
  if (!self->wants_all) lot.wanted_rows = PQ_MIN(lot.wanted_rows, self->given_count + 1);
  return lot;
}

pq_status pq_lots_next(pq_lots *self, pq_location place, pq_error *error) {
  pq_context *context = self->device->context;
  pq_chunks_free(self->lot);
  self->lot = NULL;
  pq_context_settle(context);
  pq_status status = pq_lots_wait(self, error);
  if (status != PQ_OK || !self->waiting) return status;
  bool is_on_gpu = place == PQ_ANYWHERE ? self->waiting->is_on_gpu : place == PQ_ON_GPU;
  extent lot = extent_for(self, is_on_gpu);

  uint64_t rows = 0, size = 0;
  for (pq_chunk **end = &self->lot; self->waiting && rows < lot.most_rows; end = &(*end)->next) {
    if (place == PQ_ANYWHERE && self->waiting->is_on_gpu != is_on_gpu) break;
    if (!is_on_gpu) status = pq_fetch_first_chunk(self->device, &self->waiting, error);
    if (status != PQ_OK) return status;
    if (is_on_gpu && !self->waiting->is_on_gpu)
      lot.most_size = PQ_MIN(lot.most_size, context->host.limit / BUDGET_SHARE);
    if (size >= lot.most_size) break;
    uint64_t row_size = pq_chunk_row_size(self->waiting) + ROW_SCRATCH;
    uint64_t most = is_on_gpu ? lot.most_rows - rows : PQ_SLICE_ROWS;
    *end = take_rows(self, PQ_MIN(most, (lot.most_size - size) / row_size + 1));
    if (!*end) return pq_no_memory(error);
    rows += (*end)->row_count;
    size += (*end)->row_count * row_size;
    if (rows < lot.wanted_rows && size < lot.most_size) status = pq_lots_wait(self, error);
    if (status != PQ_OK) return status;
  }
  self->given_count += rows;
  return is_on_gpu ? pq_send_chunks(self->device, &self->lot, error) : PQ_OK;
}
