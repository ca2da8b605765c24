#include "exec/join/join_table.h"

#include "base/memory.h"
#include "cpu/exec/concatenate.h"
#include "exec/transfer.h"

enum {
  ENTRIES_FOR_ROW = 3,
  DIRECT_ENTRIES_FOR_ROW = 8, /* at most */
  FEW_ENTRIES = 4096,
  INDEX_ROW_SIZE = 40, /* the usual size of all its arrays, and of their scratch */
};

bool pq_join_table_fits_host(const pq_context *context, uint64_t row_count, uint64_t size) {
  return row_count <= PQ_GPU_MOST_ROWS &&
         size + row_count * INDEX_ROW_SIZE <= context->host.limit / 4;
}

/* Joining the chunks takes two more copies of them. */
bool pq_join_table_fits_gpu(const pq_context *context, uint64_t row_count, uint64_t size) {
  uint64_t need = PQ_MAX(2 * size, size + row_count * INDEX_ROW_SIZE);
  return row_count <= PQ_GPU_MOST_ROWS &&
         pq_account_used(&context->on_gpu) + need <= context->gpu.limit / 2;
}

void pq_join_table_close(pq_join_table *self) {
  if (!self->run) return;
  pq_context *context = &self->run->context;
  pq_chunks_free(self->rows);
  pq_collection_free(self->on_host);
  for (uint32_t i = 0; i < self->buffer_count; i++)
    pq_buffer_give(&context->on_gpu, &self->on_gpu[i]);
  pq_context_settle(context);
  pq_free(self->ranges);
  pq_free(self->matches_null);
  *self = (pq_join_table){0};
}

/* ---- The rows */

static pq_status join_chunks(pq_join_table *self, const pq_backend_call *call,
                             pq_materialized *rows, pq_error *error) {
  pq_query_device *device = &self->run->device;
  bool is_on_gpu = (rows->has_gpu_rows || self->prefers_gpu) &&
                   pq_join_table_fits_gpu(device->context, rows->row_count, rows->size);
  pq_status status = is_on_gpu ? PQ_OK : pq_materialized_evict(rows, error);
  pq_chunk *chunks = pq_materialized_take(rows);
  if (status == PQ_OK) {
    status = is_on_gpu ? pq_send_chunks(device, &chunks, error)
                       : pq_cpu_concatenate(chunks, self->on_host, &self->rows, error);
  }
  if (status == PQ_OK && is_on_gpu && !chunks->next && chunks->account) {
    self->rows = chunks;
    return PQ_OK;
  }
  if (status == PQ_OK && is_on_gpu)
    status = device->operators->concatenate(call, chunks, &self->rows, error);
  pq_chunks_free(chunks);
  return status;
}

static pq_status measure_keys(pq_join_table *self, const pq_backend_call *call, pq_error *error) {
  const pq_join *join = self->join;
  const pq_join_methods *methods = pq_device_joins(&self->run->device, self->rows->is_on_gpu);
  pq_status status = PQ_OK;
  for (uint32_t k = 0; status == PQ_OK && k < join->key_count; k++) {
    const pq_column *key = &self->rows->columns[k];
    self->matches_null[k] = join->keys[k].matches_null;
    self->ranges[k] = (pq_integer_range){INT64_MAX, INT64_MIN};
    if (pq_column_has_only(key, PQ_CELL_INTEGER) &&
        (join->key_count == 1 || join->keys[k].filter != PQ_NO_KEY_FILTER)) {
      status = methods->measure(call, key, self->rows->row_count, &self->ranges[k], error);
    }
  }
  return status;
}

pq_status pq_join_table_open(pq_join_table *self, pq_materialized *rows, pq_error *error) {
  pq_plan_run *run = self->run;
  self->ranges = pq_calloc(self->join->key_count, sizeof(pq_integer_range));
  self->matches_null = pq_calloc(self->join->key_count, sizeof(bool));
  self->on_host = pq_collection_create(&run->context);
  if (!self->ranges || !self->matches_null || !self->on_host) return pq_no_memory(error);
  self->on_host->is_brief = self->is_partition;
  if (rows->row_count == 0) return PQ_OK;
  if (rows->row_count > PQ_GPU_MOST_ROWS)
    return pq_fail(error, PQ_TOO_BIG,
                   "a join cannot divide over 2^30 rows that have the same keys");
  pq_job job;
  pq_device_begin(&run->device, &job);
  pq_backend_call call = pq_device_call(&run->device, &job);
  pq_status status = join_chunks(self, &call, rows, error);
  if (status == PQ_OK) status = measure_keys(self, &call, error);
  pq_device_end(&run->device, &job);
  return status;
}

pq_status pq_join_table_publish_filters(pq_join_table *self, pq_error *error) {
  pq_status status = PQ_OK;
  for (uint32_t k = 0; status == PQ_OK && self->rows && k < self->join->key_count; k++) {
    pq_join_key key = self->join->keys[k];
    if (key.filter == PQ_NO_KEY_FILTER) continue;
    status = pq_key_filter_publish(&self->run->filters, key, self->rows, k, self->ranges[k], error);
  }
  for (uint32_t k = 0; status == PQ_OK && self->rows && k < self->join->limit_count; k++)
    status =
        pq_key_filter_publish_limit(&self->run->filters, self->join->limits[k], self->rows, error);
  return status;
}

