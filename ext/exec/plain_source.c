#include "exec/plain_source.h"

#include "base/memory.h"
#include "exec/cell_rows.h"
#include "exec/chunk_spans.h"
#include "exec/shared_result.h"

typedef struct plain_source {
  pq_span_producer base;
  pq_plan_run *run;
  const pq_query *query;
  bool wants_all;
  uint32_t opened_count; /* of its inputs, which are read one after another */
  pq_lots lots;
  pq_span_list spans;
  pq_span_field fields[];
} plain_source;

static pq_status open_input(plain_source *self, pq_error *error) {
  const pq_query *query = self->query;
  pq_plan_run *run = self->run;
  self->lots = (pq_lots){.device = &run->device,
                         .row_count = &run->operators[query->number].rows_in,
                         .wants_all = self->wants_all};
  uint32_t number = self->opened_count++;
  if (query->source != PQ_SOURCE_QUERIES)
    return pq_cell_rows_open(run, query, &self->lots.input, error);
  return pq_open_child(run, query->children[number], (pq_demand){.wants_all = self->wants_all},
                       &self->lots.input, error);
}

static pq_status next(pq_span_producer *base, pq_pair_spans *out, pq_error *error) {
  plain_source *self = (plain_source *)base;
  uint32_t count = self->query->source == PQ_SOURCE_QUERIES ? self->query->child_count : 1;
  *out = (pq_pair_spans){.fields = self->fields};
  pq_status status = PQ_OK;
  while (status == PQ_OK && (self->lots.input || self->opened_count < count)) {
    if (!self->lots.input) status = open_input(self, error);
    if (status == PQ_OK) status = pq_lots_next(&self->lots, PQ_ANYWHERE, error);
    if (status == PQ_OK && self->lots.lot)
      return pq_spans_of_lot(&self->spans, self->lots.lot, out, error);
    pq_lots_close(&self->lots);
  }
  return status;
}

static void close_source(pq_span_producer *base) {
  plain_source *self = (plain_source *)base;
  pq_lots_close(&self->lots);
  pq_free(self->spans.items);
  pq_free(self);
}

pq_status pq_plain_source_open(pq_plan_run *run, const pq_query *query, bool wants_all,
                               pq_span_producer **out, pq_error *error) {
  uint32_t count = query->stages->program.reader_count;
  plain_source *self = pq_malloc(sizeof *self + count * sizeof(pq_span_field));
  *out = (pq_span_producer *)self;
  if (!self) return pq_no_memory(error);
  *self = (plain_source){
      .base = {next, close_source}, .run = run, .query = query, .wants_all = wants_all};
  for (uint32_t i = 0, read_count = 0; i < count; i++) {
    uint32_t column = query->inputs[i].column;
    self->fields[i] = (pq_span_field){.kind = PQ_FIELD_POSITION};
    if (column != PQ_COLUMN_ROWID)
      self->fields[i] =
          (pq_span_field){.column = query->source == PQ_SOURCE_QUERIES ? column : read_count++};
  }
  return PQ_OK;
}
