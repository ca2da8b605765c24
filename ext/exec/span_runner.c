#include "exec/span_runner.h"

#include "base/memory.h"

enum { FIRST_ROWS = 4 << 10, MOST_HOST_ROWS = 4 << 20, MOST_GPU_ROWS = 16 << 20 };

static pq_reader constant_reader(pq_cell cell) {
  return (pq_reader){.kind = PQ_READ_CONSTANT, .constant = cell};
}

static pq_reader presence_reader(const uint32_t *rows) {
  return (pq_reader){.kind = PQ_READ_OUTCOME,
                     .outcome = {.kind = PQ_OUTCOME_PRESENCE, .rows = rows}};
}

/* For a span's pairs from `first` on, of which that one has this position. */
static pq_reader make_reader(const pq_pair_span *span, pq_span_field field, uint32_t first,
                             uint64_t position) {
  const pq_span_side *side = &span->sides[field.side];
  const uint32_t *rows = side->rows ? side->rows + first : NULL;
  if (field.kind == PQ_FIELD_POSITION)
    return (pq_reader){.kind = PQ_READ_ROWID, .constant = pq_cell_integer((int64_t)position)};
  if (field.kind == PQ_FIELD_PROBE_NUMBER) {
    return (pq_reader){.kind = PQ_READ_ROWID,
                       .constant = pq_cell_integer(span->number),
                       .view.values = (const uint8_t *)rows};
  }
  if (field.kind == PQ_FIELD_PRESENCE && rows) return presence_reader(rows);
  if (!side->columns) return constant_reader(pq_cell_null());
  if (field.kind == PQ_FIELD_PRESENCE) return constant_reader(pq_cell_integer(1));
  pq_column column = pq_column_from(side->columns[field.column], rows ? 0 : side->first + first);
  return (pq_reader){.kind = PQ_READ_OUTCOME,
                     .outcome = {.column = column, .row_count = side->row_count, .rows = rows}};
}

/* Give a reduction the first `most` pairs that are left. It has room for them. */
static void read_spans(const pq_span_runner *self, uint64_t most, pq_stretch *stretches,
                       pq_reader *readers, pq_reduction *out) {
  uint32_t width = out->program->reader_count;
  out->stretches = stretches;
  out->readers = readers;
  for (uint32_t i = 0; i < self->spans.count && out->row_count < most; i++) {
    const pq_pair_span *span = &self->spans.items[i];
    uint32_t first = i == 0 ? self->skipped : 0;
    stretches[out->stretch_count++] =
        (pq_stretch){.first_row = out->row_count,
                     .row_count = (uint32_t)PQ_MIN(span->count - first, most - out->row_count),
                     .first_reader = i * width,
                     .first_step = span->kept ? 0 : PQ_GUARD_STEPS};
    for (uint32_t k = 0; k + 1 < width; k++)
      *readers++ = make_reader(span, self->spans.fields[k], first,
                               self->stage->first_position + self->position + out->row_count);
    *readers++ =
        span->kept ? presence_reader(span->kept + first) : constant_reader(pq_cell_integer(1));
    out->row_count += stretches[i].row_count;
  }
}

static void advance(pq_span_runner *self, uint64_t count) {
  self->position += count;
  for (count += self->skipped; self->spans.count > 0 && count >= self->spans.items->count;) {
    count -= self->spans.items++->count;
    self->spans.count--;
  }
  self->skipped = (uint32_t)count;
}

/* As many as an eighth of the budget has room for, if their strings are short. */
static uint64_t most_rows(const pq_span_runner *self) {
  const pq_context *context = self->stage->device->context;
  uint64_t outputs = (uint64_t)self->stage->program.output_count * PQ_GPU_OUTPUT_SIZE + 1;
  if (self->spans.is_on_gpu)
    return PQ_MIN(context->gpu.limit / 8 / (2 * outputs + PQ_GPU_ROW_SIZE) + 1, MOST_GPU_ROWS);
  return self->stage->targets ? MOST_HOST_ROWS
                              : PQ_MIN(context->host.limit / 16 / outputs + 1, MOST_HOST_ROWS);
}

/* *count is the most pairs to be run, and then those that were. */
static pq_status run_pairs(const pq_span_runner *self, uint64_t *count, pq_chunk **out,
                           pq_error *error) {
  pq_stage_run *stage = self->stage;
  pq_reduction reduction = stage->reduction;
  size_t span_count = 0;
  for (uint64_t rows = 0; span_count < self->spans.count && rows < *count + self->skipped;)
    rows += self->spans.items[span_count++].count;
  pq_stretch *stretches = pq_calloc(span_count, sizeof *stretches);
  pq_reader *readers = pq_calloc(span_count * stage->program.reader_count, sizeof *readers);
  pq_status status = stretches && readers ? PQ_OK : pq_no_memory(error);
  if (status == PQ_OK) {
    read_spans(self, *count, stretches, readers, &reduction);
    *count = reduction.row_count;
    pq_job job;
    pq_device_begin(stage->device, &job);
    job.may_split = reduction.row_count > 1;
    pq_stage_product product;
    status = pq_stage_reduce(stage, &job, &reduction, self->spans.is_on_gpu, &product, error);
    *out = product.chunks;
    pq_chunks_transfer(*out, &stage->device->context->on_host);
    pq_device_end(stage->device, &job);
  }
  pq_free(stretches);
  pq_free(readers);
  return status;
}

pq_status pq_span_runner_step(pq_span_runner *self, pq_chunk **out, pq_error *error) {
  uint64_t *most = &self->most_rows[self->spans.is_on_gpu];
  if (*most == 0) *most = self->wants_all ? UINT32_MAX : FIRST_ROWS;
  *most = PQ_MIN(*most, most_rows(self));
  *out = NULL;
  for (bool has_split = false;; has_split = true) {
    uint64_t count = *most;
    pq_status status = pq_context_check(self->stage->device->context, error);
    if (status == PQ_OK) status = run_pairs(self, &count, out, error);
    if (status == PQ_SPLIT) {
      *most = count / 2;
      continue;
    }
    if (status != PQ_OK) return status;
    advance(self, count);
    if (!has_split && count == *most)
      *most += self->position < 4 * count ? 3 * count : count / 4 + 1;
    return PQ_OK;
  }
}

/* ---- As a source */

typedef struct span_source {
  pq_producer base;
  pq_span_producer *rows;
  pq_span_runner runner;
  bool *on_gpu;
} span_source;

static pq_status next(pq_producer *base, pq_chunk **out, pq_error *error) {
  span_source *self = (span_source *)base;
  pq_pair_spans *spans = &self->runner.spans;
  pq_status status = PQ_OK;
  for (*out = NULL; status == PQ_OK && !*out;) {
    if (spans->count == 0) status = self->rows->next(self->rows, spans, error);
    if (status != PQ_OK || spans->count == 0) break;
    *self->on_gpu |= spans->is_on_gpu;
    status = pq_span_runner_step(&self->runner, out, error);
  }
  return status;
}

static void close_source(pq_producer *base) {
  pq_span_producer_close(&((span_source *)base)->rows);
  pq_free(base);
}

pq_status pq_span_source_open(pq_stage_run *stage, pq_span_producer *rows, bool wants_all,
                              bool *on_gpu, pq_producer **out, pq_error *error) {
  span_source *self = pq_malloc(sizeof *self);
  *out = (pq_producer *)self;
  if (!self) {
    pq_span_producer_close(&rows);
    return pq_no_memory(error);
  }
  *self =
      (span_source){{next, close_source}, rows, {.stage = stage, .wants_all = wants_all}, on_gpu};
  return PQ_OK;
}
