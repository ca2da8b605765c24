#include "exec/execution.h"

#include "base/clock.h"
#include "base/memory.h"
#include "cpu/exec/builder.h"
#include "exec/group_stage.h"
#include "exec/join/join_source.h"
#include "exec/plain_source.h"
#include "exec/scanning/scan_source.h"
#include "exec/shards/partial_source.h"
#include "exec/span_runner.h"
#include "exec/transfer.h"
#include "plan/shards/step.h"

typedef struct execution {
  pq_producer base;
  pq_plan_run *run;
  const pq_query *query;
  bool is_counted; /* it is one of the plan's queries, and has statistics */
  pq_ordering ordering;
  pq_operator *operators; /* operator i is read by stage i; there is none for stage 0 */
  pq_operator *sort;      /* the one after those; NULL if there are no terms */
  pq_stage_run *stages;
  pq_producer *source; /* gives the product of stage 0; NULL once it has ended */

  /* The result, if the source does not give it: chunks, or the host's sorted runs. */
  pq_materialized groups; /* may hold the blocks of those chunks */
  pq_chunk *ready;
  pq_run_reader *reader;
  uint64_t position; /* the rows before it have been given or skipped */

  pq_chunk *shown; /* the chunk of the last window, and those that are to follow it */
} execution;

/* ---- Running */

static pq_status run_source(execution *self, pq_error *error) {
  pq_status status = self->source->next(self->source, &self->ready, error);
  pq_producer_close(&self->source);
  return status;
}

pq_status pq_execution_feed_groups(pq_producer *base, pq_operator **operators, pq_error *error) {
  execution *self = (execution *)base;
  *operators = self->operators;
  return run_source(self, error);
}

static pq_status run_stages(execution *self, pq_error *error) {
  const pq_query *query = self->query;
  pq_status status = run_source(self, error);
  uint64_t clock = pq_now_ns();
  if (status == PQ_OK && !self->sort)
    status = pq_materialized_open(&self->groups, &self->run->device, error);
  for (uint32_t i = 1; status == PQ_OK && i < query->stage_count; i++)
    status = pq_run_group_stage(&self->stages[i], &self->operators[i], &self->groups, error);
  if (status == PQ_OK && !self->sort) self->ready = pq_materialized_take(&self->groups);
  if (status == PQ_OK && self->sort) status = pq_operator_finish(self->sort, &self->ready, error);
  if (status == PQ_OK && self->sort && !self->ready) {
    self->position = query->offset;
    status = pq_run_reader_open(self->sort->runs.sorted, &self->ordering, query->offset,
                                &self->reader, error);
  }
  self->run->merge_ns += pq_lap_ns(&clock);
  return status;
}

static void count_rows(execution *self, uint64_t count) {
  self->position += count;
  if (self->is_counted) self->run->operators[self->query->number].rows_out += count;
}

/* Leave out of a list the rows before the offset, and those past the limit. */
static void clip(execution *self, pq_chunk **list) {
  while (*list) {
    pq_chunk *chunk = *list;
    uint64_t offset = self->query->offset, limit = self->ordering.limit;
    uint64_t first = PQ_MIN(offset - PQ_MIN(offset, self->position), chunk->row_count);
    self->position += first;
    uint64_t count = PQ_MIN(chunk->row_count - first, limit - self->position);
    count_rows(self, count);
    if (count > 0) {
      if (count < chunk->row_count) pq_chunk_trim(chunk, (uint32_t)first, (uint32_t)count);
      list = &chunk->next;
    } else {
      *list = chunk->next;
      chunk->next = NULL;
      pq_chunks_free(chunk);
    }
  }
}

static pq_status next_sorted(execution *self, pq_window *out, pq_error *error) {
  uint64_t clock = pq_now_ns();
  pq_status status = pq_run_reader_next(self->reader, out, error);
  self->run->merge_ns += pq_lap_ns(&clock);
  out->end =
      out->first + (uint32_t)PQ_MIN(out->end - out->first, self->ordering.limit - self->position);
  count_rows(self, out->end - out->first);
  return status;
}

/* The next rows: as chunks, or if the host has sorted them as a window. */
static pq_status produce(execution *self, pq_chunk **chunks, pq_window *window, pq_error *error) {
  pq_status status =
      self->source && !pq_query_streams(self->query) ? run_stages(self, error) : PQ_OK;
  if (status != PQ_OK || self->position >= self->ordering.limit) return status;
  if (self->reader) return next_sorted(self, window, error);
  *chunks = self->ready;
  self->ready = NULL;
  clip(self, chunks);
  while (status == PQ_OK && !*chunks && self->source) {
    status = self->source->next(self->source, chunks, error);
    bool has_ended = !*chunks;
    clip(self, chunks);
    if (has_ended || self->position >= self->ordering.limit) pq_producer_close(&self->source);
  }
  return status;
}

static pq_status produce_timed(execution *self, pq_chunk **chunks, pq_window *window,
                               pq_error *error) {
  *chunks = NULL;
  *window = (pq_window){0};
  uint32_t caller = pq_plan_run_switch(self->run, self->query->number);
  pq_status status = produce(self, chunks, window, error);
  pq_plan_run_switch(self->run, caller);
  return status;
}

