#include "cpu/exec/group_table.h"

#include "base/carver.h"
#include "base/memory.h"

enum { FEWEST_GROUPS = 8, MOST_PLACES = 1 << 16, INDEX_SIZE = 16, USUAL_DIGITS = 4 };

uint32_t pq_group_table_capacity(const pq_grouping *shape, uint32_t wide_sums, size_t size) {
  size_t row_size =
      (shape->key_count + shape->state_count + 1U) * PQ_BUILDER_CELL_SIZE + INDEX_SIZE;
  row_size += wide_sums * sizeof(uint64_t[USUAL_DIGITS]);
  return (uint32_t)PQ_MAX(PQ_MIN(size / row_size, PQ_MOST_TABLE_GROUPS), FEWEST_GROUPS);
}

uint32_t pq_group_table_most_rows(const pq_grouping *shape, uint32_t capacity) {
  return shape->key_count == 0 ? PQ_CHUNK : PQ_MIN(PQ_CHUNK, (capacity + 1) / 2);
}

static size_t place_index(pq_group_table *self, uint8_t *memory) {
  pq_carver block = {memory, 0};
  self->spare =
      pq_carve(&block, (self->shape->key_count + 1ULL) * self->most_rows * sizeof(pq_cell));
  self->buckets = pq_carve(&block, (self->bucket_mask + 1ULL) * sizeof(uint32_t));
  self->places = pq_carve(&block, self->place_count * sizeof(uint32_t));
  return block.used;
}

pq_status pq_group_table_open(pq_group_table *self, pq_context *context, const pq_grouping *shape,
                              uint32_t capacity, size_t text_capacity, pq_error *error) {
  self->shape = shape;
  self->most_rows = pq_group_table_most_rows(shape, capacity);
  if (shape->key_count == 0) capacity = 1;
  while (self->bucket_mask < 2 * capacity - 1) self->bucket_mask = 2 * self->bucket_mask + 1;
  self->place_count = text_capacity > 0 ? PQ_MIN(MOST_PLACES, 4 * capacity) : 0;
  self->digits = pq_calloc(shape->state_count, sizeof *self->digits);
  self->keys = pq_calloc(shape->key_count, sizeof *self->keys);
  pq_status status =
      pq_builder_open(&self->groups, context, shape->key_count + shape->state_count + 1, capacity,
                      text_capacity, error);
  if (status == PQ_OK && (!self->digits || !self->keys)) status = pq_no_memory(error);
  if (status == PQ_OK)
    status = pq_context_take(context, place_index(self, NULL), &self->index, error);
  if (status != PQ_OK) return status;
  place_index(self, self->index.data);
  pq_group_table_clear(self);
  return PQ_OK;
}

static void drop_digits(pq_group_table *self) {
  for (uint32_t i = 0; self->digits && i < self->shape->state_count; i++)
    pq_context_give(self->groups.context, &self->digits[i]);
}

void pq_group_table_close(pq_group_table *self) {
  drop_digits(self);
  pq_context_give(self->groups.context, &self->index);
  pq_builder_close(&self->groups);
  pq_free(self->digits);
  pq_free(self->keys);
  *self = (pq_group_table){0};
}

void pq_group_table_clear(pq_group_table *self) {
  drop_digits(self);
  pq_builder_clear(&self->groups);
  if (!self->is_passing) memset(self->buckets, 0, (self->bucket_mask + 1ULL) * sizeof(uint32_t));
  self->limit = self->groups.capacity;
  self->has_places = false;
  const pq_grouping *shape = self->shape;
  for (uint32_t i = 0; i <= shape->state_count; i++) {
    bool is_extreme = i < shape->state_count && shape->states[i].kind <= PQ_STATE_MAX;
    pq_builder_admit(&self->groups, shape->key_count + i,
                     PQ_TYPE_BIT(is_extreme ? PQ_CELL_NULL : PQ_CELL_INTEGER));
  }
}

static void find_groups(pq_group_table *self, uint32_t count, const uint64_t *hashes,
                        uint32_t *numbers) {
  uint32_t known = self->groups.count;
  pq_group_index_find(self, count, hashes, numbers);
  if (self->groups.count > known) pq_states_start(self, known);
}

pq_status pq_group_table_add(pq_group_table *self, const pq_grouping *feed, pq_bench *bench,
                             const pq_register *outputs, pq_error *error) {
  uint32_t numbers[PQ_CHUNK];
  for (uint32_t k = 0; k < feed->key_count; k++) self->keys[k] = outputs[feed->keys[k]];
  find_groups(self, bench->count, NULL, numbers);
  pq_status status = pq_states_add(self, feed, bench, outputs, numbers, error);
  return status == PQ_OK ? pq_builder_check(&self->groups, error) : status;
}

/* A chunk has the column of hashes only where they take long to compute again. */
pq_status pq_group_table_merge(pq_group_table *self, const pq_chunk *chunk, uint32_t first,
                               uint32_t count, pq_error *error) {
  uint32_t numbers[PQ_CHUNK];
  for (uint32_t k = 0; k < self->shape->key_count; k++) {
    self->keys[k] = pq_vector_of_column(&chunk->columns[k], first, count,
                                        self->spare + (k + 1ULL) * self->most_rows);
  }
  bool has_hashes = chunk->column_count == self->groups.column_count;
  find_groups(self, count,
              has_hashes ? chunk->columns[chunk->column_count - 1].words + first : NULL, numbers);
  pq_status status = pq_states_merge(self, chunk, first, count, numbers, error);
  return status == PQ_OK ? pq_builder_check(&self->groups, error) : status;
}
