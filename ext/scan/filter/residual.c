/* The residual filter. Conditions that no back end could judge are tested on SQL values, and the
 * rows that pass are compacted in place. */
#include "base/memory.h"
#include "scan/filter/selection.h"

enum { ROWS_EACH = 8192 };

/* `slots` rise, so nothing is overwritten before it has been read. */
static void close_up_strings(uint32_t *offsets, uint8_t *bytes, const uint32_t *slots,
                             uint32_t count) {
  uint32_t size = 0;
  for (uint32_t i = 0; i < count; i++) {
    uint32_t start = offsets[slots[i]];
    uint32_t length = offsets[slots[i] + 1] - start;
    memmove(bytes + size, bytes + start, length);
    offsets[i] = size;
    size += length;
  }
  offsets[count] = size;
}

/* The batch owns the arrays, which are const only to their readers. */
static void close_up(pq_vector *vector, const uint32_t *slots, uint32_t count) {
  pq_array *array = &vector->array;
  if (vector->is_constant) return;
  array->count = count;
  size_t width = array->offsets ? 4 : vector->rule.width;
  for (size_t i = 0; array->values && i < count; i++) {
    memmove((uint8_t *)array->values + i * width, array->values + slots[i] * width, width);
  }
  uint8_t *validity = (uint8_t *)array->validity;
  for (uint32_t i = 0; validity && i < count; i++) {
    unsigned bit = pq_bit_is_set(validity, slots[i]);
    validity[i / 8] = (uint8_t)((validity[i / 8] & ~(1U << i % 8)) | bit << i % 8);
  }
  if (array->values || !array->offsets) return;
  array->entry_count = count;
  close_up_strings((uint32_t *)array->offsets, (uint8_t *)array->bytes, slots, count);
  if (!array->decoded_offsets) return;
  close_up_strings((uint32_t *)array->decoded_offsets, (uint8_t *)array->decoded_bytes, slots,
                   count);
}

typedef struct judge {
  const pq_batch *batch;
  const pq_segment *segment;
  pq_vector *vectors;
  uint32_t *slots; /* at first, whether each row passes; then, the numbers of those that do */
} judge;

static bool is_constant(const judge *self, const pq_condition *condition,
                        const pq_vector **vector) {
  const pq_projection *projection = self->batch->projection;
  uint32_t place = pq_projection_find(projection, condition->column);
  *vector = place < projection->column_count ? &self->vectors[place] : NULL;
  return *vector ? (*vector)->is_constant : condition->column == PQ_COLUMN_FILE;
}

static pq_status try_row(const judge *self, const pq_condition *condition, const pq_vector *vector,
                         uint32_t slot, bool *holds, pq_error *error) {
  const pq_segment *segment = self->segment;
  const char *path = segment->group->input->file->path;
  bool has_moved = segment->positions && !self->batch->is_in_place;
  int64_t rowid = pq_segment_first_rowid(segment) + (has_moved ? segment->positions[slot] : slot);
  pq_value cell;
  cell.type = condition->column == PQ_COLUMN_FILE ? PQ_VALUE_TEXT : PQ_VALUE_INTEGER;
  cell.integer = rowid;
  cell.bytes = (const uint8_t *)path;
  cell.size = condition->column == PQ_COLUMN_FILE ? strlen(path) : 0;
  pq_status status =
      vector ? pq_value_read(&vector->rule, &vector->array, slot, &cell, error) : PQ_OK;
  if (status == PQ_OK) {
    *holds = pq_condition_holds(condition, &cell);
  } else {
    pq_error_prefix(error, "%s: column \"%s\", rowid %lld: ", path,
                    self->batch->projection->table->columns[condition->column].name,
                    (long long)rowid);
  }
  return status;
}

