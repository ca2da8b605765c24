/* A window's last row is found by merging samples. A heap has each run's row at a fixed step ahead
 * of what the window already takes of it, and the run at the top gives the window that step. */
#include "cpu/exec/run_reader.h"

#include "base/memory.h"
#include "cpu/exec/builder.h"
#include "cpu/exec/sort.h"

enum { LARGEST_WINDOW = 1 << 18, SMALLEST_WINDOW = 16, LARGEST_STEP = 1 << 24 };

typedef struct run {
  const pq_chunk *chunk;
  uint32_t first; /* the rows before it are in earlier windows */
  uint32_t end;   /* those before it are known to be in this one */
  uint64_t word;  /* the abbreviated key of its sample, which saves most visits to the rows */
} run;

typedef struct slice {
  run *run;
  uint32_t first, end;
} slice;

typedef struct sorted_window {
  pq_builder rows;
  pq_buffer scratch;
  const uint32_t *order;
  slice *slices;
  uint32_t slice_count;
  uint32_t skipped; /* rows at its start that are before the offset */
} sorted_window;

struct pq_run_reader {
  pq_collection *collection;
  pq_ordering ordering;
  uint64_t offset, position; /* the second counts the rows of the windows cut so far */
  uint32_t capacity, step;
  run *runs;
  run **heap;
  uint32_t run_count, heap_count;
  sorted_window *windows;
  uint32_t window_count, ready_count, served_count;
};

/* ---- Cutting windows */

static uint32_t sample_of(const pq_run_reader *self, const run *one) {
  return PQ_MIN(one->end + self->step, one->chunk->row_count) - 1;
}

static void take_sample(const pq_run_reader *self, run *one) {
  pq_sort_term term = self->ordering.terms[0];
  pq_cell cell = pq_column_at(&one->chunk->columns[term.column], sample_of(self, one));
  one->word = pq_sort_word(cell, 0) ^ pq_sort_flip(term);
}

static bool comes_first(const pq_run_reader *self, const run *a, const run *b) {
  if (a->word != b->word) return a->word < b->word;
  return pq_compare_rows(&self->ordering, a->chunk->columns, sample_of(self, a), b->chunk->columns,
                         sample_of(self, b)) < 0;
}

static void sift_down(const pq_run_reader *self, uint32_t place) {
  run **heap = self->heap;
  for (uint32_t child = 2 * place + 1; child < self->heap_count; child = 2 * place + 1) {
    child += child + 1 < self->heap_count && comes_first(self, heap[child + 1], heap[child]);
    if (!comes_first(self, heap[child], heap[place])) break;
    run *lower = heap[place];
    heap[place] = heap[child];
    heap[place = child] = lower;
  }
}

static void set_step(pq_run_reader *self, uint32_t step) {
  self->step = step;
  self->heap_count = 0;
  for (run *one = self->runs; one < self->runs + self->run_count; one++) {
    one->end = one->first;
    if (one->first == one->chunk->row_count) continue;
    take_sample(self, one);
    self->heap[self->heap_count++] = one;
  }
  for (uint32_t i = self->heap_count / 2; i-- > 0;) sift_down(self, i);
}

