#include "exec/operator.h"

#include "base/memory.h"

enum { FEW_ROWS = 256 }; /* the host takes these in less time than the device needs to start */

pq_status pq_operator_open_groups(pq_operator *self, pq_query_device *device,
                                  const pq_grouping *shape, uint32_t count, pq_error *error) {
  *self = (pq_operator){
      .device = device, .shape = shape, .sink = &self->groups.sink, .is_reducing = true};
  pthread_mutex_init(&self->lock, NULL);
  return pq_groups_open(&self->groups, device->context, shape, count, error);
}

pq_status pq_operator_open_sort(pq_operator *self, pq_query_device *device,
                                const pq_ordering *ordering, uint32_t column_count,
                                pq_error *error) {
  *self = (pq_operator){
      .device = device, .sink = &self->runs.sink, .is_reducing = ordering->limit != PQ_NO_LIMIT};
  pthread_mutex_init(&self->lock, NULL);
  return pq_runs_open(&self->runs, device->context, ordering, column_count, error);
}

void pq_operator_close(pq_operator *self) {
  if (!self->sink) return;
  if (self->shape) {
    pq_groups_close(&self->groups);
  } else {
    pq_runs_close(&self->runs);
  }
  pq_chunks_free(self->chunks);
  pthread_mutex_destroy(&self->lock);
  self->sink = NULL;
}

/* ---- The device's side */

/* Of the device's chunks, and of others that may join them. */
typedef struct extent {
  uint64_t row_count;
  uint64_t scratch; /* what combining them takes beside themselves, at most */
} extent;

/* Every row becomes as wide as the widest, which one large number in a sum can make very wide. */
static extent extent_of(const pq_chunk *own, const pq_chunk *others) {
  extent all = {0};
  const pq_chunk *lists[] = {own, others};
  uint64_t row_size = PQ_GPU_COMBINED_ROW_SIZE;
  for (uint32_t k = 0; own && k < own->column_count; k++) {
    pq_column widest = own->columns[k];
    for (size_t i = 0; i < PQ_COUNT(lists); i++) {
      for (const pq_chunk *chunk = lists[i]; chunk; chunk = chunk->next) {
        widest = pq_column_for_both(&widest, &chunk->columns[k]);
        if (k > 0) continue;
        all.row_count += chunk->row_count;
        all.scratch += chunk->byte_count;
      }
    }
    row_size += PQ_GPU_COMBINED_COPIES * pq_column_row_size(&widest);
  }
  all.scratch += all.row_count * row_size;
  return all;
}

/* Whether the device could combine its chunks, and those of the host, once the scan has ended.
 * Until then it must leave the scan room too. */
static bool fits(const pq_operator *self, const pq_chunk *on_host) {
  const pq_context *context = self->device->context;
  extent all = extent_of(self->chunks, on_host);
  uint64_t held = pq_account_used(&context->on_gpu);
  for (const pq_chunk *chunk = on_host; chunk; chunk = chunk->next) held += chunk->size;
  return held <= context->gpu.limit / 2 && all.row_count <= PQ_GPU_MOST_ROWS &&
         held + all.scratch <= context->gpu.limit / 8 * 7;
}

static pq_status absorb(void *sink, const pq_chunk *window, pq_error *error) {
  return pq_cpu_sink_absorb(sink, window, error);
}

static pq_status pass(void *sink, const pq_chunk *window, pq_error *error) {
  return pq_cpu_sink_pass(sink, window, error);
}

/* Make one chunk of a list that is on the device. The list is freed, also after a failure. */
static pq_status combine(pq_operator *self, pq_chunk **list, pq_error *error) {
  const pq_gpu_operators *gpu = self->device->operators;
  pq_job job;
  pq_device_begin(self->device, &job);
  pq_backend_call call = pq_device_call(self->device, &job);
  pq_chunk *combined = NULL;
  pq_status status = self->shape ? gpu->merge(&call, self->shape, *list, &combined, error)
                                 : gpu->sort(&call, self->runs.ordering, *list, &combined, error);
  pq_chunks_free(*list);
  *list = combined;
  pq_account_settle(call.keeper);
  pq_device_end(self->device, &job);
  return status;
}

/* The device sorts far sooner than the host, so it sorts each window before that is fetched. The
 * lock lets one sort at a time use some of the quarter of the budget that the scan leaves free. */
