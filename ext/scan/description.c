#include "scan/description.h"

#include <string.h>

#include "base/memory.h"
#include "scan/prune/summary.h"

static uint8_t *move_bytes(pq_literal *literal, uint8_t *to) {
  if (literal->size > 0) memcpy(to, literal->bytes, literal->size);
  literal->bytes = to;
  return to + literal->size;
}

/* Let a row group's bound replace one that it goes beyond. `sign` is 1 for a maximum, else -1. */
static pq_status extend(pq_column_bound *self, const pq_bound *bound, pq_collation collation,
                        int sign, pq_error *error) {
  pq_value collated = bound->value;
  pq_column_bound found = {pq_literal_of(&bound->value), pq_literal_collated(collation, &collated),
                           NULL, bound->exactness == PQ_EXACT};
  /* A zero is inexact only in its sign. */
  if (found.value.type == PQ_VALUE_REAL && found.value.real == 0) {
    found.value.real = 0;
    found.is_exact = true;
  }
  int order = self->bytes ? sign * pq_literal_compare(&found.key, &self->key) : 1;
  self->is_exact |= order == 0 && found.is_exact;
  if (order <= 0) return PQ_OK;
  found.bytes = pq_malloc(found.value.size + found.key.size);
  if (!found.bytes) return pq_no_memory(error);
  move_bytes(&found.key, move_bytes(&found.value, found.bytes));
  pq_free(self->bytes);
  *self = found;
  return PQ_OK;
}

static pq_status add_row_group(pq_column_description *self, const pq_footer_rows *rows,
                               pq_error *error) {
  uint32_t column = *rows->projection->columns;
  pq_collation collation = pq_type_collation(&rows->projection->table->columns[column].type);
  pq_summary summary;
  pq_summarize(rows, column, collation, &summary);
  self->lacks_count |= summary.null_count < 0;
  self->null_count += (uint64_t)PQ_MAX(summary.null_count, 0);
  if (summary.null_count == (int64_t)rows->info->row_count) return PQ_OK;
  self->lacks_bounds |= !summary.has_trusted_bounds;
  if (self->lacks_bounds) return PQ_OK;
  pq_status status = extend(&self->min, &summary.min, collation, -1, error);
  return status == PQ_OK ? extend(&self->max, &summary.max, collation, 1, error) : status;
}

/* A column that cannot be read from this file leaves the others as they are. */
static pq_status add_column(pq_column_description *self, const pq_table *table, uint32_t column,
                            pq_file_set *set, const pq_input *file, pq_error *error) {
  if (!self->is_stored && file->matches[column]) self->node = *file->matches[column];
  self->is_stored |= file->matches[column] != NULL;

  const pq_projection projection = {table, &column, 1, &(uint8_t){0}, NULL};
  pq_inputs *inputs = NULL;
  pq_input *input = NULL;
  pq_status status = pq_inputs_open(&projection, set, file, table->cache_size, &inputs, error);
  if (status == PQ_OK) status = pq_inputs_next(inputs, &(pq_crew){.threads = 1}, &input, error);
  pq_inputs_close(inputs);
  if (status != PQ_OK && status != PQ_NO_MEMORY) {
    self->lacks_count = self->lacks_bounds = true;
    return PQ_OK;
  }
  for (uint32_t i = 0; status == PQ_OK && i < file->file->row_group_count; i++) {
    pq_footer_rows rows = {&projection, input, &file->file->row_groups[i]};
    if (rows.info->row_count > 0) status = add_row_group(self, &rows, error);
  }
  pq_input_release(input);
  return status;
}

pq_status pq_table_describe(const pq_table *table, unsigned threads, const pq_watch *watch,
                            pq_column_description **out, pq_error *error) {
  *out = pq_calloc(table->column_count, sizeof **out);
  if (!*out) return pq_no_memory(error);
  const pq_projection none = {.table = table};
  pq_file_set set = {0};
  pq_inputs *inputs = NULL;
  pq_status status = pq_file_set_open(&set, table, NULL, watch, error);
  if (status == PQ_OK)
    status = pq_inputs_open(&none, &set, NULL, table->cache_size, &inputs, error);
  while (status == PQ_OK) {
    pq_input *file = NULL;
    status = pq_inputs_next(inputs, &(pq_crew){.threads = threads}, &file, error);
    if (!file) break;
    for (uint32_t i = 0; status == PQ_OK && i < table->column_count; i++)
      status = add_column(&(*out)[i], table, i, &set, file, error);
    pq_input_release(file);
    if (status == PQ_OK) status = pq_watch_check(watch, error);
  }
  pq_inputs_close(inputs);
  pq_file_set_warn(&set);
  pq_file_set_close(&set);
  return status;
}

void pq_descriptions_free(pq_column_description *items, uint32_t count) {
  for (uint32_t i = 0; items && i < count; i++) {
    pq_free(items[i].min.bytes);
    pq_free(items[i].max.bytes);
  }
  pq_free(items);
}