/* The end of a run's rows that come before a row of another. It is less than a step further on. */
static uint32_t end_before(const pq_run_reader *self, const run *one, const run *other) {
  uint32_t low = PQ_MAX(one->first, one->end), high = sample_of(self, one);
  while (low < high) {
    uint32_t middle = low + (high - low) / 2;
    if (pq_compare_rows(&self->ordering, one->chunk->columns, middle, other->chunk->columns,
                        other->end - 1) < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/* Set the slices of the next window, and give the number of its rows. The steps take up to half of
 * the capacity, and the parts of steps no more than the other half. With very many runs a step is
 * one row and has no parts, so only the runs that took a step are looked at. */
static uint64_t cut_window(pq_run_reader *self, uint64_t capacity, sorted_window *window) {
  uint64_t wanted = PQ_MIN(capacity / 2 - self->step + 1, self->ordering.limit - self->position);
  slice *slices = window->slices;
  uint32_t slice_count = 0;
  for (; self->step > 1 && slice_count < self->run_count; slice_count++)
    slices[slice_count].run = &self->runs[slice_count];
  run *last = self->heap[0];
  for (uint64_t count = 0; count < wanted && self->heap_count > 0;) {
    last = self->heap[0];
    if (self->step == 1 && last->end == last->first) slices[slice_count++].run = last;
    uint32_t end = sample_of(self, last) + 1;
    count += end - PQ_MAX(last->first, last->end);
    last->end = end;
    take_sample(self, last);
    if (end == last->chunk->row_count) self->heap[0] = self->heap[--self->heap_count];
    sift_down(self, 0);
  }
  uint64_t count = 0;
  for (slice *one = slices; one < slices + slice_count; one++) {
    one->first = one->run->first;
    one->end = one->run->first = one->run == last ? last->end : end_before(self, one->run, last);
    count += one->end - one->first;
  }
  window->slice_count = slice_count;
  return count;
}

static uint32_t step_for(const pq_run_reader *self, uint64_t capacity) {
  return (uint32_t)PQ_MIN(PQ_MAX(capacity / 4 / self->run_count, 1), LARGEST_STEP);
}

/* Pass most of the rows before the offset, in windows that each take half or more of those left. */
static pq_status approach_offset(pq_run_reader *self, pq_error *error) {
  uint32_t step = step_for(self, self->capacity);
  uint64_t end = PQ_MIN(self->offset, self->collection->row_count);
  pq_status status = PQ_OK;
  while (status == PQ_OK && step_for(self, end - self->position) > step) {
    set_step(self, step_for(self, end - self->position));
    uint64_t count = cut_window(self, end - self->position, self->windows);
    self->position += count;
    pq_collection_note_reading(self->collection, count);
    status = pq_context_check(self->collection->context, error);
  }
  set_step(self, step);
  return status;
}

/* ---- Sorting them */

static pq_status sort_window(void *context, size_t index, pq_error *error) {
  const pq_run_reader *self = context;
  sorted_window *window = &self->windows[index];
  pq_context *statement = self->collection->context;
  pq_status status = PQ_OK;
  if (!window->scratch.data) {
    status = pq_builder_open(&window->rows, statement, self->runs->chunk->column_count,
                             self->capacity, 0, error);
    if (status == PQ_OK) {
      status = pq_context_take(statement, (size_t)self->capacity * PQ_SORT_ROW_SIZE,
                               &window->scratch, error);
    }
  }
  if (status != PQ_OK) return status;
  pq_builder_clear(&window->rows);
  for (const slice *one = window->slices; one < window->slices + window->slice_count; one++)
    pq_builder_add_rows(&window->rows, one->run->chunk->columns, one->first, one->end - one->first);
  window->order =
      pq_cpu_sort(&self->ordering, window->rows.columns, window->rows.count, window->scratch.data);
  pq_collection_note_reading(self->collection, window->rows.count);
  return PQ_OK;
}

/* Windows that lie wholly before the offset are cut, but not sorted. */
static pq_status make_windows(pq_run_reader *self, pq_error *error) {
  pq_context *statement = self->collection->context;
  self->ready_count = self->served_count = 0;
  while (self->ready_count < self->window_count && self->heap_count > 0 &&
         self->position < self->ordering.limit) {
    pq_status status = pq_context_check(statement, error);
    if (status != PQ_OK) return status;
    sorted_window *window = &self->windows[self->ready_count];
    uint64_t first = self->position;
    self->position += cut_window(self, self->capacity, window);
    window->skipped = (uint32_t)(self->offset - PQ_MIN(self->offset, first));
    self->ready_count += self->position > self->offset;
  }
  return pq_parallel_for(&statement->crew, self->ready_count, sort_window, self, error);
}

pq_status pq_run_reader_next(pq_run_reader *self, pq_window *out, pq_error *error) {
  *out = (pq_window){0};
  pq_status status = self->served_count == self->ready_count ? make_windows(self, error) : PQ_OK;
  if (status != PQ_OK || self->ready_count == 0) return status;
  const sorted_window *window = &self->windows[self->served_count++];
  *out = (pq_window){window->rows.columns, window->order, window->skipped, window->rows.count};
  return PQ_OK;
}

static void choose_sizes(pq_run_reader *self) {
  const pq_collection *runs = self->collection;
  size_t row_size = runs->chunks->column_count * PQ_BUILDER_CELL_SIZE + PQ_SORT_ROW_SIZE;
  uint64_t capacity =
      PQ_MIN(2 * pq_context_working_size(runs->context, 1) / row_size, LARGEST_WINDOW);
  capacity = PQ_MIN(capacity, 4 * PQ_MIN(runs->row_count, self->ordering.limit));
  self->capacity = (uint32_t)PQ_MAX(capacity, SMALLEST_WINDOW);
  self->window_count = runs->context->crew.threads;
}

pq_status pq_run_reader_open(pq_collection *runs, const pq_ordering *ordering, uint64_t offset,
                             pq_run_reader **out, pq_error *error) {
  pq_run_reader *self = *out = pq_calloc(1, sizeof *self);
  if (!self) return pq_no_memory(error);
  *self = (pq_run_reader){.collection = runs,
                          .ordering = *ordering,
                          .offset = offset,
                          .run_count = (uint32_t)runs->chunk_count};
  if (self->run_count == 0) return PQ_OK;
  choose_sizes(self);
  self->runs = pq_calloc(self->run_count, sizeof *self->runs);
  self->heap = pq_calloc(self->run_count, sizeof(run *));
  self->windows = pq_calloc(self->window_count, sizeof *self->windows);
  if (!self->runs || !self->heap || !self->windows) return pq_no_memory(error);
  for (uint32_t i = 0; i < self->window_count; i++) {
    /* The first also serves for the larger windows before the offset. */
    uint32_t count = i == 0 ? self->run_count : PQ_MIN(self->run_count, self->capacity);
    self->windows[i].slices = pq_calloc(count, sizeof(slice));
    if (!self->windows[i].slices) return pq_no_memory(error);
  }
  run *next = self->runs;
  for (const pq_chunk *chunk = runs->chunks; chunk; chunk = chunk->next) next++->chunk = chunk;
  return approach_offset(self, error);
}

void pq_run_reader_close(pq_run_reader *self) {
  if (!self) return;
  for (uint32_t i = 0; self->windows && i < self->window_count; i++) {
    pq_context_give(self->collection->context, &self->windows[i].scratch);
    pq_builder_close(&self->windows[i].rows);
    pq_free(self->windows[i].slices);
  }
  pq_free(self->windows);
  pq_free((void *)self->heap);
  pq_free(self->runs);
  pq_free(self);
}