static pq_status next(pq_producer *base, pq_chunk **out, pq_error *error) {
  execution *self = (execution *)base;
  pq_window sorted;
  pq_status status = produce_timed(self, out, &sorted, error);
  if (status != PQ_OK || sorted.first == sorted.end) return status;
  return pq_pack_chunk(&self->run->context, sorted.columns, self->query->column_count,
                       sorted.order + sorted.first, sorted.end - sorted.first, out, error);
}

pq_status pq_execution_next_window(pq_producer *base, pq_window *out, pq_error *error) {
  execution *self = (execution *)base;
  pq_chunk *last = self->shown;
  if (last) {
    self->shown = last->next;
    last->next = NULL;
    pq_chunks_free(last);
    pq_context_settle(&self->run->context);
  }
  *out = (pq_window){0};
  pq_status status = self->shown ? PQ_OK : produce_timed(self, &self->shown, out, error);
  if (status != PQ_OK || !self->shown) return status;
  status = pq_fetch_first_chunk(&self->run->device, &self->shown, error);
  if (status == PQ_OK) *out = (pq_window){self->shown->columns, NULL, 0, self->shown->row_count};
  return status;
}

/* ---- Opening and closing */

static void close_execution(pq_producer *base) {
  execution *self = (execution *)base;
  pq_producer_close(&self->source);
  pq_run_reader_close(self->reader);
  pq_chunks_free(self->shown);
  pq_chunks_free(self->ready);
  pq_materialized_close(&self->groups);
  for (uint32_t i = 0; self->stages && i < self->query->stage_count; i++)
    pq_stage_close(&self->stages[i]);
  for (uint32_t i = 0; self->operators && i <= self->query->stage_count; i++)
    pq_operator_close(&self->operators[i]);
  pq_context_settle(&self->run->context);
  pq_free(self->stages);
  pq_free(self->operators);
  pq_free(self);
}

static pq_status open_operators(execution *self, pq_error *error) {
  const pq_query *query = self->query;
  pq_query_device *device = &self->run->device;
  const pq_stage *last = &query->stages[query->stage_count - 1];
  pq_status status = PQ_OK;
  for (const pq_stage *stage = query->stages; stage < last; stage++) {
    for (uint32_t i = 0; status == PQ_OK && i < stage->grouping_count; i++) {
      pq_operator *target = &self->operators[stage->groupings[i].target];
      if (target->sink) continue;
      status = pq_operator_open_groups(target, device, &stage->groupings[i], query->stage_count - 1,
                                       error);
    }
  }
  if (status != PQ_OK || query->term_count == 0) return status;
  self->sort = &self->operators[query->stage_count];
  return pq_operator_open_sort(self->sort, device, &self->ordering, last->program.output_count,
                               error);
}

static pq_status open_stages(execution *self, pq_error *error) {
  const pq_query *query = self->query;
  self->operators = pq_calloc(query->stage_count + 1, sizeof *self->operators);
  self->stages = pq_calloc(query->stage_count, sizeof *self->stages);
  pq_status status =
      self->operators && self->stages ? open_operators(self, error) : pq_no_memory(error);
  for (uint32_t i = 0; status == PQ_OK && i < query->stage_count; i++) {
    status = pq_stage_open(&self->stages[i], self->run, &query->stages[i],
                           i == 0 && query->source != PQ_SOURCE_SCAN, error);
    if (status == PQ_OK)
      status = pq_stage_aim(&self->stages[i], self->operators, self->sort, error);
  }
  return status;
}

/* It takes over `rows`. */
static pq_status open_source(execution *self, pq_demand demand, pq_span_producer *rows,
                             pq_error *error) {
  const pq_query *query = self->query;
  pq_plan_run *run = self->run;
  demand.wants_all = pq_query_reads_all(query, demand.wants_all);
  if (query->source == PQ_SOURCE_SCAN)
    return pq_scan_source_open(run, query, self->stages, demand, &self->source, error);
  if (query->source == PQ_SOURCE_PARTIALS)
    return pq_partial_source_open(query, self->stages, &self->source, error);
  self->stages->first_position = pq_first_position(query);
  pq_status status = rows ? PQ_OK
                     : query->source == PQ_SOURCE_JOIN
                         ? pq_join_source_open(run, query, demand.wants_all, &rows, error)
                         : pq_plain_source_open(run, query, demand.wants_all, &rows, error);
  if (status == PQ_OK) {
    return pq_span_source_open(self->stages, rows, demand.wants_all,
                               &run->operators[query->number].on_gpu, &self->source, error);
  }
  pq_span_producer_close(&rows);
  return status;
}

pq_status pq_execution_open(pq_plan_run *run, const pq_query *query, pq_demand demand,
                            pq_span_producer *rows, pq_producer **out, pq_error *error) {
  execution *self = pq_malloc(sizeof *self);
  *out = (pq_producer *)self;
  if (!self) {
    pq_span_producer_close(&rows);
    return pq_no_memory(error);
  }
  uint64_t end = query->offset + PQ_MIN(query->limit, PQ_NO_LIMIT - query->offset);
  *self = (execution){.base = {next, close_execution},
                      .run = run,
                      .query = query,
                      .is_counted = !rows,
                      .ordering = {query->terms, query->term_count, end}};
  uint32_t caller = pq_plan_run_switch(run, query->number);
  pq_status status = query->limit > 0 ? open_stages(self, error) : PQ_OK;
  if (status == PQ_OK && query->limit > 0) {
    status = open_source(self, demand, rows, error);
  } else {
    pq_span_producer_close(&rows);
  }
  pq_plan_run_switch(run, caller);
  return status;
}
