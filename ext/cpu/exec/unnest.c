#include "cpu/exec/unnest.h"

#include <string.h>

#include "cpu/exec/slices.h"

/* On the batch's own crew, so that the oldest batch is served first. */
static pq_status for_slices(const pq_backend_call *call, uint32_t count, pq_slice_task *task,
                            void *context, pq_error *error) {
  return pq_parallel_for(&call->job->crew, pq_slice_count(count), pq_run_slice,
                         &(pq_slicing){call->context, task, context, count}, error);
}

static pq_status take(const pq_backend_call *call, uint64_t size, pq_buffer *out, pq_error *error) {
  return pq_job_take(call->job, &call->job->host, &pq_plain_memory, size, 0, out, error);
}

/* ---- Expanding. Each slice counts from 0, and then adds the rows of those before it. */

typedef struct expander {
  const pq_expansion *expansion;
  pq_expanded *slices;
} expander;

static void count_slice(void *context, uint32_t first, uint32_t count) {
  const expander *self = context;
  const pq_expansion own = *self->expansion;
  uint64_t sum = 0;
  bool has_blank = false;
  for (uint32_t row = first; row < first + count; row++) {
    own.starts[row] = (uint32_t)sum;
    sum += pq_expand_row(&own, row, &has_blank);
  }
  self->slices[first / PQ_SLICE_ROWS] = (pq_expanded){sum, has_blank};
}

static void shift_slice(void *context, uint32_t first, uint32_t count) {
  const expander *self = context;
  uint32_t *starts = self->expansion->starts + first;
  uint32_t before = (uint32_t)self->slices[first / PQ_SLICE_ROWS].row_count;
  for (size_t i = 0; i < count; i++) starts[i] += before;
}

static pq_status expand(const pq_backend_call *call, const pq_expansion *expansion,
                        pq_expanded *out, pq_error *error) {
  uint32_t count = expansion->walk.count;
  expander self = {expansion, pq_calloc(pq_slice_count(count), sizeof *self.slices)};
  if (!self.slices) return pq_no_memory(error);
  pq_status status = for_slices(call, count, count_slice, &self, error);
  *out = (pq_expanded){0};
  for (size_t i = 0; i < pq_slice_count(count); i++) {
    pq_expanded own = self.slices[i];
    self.slices[i].row_count = out->row_count;
    *out = (pq_expanded){out->row_count + own.row_count, out->has_blank || own.has_blank};
  }
  expansion->starts[count] = (uint32_t)out->row_count;
  if (status == PQ_OK) status = for_slices(call, count, shift_slice, &self, error);
  pq_free(self.slices);
  return status;
}

/* ---- Listing */

typedef struct lister {
  const pq_expansion *expansion;
  pq_listing what;
  uint32_t *out;
} lister;

/* The last row of the walk that starts at or before a row that it gives. */
static uint32_t find_parent(const pq_expansion *expansion, uint32_t row) {
  uint32_t low = 0, high = expansion->walk.count;
  while (high - low > 1) {
    uint32_t middle = low + (high - low) / 2;
    *(expansion->starts[middle] <= row ? &low : &high) = middle;
  }
  return low;
}

/* Lists are short and of any length, so a loop over each would mispredict its end. Instead each
 * parent is written where it starts, and carried forward from there. */
static void list_slice(void *context, uint32_t first, uint32_t count) {
  const lister *self = context;
  const pq_expansion own = *self->expansion;
  uint32_t *out = self->out + first;
  uint32_t parent = find_parent(&own, first);
  memset(out, 0, count * sizeof *out);
  for (uint32_t next = parent + 1; own.starts[next] < first + count; next++)
    out[own.starts[next] - first] = next;
  for (size_t i = 0; i < count; i++) out[i] = parent = PQ_MAX(parent, out[i]);
  pq_listing what = self->what;
  for (uint32_t i = 0; what != PQ_LIST_PARENTS && i < count; i++)
    out[i] = pq_listed(&own, what, out[i], first + i);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the slices write to it */
static pq_status list(const pq_backend_call *call, const pq_expansion *expansion, pq_listing what,
                      uint32_t count, uint32_t *out, pq_error *error) {
  return for_slices(call, count, list_slice, &(lister){expansion, what, out}, error);
}

/* ---- Fetching */

static inline __attribute__((always_inline)) void fetch_rows(const pq_fetch own, uint32_t first,
                                                             uint32_t end) {
  for (; first < end; first += 32) {
    uint32_t bits = 0;
    for (uint32_t i = 0, count = PQ_MIN(end - first, 32); i < count; i++)
      bits |= (uint32_t)pq_fetch_row(&own, first + i) << i;
    if (own.out_validity) own.out_validity[first / 32] = bits;
  }
}

/* Repeating the values of parents is the common case, and gets loops of its own. */
static inline __attribute__((always_inline)) void repeat_rows(pq_fetch own, uint32_t width,
                                                              uint32_t first, uint32_t end) {
  own.kind = PQ_FETCH_VALUES;
  own.width = width;
  own.walk.starts = NULL;
  own.walk.hop_count = 0;
  fetch_rows(own, first, end);
}

static void fetch_slice(void *context, uint32_t first, uint32_t count) {
  const pq_fetch *fetch = context;
  bool repeats = fetch->kind == PQ_FETCH_VALUES && fetch->walk.rows && !fetch->walk.starts &&
                 fetch->walk.hop_count == 0;
  if (repeats && fetch->width == 4) {
    repeat_rows(*fetch, 4, first, first + count);
  } else if (repeats && fetch->width == 8) {
    repeat_rows(*fetch, 8, first, first + count);
  } else {
    fetch_rows(*fetch, first, first + count);
  }
}

static pq_status fetch(const pq_backend_call *call, const pq_fetch *wanted, pq_error *error) {
  return for_slices(call, wanted->walk.count, fetch_slice, (void *)wanted, error);
}

static pq_status compare(const pq_backend_call *call, const pq_offset_pair *pairs, uint32_t depth,
                         uint32_t row_count, bool *are_same, pq_error *error) {
  (void)call, (void)error;
  *are_same = true;
  for (uint32_t i = 0; i < depth && *are_same; i++) {
    size_t count = (size_t)pq_shared_slots(pairs, i, row_count) + 1;
    *are_same = memcmp(pairs[i].left, pairs[i].right, count * sizeof(uint32_t)) == 0;
  }
  return PQ_OK;
}

const pq_unnest_methods pq_cpu_unnests = {take, expand, list, fetch, compare};