static pq_status pass_sorted(pq_operator *self, const pq_chunk *chunk, uint64_t window_rows,
                             pq_error *error) {
  uint64_t part_count = (chunk->row_count + window_rows - 1) / window_rows;
  pq_status status = PQ_OK;
  for (uint64_t i = 0; status == PQ_OK && i < part_count; i++) {
    pq_chunk *part = pq_chunk_borrow_part(chunk, i, part_count);
    if (!part) return pq_no_memory(error);
    pthread_mutex_lock(&self->lock);
    status = combine(self, &part, error);
    pthread_mutex_unlock(&self->lock);
    if (status == PQ_OK) status = pq_device_visit(self->device, part, pass, self->sink, error);
    pq_chunks_free(part);
  }
  return status;
}

/* A chunk's groups are distinct, so if a window of them would fill much of a table on the host,
 * that could not merge them any further. Likewise for sorted rows that are nearly as many as a run.
 */
static pq_status evict_chunk(pq_operator *self, const pq_chunk *chunk, pq_error *error) {
  uint64_t rows =
      PQ_MIN(chunk->row_count, pq_device_window(self->device) / pq_chunk_row_size(chunk));
  bool is_large = rows > PQ_MAX(self->sink->capacity / 2, FEW_ROWS);
  if (is_large && !self->shape) return pass_sorted(self, chunk, rows, error);
  return pq_device_visit(self->device, chunk, is_large ? pass : absorb, self->sink, error);
}

/* Move chunks to the host's side. Each is freed, also after a failure. */
static pq_status evict(pq_operator *self, pq_chunk *chunks, pq_error *error) {
  pq_status status = PQ_OK;
  while (chunks) {
    pq_chunk *chunk = chunks;
    chunks = chunk->next;
    chunk->next = NULL;
    if (status == PQ_OK) status = evict_chunk(self, chunk, error);
    pq_chunks_free(chunk);
  }
  pq_account_settle(&self->device->context->on_gpu);
  return status;
}

/* With the lock held. The scan leaves a quarter of the budget free, which is enough for this. */
static pq_status combine_early(pq_operator *self, pq_error *error) {
  uint64_t limit = self->device->context->gpu.limit;
  extent before = extent_of(self->chunks, NULL);
  if (!self->is_reducing || !self->chunks->next || before.scratch < limit / 6 ||
      before.scratch > limit / 4) {
    return PQ_OK;
  }
  pq_status status = combine(self, &self->chunks, error);
  self->is_reducing = extent_of(self->chunks, NULL).row_count <= before.row_count / 2;
  return status;
}

pq_status pq_operator_add(pq_operator *self, pq_chunk *chunk, pq_error *error) {
  if (chunk->row_count <= FEW_ROWS) return evict(self, chunk, error);
  pthread_mutex_lock(&self->lock);
  chunk->next = self->chunks;
  self->chunks = chunk;
  pq_status status = self->is_evicted ? PQ_OK : combine_early(self, error);
  self->is_evicted = self->is_evicted || !fits(self, NULL);
  pq_chunk *evicted = status == PQ_OK && self->is_evicted ? self->chunks : NULL;
  if (evicted) self->chunks = NULL;
  pthread_mutex_unlock(&self->lock);
  return evicted ? evict(self, evicted, error) : status;
}

static pq_status send(pq_operator *self, const pq_chunk *chunks, pq_error *error) {
  for (const pq_chunk *chunk = chunks; chunk; chunk = chunk->next) {
    pq_chunk *copy = NULL;
    pq_status status = pq_device_send(self->device, chunk, &copy, error);
    if (status != PQ_OK) return status;
    copy->next = self->chunks;
    self->chunks = copy;
  }
  return PQ_OK;
}

pq_status pq_operator_finish(pq_operator *self, pq_chunk **out, pq_error *error) {
  *out = NULL;
  pq_status status = pq_cpu_sink_finish(self->sink, error);
  if (status != PQ_OK || !self->chunks) return status;
  const pq_chunk *on_host = (self->shape ? self->groups.partials : self->runs.sorted)->chunks;
  if (fits(self, on_host)) {
    status = send(self, on_host, error);
    /* The groups of one chunk are distinct already. */
    if (status == PQ_OK && (self->chunks->next || !self->shape))
      status = combine(self, &self->chunks, error);
    if (status != PQ_OK) return status;
    *out = self->chunks;
    self->chunks = NULL;
    return PQ_OK;
  }
  pq_chunk *evicted = self->chunks;
  self->chunks = NULL;
  status = evict(self, evicted, error);
  return status == PQ_OK ? pq_cpu_sink_finish(self->sink, error) : status;
}
