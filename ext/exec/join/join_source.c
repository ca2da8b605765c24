#include "exec/join/join_source.h"

#include "base/memory.h"
#include "exec/chunk_spans.h"
#include "exec/join/join_pairs.h"
#include "exec/stage.h"

typedef struct join_source {
  pq_span_producer base;
  pq_plan_run *run;
  pq_join_request request;
  pq_span_producer *pairs;

  /* In place of those: a query that sorts them, whose column i is the field of reader i. */
  pq_query sorter;
  pq_stage stage;
  pq_sort_term terms[2];
  pq_span_field *sorted_fields;
  pq_lots sorted;
  pq_span_list spans;

  pq_span_field fields[]; /* for each reader, and then the number of each side's row */
} join_source;

static bool needs_order(const pq_query *query) {
  for (uint32_t i = 0; i < query->stages->program.reader_count; i++) {
    if (query->inputs[i].column == PQ_COLUMN_ROWID) return true;
  }
  return pq_query_streams(query) &&
         (query->keeps_order || query->offset > 0 || query->limit != PQ_NO_LIMIT);
}

/* The numbers are negated and the terms descend, so that NULL, for a missing row, comes last. */
static pq_status sort_pairs(join_source *self, pq_error *error) {
  const pq_query *query = self->request.query;
  uint32_t count = query->stages->program.reader_count;
  self->sorter = (pq_query){.column_count = count + 2,
                            .source = PQ_SOURCE_JOIN,
                            .number = query->number,
                            .stages = &self->stage,
                            .stage_count = 1,
                            .terms = self->terms,
                            .term_count = 2,
                            .limit = PQ_NO_LIMIT};
  self->sorted_fields = pq_calloc(count, sizeof(pq_span_field));
  if (!self->sorted_fields ||
      !pq_identity_program(&self->sorter.arena, count + 2, &self->stage.program)) {
    return pq_no_memory(error);
  }
  for (uint32_t i = 0; i < count; i++) {
    bool is_position = self->fields[i].kind == PQ_FIELD_POSITION;
    self->sorted_fields[i] = is_position ? self->fields[i] : (pq_span_field){.column = i};
  }
  for (uint32_t side = 0; side < 2; side++) {
    self->terms[side] = (pq_sort_term){count + side, true};
    self->fields[count + side] =
        (pq_span_field){PQ_FIELD_COLUMN, (uint8_t)side, query->children[side]->column_count};
  }
  pq_span_producer *pairs = self->pairs;
  self->pairs = NULL;
  self->sorted = (pq_lots){.device = &self->run->device, .wants_all = self->request.wants_all};
  return self->run->open_query(self->run, &self->sorter, (pq_demand){0}, pairs, &self->sorted.input,
                               error);
}

static pq_status next(pq_span_producer *base, pq_pair_spans *out, pq_error *error) {
  join_source *self = (join_source *)base;
  *out = (pq_pair_spans){0};
  pq_status status = PQ_OK;
  if (!self->pairs && !self->sorted.input) {
    bool is_partitioned = false;
    status = pq_join_pairs_open(self->run, &self->request, &is_partitioned, &self->pairs, error);
    if (status == PQ_OK && is_partitioned && self->request.numbers_rows)
      status = sort_pairs(self, error);
  }
  if (status != PQ_OK) return status;
  if (self->pairs) return self->pairs->next(self->pairs, out, error);
  out->fields = self->sorted_fields;
  status = pq_lots_next(&self->sorted, PQ_ANYWHERE, error);
  return status == PQ_OK ? pq_spans_of_lot(&self->spans, self->sorted.lot, out, error) : status;
}

static void close_source(pq_span_producer *base) {
  join_source *self = (join_source *)base;
  pq_span_producer_close(&self->pairs);
  pq_lots_close(&self->sorted);
  pq_arena_free(&self->sorter.arena);
  pq_free(self->sorted_fields);
  pq_free(self->spans.items);
  pq_free(self);
}

pq_status pq_join_source_open(pq_plan_run *run, const pq_query *query, bool wants_all,
                              pq_span_producer **out, pq_error *error) {
  uint32_t count = query->stages->program.reader_count;
  join_source *self = pq_malloc(sizeof *self + (count + 2) * sizeof(pq_span_field));
  *out = (pq_span_producer *)self;
  if (!self) return pq_no_memory(error);
  *self = (join_source){.base = {next, close_source},
                        .run = run,
                        .request = {query, self->fields, wants_all, needs_order(query)}};
  for (uint32_t i = 0; i < count; i++)
    self->fields[i] = pq_join_field(query, query->inputs[i].column);
  return PQ_OK;
}