static pq_status try_rows(void *context, size_t index, pq_error *error) {
  const judge *self = context;
  const pq_filter *filter = self->batch->projection->filter;
  uint32_t first = (uint32_t)index * ROWS_EACH;
  uint32_t end = PQ_MIN(first + ROWS_EACH, self->segment->kept);
  pq_status status = PQ_OK;
  bool is_sparse = self->batch->is_in_place && self->segment->positions;
  for (uint32_t slot = first; slot < end; slot++) self->slots[slot] = true;
  for (uint32_t i = 0; i < filter->condition_count; i++) {
    const pq_condition *condition = &filter->conditions[i];
    const pq_vector *vector = NULL;
    if (is_constant(self, condition, &vector) || condition->needle_size > 0 ||
        condition->only_prunes)
      continue;
    for (uint32_t slot = first; status == PQ_OK && slot < end; slot++) {
      bool holds = self->slots[slot];
      uint32_t stored = is_sparse ? self->segment->positions[slot] : slot;
      if (holds) status = try_row(self, condition, vector, stored, &holds, error);
      self->slots[slot] = holds;
    }
  }
  return status;
}

static pq_status try_constants(const judge *self, pq_segment *segment, pq_error *error) {
  const pq_filter *filter = self->batch->projection->filter;
  pq_status status = PQ_OK;
  for (uint32_t i = 0; status == PQ_OK && segment->kept > 0 && i < filter->condition_count; i++) {
    const pq_vector *vector = NULL;
    bool holds = true;
    if (is_constant(self, &filter->conditions[i], &vector)) {
      status = try_row(self, &filter->conditions[i], vector, 0, &holds, error);
    }
    if (!holds) segment->kept = 0;
  }
  return status;
}

/* As a rule, a sink that takes the rows in place tests them itself. */
static bool is_judged_here(const pq_batch *batch, const pq_segment *segment) {
  return segment->needs_host && (!batch->is_in_place || batch->scan_state->sink->cannot_judge);
}

static pq_status finish_segment(judge *self, pq_segment *segment, const uint8_t *jobs,
                                pq_error *error) {
  const pq_batch *batch = self->batch;
  uint32_t columns = batch->projection->column_count;
  pq_status status = try_constants(self, segment, error);
  if (status != PQ_OK || segment->kept == 0) return status;
  uint32_t moved = batch->is_in_place ? 0 : columns;
  for (uint32_t i = 0; segment->positions && i < moved; i++) {
    if (jobs[i] == PQ_JOB_WHOLE) close_up(&self->vectors[i], segment->positions, segment->kept);
  }
  if (!is_judged_here(batch, segment)) return PQ_OK;

  status = pq_parallel_for(&batch->jobs[0].crew, (segment->kept - 1) / ROWS_EACH + 1, try_rows,
                           self, error);
  if (status != PQ_OK) return status;
  uint32_t count = 0;
  for (uint32_t slot = 0; slot < segment->kept; slot++) {
    if (self->slots[slot]) self->slots[count++] = slot;
  }
  if (count == segment->kept) return PQ_OK;
  for (uint32_t i = 0; i < moved; i++) close_up(&self->vectors[i], self->slots, count);
  for (uint32_t i = 0; segment->positions && i < count; i++)
    self->slots[i] = segment->positions[self->slots[i]];
  segment->positions = self->slots;
  segment->kept = count;
  return PQ_OK;
}

pq_status pq_batch_filter_residual(pq_batch *batch, pq_error *error) {
  size_t rows = 0;
  for (uint32_t i = 0; i < batch->segment_count; i++) {
    rows += is_judged_here(batch, &batch->segments[i]) ? batch->segments[i].kept : 0;
  }
  if (rows > 0 && batch->jobs[PQ_JOB_WHOLE].stays_on_gpu) {
    __atomic_store_n(&batch->scan_state->sink->stays_on_gpu, false, __ATOMIC_RELAXED);
    return PQ_FOR_HOST;
  }
  pq_status status = PQ_OK;
  if (rows > 0)
    status = pq_buffer_take(&batch->jobs[0].host, &pq_plain_memory, rows * 4,
                            &batch->residual_positions, error);
  rows = 0;
  for (uint32_t i = 0; status == PQ_OK && i < batch->segment_count; i++) {
    pq_segment *segment = &batch->segments[i];
    judge self = {batch, segment, batch->vectors + (size_t)i * batch->projection->column_count,
                  NULL};
    if (batch->residual_positions.data && is_judged_here(batch, segment) && segment->kept > 0) {
      self.slots = (uint32_t *)(void *)batch->residual_positions.data + rows;
      rows += segment->kept;
    }
    status = finish_segment(&self, segment, pq_batch_jobs_of(batch, i), error);
  }
  return status;
}