/* ---- The index */

static pq_status move_to_gpu(pq_join_table *self, pq_error *error) {
  pq_chunk *sent = NULL;
  pq_status status = pq_device_send(&self->run->device, self->rows, &sent, error);
  if (status != PQ_OK) return status;
  pq_chunks_free(self->rows);
  pq_collection_free(self->on_host);
  self->on_host = NULL;
  self->rows = sent;
  return PQ_OK;
}

/* `out` is the address of the array's pointer. */
static pq_status take_array(pq_join_table *self, uint64_t count, size_t item_size, void *out,
                            pq_error *error) {
  if (!self->rows->is_on_gpu)
    return pq_collection_take(self->on_host, count * item_size, out, error);
  pq_buffer *buffer = &self->on_gpu[self->buffer_count++];
  pq_status status = pq_device_take(&self->run->device, true, count * item_size, buffer, error);
  memcpy(out, (void *)&buffer->data, sizeof buffer->data);
  return status;
}

static pq_join_index shape_index(const pq_join_table *self) {
  const pq_join *join = self->join;
  uint32_t count = self->rows->row_count;
  pq_join_index index = {
      .keys = self->rows->columns,
      .matches_null = self->matches_null,
      .key_count = join->key_count,
      .row_count = count,
      .size = join->key_count > 0 ? count * ENTRIES_FOR_ROW : 2,
      .row_mask = UINT32_MAX >> __builtin_clz(count),
      .seed = self->run->context.seed,
      .marks_groups = pq_join_keeps_build_rows(join) && !pq_join_has_condition(join)};
  index.skips_marked = join->kind == PQ_JOIN_MARK && pq_join_has_condition(join);
  if (join->key_count != 1 || self->ranges->least > self->ranges->most) return index;
  uint64_t span = (uint64_t)self->ranges->most - (uint64_t)self->ranges->least;
  bool has_null = self->matches_null[0] && index.keys->type_mask & PQ_TYPE_BIT(PQ_CELL_NULL);
  if (!has_null &&
      span < PQ_MIN((uint64_t)count * DIRECT_ENTRIES_FOR_ROW + FEW_ENTRIES, INT32_MAX)) {
    index.is_direct = true;
    index.least = self->ranges->least;
    index.size = (uint32_t)span + 1;
  }
  return index;
}

/* Without a condition, FIRST needs only a group's leader, and MARK only marks it. */
static pq_status list_groups(pq_join_table *self, const pq_join_methods *methods,
                             const pq_backend_call *call, pq_error *error) {
  const pq_join *join = self->join;
  pq_join_index *index = &self->index;
  bool has_condition = pq_join_has_condition(join);
  if (join->kind == PQ_JOIN_FIRST && !has_condition) return PQ_OK;
  uint32_t count = index->row_count;
  pq_status status = take_array(self, count, sizeof(uint32_t), (void *)&index->leaders, error);
  if (join->kind != PQ_JOIN_MARK || has_condition) {
    if (status == PQ_OK)
      status = take_array(self, count, sizeof(pq_key_group), (void *)&index->groups, error);
    if (status == PQ_OK)
      status = take_array(self, count, sizeof(uint32_t), (void *)&index->members, error);
    if (status == PQ_OK && !self->rows->is_on_gpu)
      status = take_array(self, count, sizeof(uint32_t), (void *)&self->spare, error);
  }
  return status == PQ_OK ? methods->group(call, index, self->spare, error) : status;
}

pq_status pq_join_table_index(pq_join_table *self, bool moves_to_gpu, pq_error *error) {
  pq_query_device *device = &self->run->device;
  pq_join_index *index = &self->index;
  if (moves_to_gpu && !self->rows->is_on_gpu &&
      pq_join_table_fits_gpu(device->context, self->rows->row_count, self->rows->size)) {
    pq_status status = move_to_gpu(self, error);
    if (status != PQ_OK) return status;
  }
  *index = shape_index(self);
  bool has_duplicates = false;
  const pq_join_methods *methods = pq_device_joins(device, self->rows->is_on_gpu);
  pq_job job;
  pq_device_begin(device, &job);
  pq_backend_call call = pq_device_call(device, &job);
  pq_status status =
      take_array(self, index->size, sizeof(uint32_t), (void *)&index->entries, error);
  if (status == PQ_OK && pq_join_keeps_build_rows(self->join))
    status = take_array(self, index->row_count, 1, (void *)&index->marks, error);
  if (status == PQ_OK) status = methods->insert(&call, index, &has_duplicates, error);
  if (status == PQ_OK) status = pq_context_check(device->context, error);
  if (status == PQ_OK && has_duplicates) status = list_groups(self, methods, &call, error);
  pq_device_end(device, &job);
  return status;
}
