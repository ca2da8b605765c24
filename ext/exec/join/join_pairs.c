#include "exec/join/join_pairs.h"

#include "base/memory.h"
#include "cpu/exec/partition.h"
#include "exec/join/hash_join.h"
#include "exec/shared_result.h"

typedef struct join_pairs {
  pq_span_producer base;
  pq_plan_run *run;
  pq_join_request request;
  pq_stage condition;
  pq_stage_run judge;
  pq_hash_join current;

  pq_partitions partitions[2]; /* of each side; all zeros unless it is partitioned */
  uint32_t partition;          /* the next to be joined */
  bool has_met_gpu;            /* some rows of a partitioned side came from there */
  pq_span_field condition_fields[];
} join_pairs;

pq_span_field pq_join_field(const pq_query *query, uint32_t column) {
  uint32_t width = query->children[PQ_PROBE_SIDE]->column_count;
  if (column == PQ_COLUMN_ROWID) return (pq_span_field){.kind = PQ_FIELD_POSITION};
  if (column == PQ_JOIN_HAS_PROBE_ROW) return (pq_span_field){PQ_FIELD_PRESENCE, PQ_PROBE_SIDE, 0};
  if (column == PQ_JOIN_HAS_BUILD_ROW) return (pq_span_field){PQ_FIELD_PRESENCE, PQ_BUILD_SIDE, 0};
  return column < width ? (pq_span_field){PQ_FIELD_COLUMN, PQ_PROBE_SIDE, column}
                        : (pq_span_field){PQ_FIELD_COLUMN, PQ_BUILD_SIDE, column - width};
}

/* The condition's two outputs may be any integers, and here they say which pair has met it. */
static pq_status open_condition(join_pairs *self, pq_error *error) {
  const pq_join *join = &self->request.query->join;
  for (uint32_t i = 0; i < join->condition.reader_count; i++) {
    pq_span_field field = pq_join_field(self->request.query, join->condition_columns[i]);
    if (field.kind == PQ_FIELD_PRESENCE)
      field.kind = field.side == PQ_PROBE_SIDE ? PQ_FIELD_PROBE_NUMBER : PQ_FIELD_POSITION;
    self->condition_fields[i] = field;
  }
  self->condition.program = join->condition;
  return pq_stage_open(&self->judge, self->run, &self->condition, true, error);
}

static pq_status open_side(join_pairs *self, int side, bool wants_all, pq_lots *out,
                           pq_error *error) {
  const pq_query *query = self->request.query;
  *out = (pq_lots){.device = &self->run->device,
                   .row_count = &self->run->operators[query->number].rows_in,
                   .wants_all = wants_all};
  return pq_open_child(self->run, query->children[side], (pq_demand){.wants_all = wants_all},
                       &out->input, error);
}

static bool is_divided(const join_pairs *self) {
  return self->partitions[PQ_BUILD_SIDE].collection != NULL;
}

static pq_status open_table(join_pairs *self, pq_materialized *rows, pq_error *error) {
  const pq_join *join = &self->request.query->join;
  self->current = (pq_hash_join){.condition = pq_join_has_condition(join) ? &self->judge : NULL,
                                 .condition_fields = self->condition_fields};
  pq_join_table *table = &self->current.table;
  *table = (pq_join_table){.run = self->run,
                           .join = join,
                           .is_partition = is_divided(self),
                           .prefers_gpu = self->has_met_gpu};
  return pq_join_table_open(table, rows, error);
}

/* ---- Partitions */

static pq_status partition_side(join_pairs *self, int side, pq_lots *lots, pq_error *error) {
  pq_context *context = &self->run->context;
  pq_partitions *to = &self->partitions[side];
  *to = (pq_partitions){.collection = pq_collection_create(context),
                        .key_count = self->request.query->join.key_count,
                        .numbers_rows = self->request.numbers_rows};
  pq_status status = to->collection ? pq_lots_wait(lots, error) : pq_no_memory(error);
  self->has_met_gpu |= lots->waiting && lots->waiting->is_on_gpu;
  while (status == PQ_OK) {
    status = pq_lots_next(lots, PQ_ON_HOST, error);
    if (status != PQ_OK || !lots->lot) break;
    status = pq_partitions_add(to, lots->lot, error);
    if (status == PQ_OK) status = pq_context_check(context, error);
  }
  return status;
}

/* As many partitions as make a table of half the size that would fit, and at least one. */
static uint32_t choose_end(const join_pairs *self) {
  const pq_partitions *build = &self->partitions[PQ_BUILD_SIDE];
  uint64_t row_size = build->collection->size / build->collection->row_count + 1;
  uint32_t end = self->partition + 1;
  for (uint64_t rows = build->row_counts[self->partition]; end < PQ_PARTITIONS; end++) {
    rows += build->row_counts[end];
    if (!pq_join_table_fits_host(&self->run->context, 2 * rows, 2 * rows * row_size)) break;
  }
  return end;
}

static pq_status open_partitions(join_pairs *self, pq_error *error) {
  uint32_t first = self->partition, end = self->partition = choose_end(self);
  pq_materialized rows;
  pq_chunk *chunks = NULL;
  pq_status status = pq_materialized_open(&rows, &self->run->device, error);
  if (status == PQ_OK)
    status = pq_partitions_borrow(&self->partitions[PQ_BUILD_SIDE], first, end, &chunks, error);
  if (status == PQ_OK) {
    status = pq_materialized_add(&rows, chunks, error);
  } else {
    pq_chunks_free(chunks);
  }
  if (status == PQ_OK) status = open_table(self, &rows, error);
  pq_materialized_close(&rows);
  if (status != PQ_OK) return status;
  pq_lots *probe = &self->current.probe;
  *probe = (pq_lots){.device = &self->run->device, .wants_all = true};
  return pq_partitions_borrow(&self->partitions[PQ_PROBE_SIDE], first, end, &probe->waiting, error);
}

/* ---- Reading the sides */

/* With no keys there is nothing to divide the rows by, and a large table lies in a mapped file. */
static bool is_too_large(const join_pairs *self, const pq_materialized *rows) {
  const pq_context *context = &self->run->context;
  return self->request.query->join.key_count > 0 &&
         !pq_join_table_fits_host(context, rows->row_count, rows->size) &&
         !(rows->has_gpu_rows && pq_join_table_fits_gpu(context, rows->row_count, rows->size));
}

static pq_status read_build_side(join_pairs *self, pq_error *error) {
  pq_materialized rows;
  pq_lots lots = {0};
  pq_status status = pq_materialized_open(&rows, &self->run->device, error);
  if (status == PQ_OK) status = open_side(self, PQ_BUILD_SIDE, true, &lots, error);
  bool is_partitioned = false;
  while (status == PQ_OK && !lots.has_ended && !is_partitioned) {
    status = pq_lots_wait(&lots, error);
    if (status == PQ_OK) status = pq_materialized_add(&rows, lots.waiting, error);
    lots.waiting = NULL;
    is_partitioned = is_too_large(self, &rows);
  }
  if (status == PQ_OK && is_partitioned) {
    lots.waiting = pq_materialized_take(&rows);
    status = partition_side(self, PQ_BUILD_SIDE, &lots, error);
  } else if (status == PQ_OK) {
    status = open_table(self, &rows, error);
  }
  pq_lots_close(&lots);
  pq_materialized_close(&rows);
  return status;
}

static pq_status open_probe_side(join_pairs *self, pq_error *error) {
  pq_join_table *table = &self->current.table;
  if (is_divided(self)) {
    pq_lots lots;
    pq_status status = open_side(self, PQ_PROBE_SIDE, true, &lots, error);
    if (status == PQ_OK) status = partition_side(self, PQ_PROBE_SIDE, &lots, error);
    pq_lots_close(&lots);
    return status;
  }
  if (!table->rows && !pq_join_keeps_probe_rows(table->join)) return PQ_OK;
  pq_status status = pq_join_table_publish_filters(table, error);
  if (status != PQ_OK) return status;
  return open_side(self, PQ_PROBE_SIDE,
                   self->request.wants_all || table->join->kind == PQ_JOIN_MARK,
                   &self->current.probe, error);
}

static pq_status next(pq_span_producer *base, pq_pair_spans *out, pq_error *error) {
  join_pairs *self = (join_pairs *)base;
  *out = (pq_pair_spans){.fields = self->request.fields};
  for (;;) {
    pq_status status =
        self->current.table.run ? pq_hash_join_next(&self->current, out, error) : PQ_OK;
    if (status != PQ_OK || out->count > 0) return status;
    pq_hash_join_close(&self->current);
    if (!is_divided(self) || self->partition == PQ_PARTITIONS) return PQ_OK;
    status = open_partitions(self, error);
    if (status != PQ_OK) return status;
  }
}

static void close_pairs(pq_span_producer *base) {
  join_pairs *self = (join_pairs *)base;
  const pq_join *join = &self->request.query->join;
  pq_hash_join_close(&self->current);
  for (uint32_t k = 0; k < join->key_count; k++) {
    if (join->keys[k].filter != PQ_NO_KEY_FILTER)
      pq_key_filter_withdraw(&self->run->filters, join->keys[k].filter);
  }
  for (uint32_t k = 0; k < join->limit_count; k++)
    pq_key_filter_withdraw(&self->run->filters, join->limits[k].filter);
  pq_partitions_close(&self->partitions[PQ_PROBE_SIDE]);
  pq_partitions_close(&self->partitions[PQ_BUILD_SIDE]);
  pq_stage_close(&self->judge);
  pq_free(self);
}

pq_status pq_join_pairs_open(pq_plan_run *run, const pq_join_request *request, bool *is_partitioned,
                             pq_span_producer **out, pq_error *error) {
  const pq_join *join = &request->query->join;
  join_pairs *self = pq_malloc(sizeof *self + join->condition.reader_count * sizeof(pq_span_field));
  *out = (pq_span_producer *)self;
  if (!self) return pq_no_memory(error);
  *self = (join_pairs){.base = {next, close_pairs}, .run = run, .request = *request};
  pq_status status = pq_join_has_condition(join) ? open_condition(self, error) : PQ_OK;
  if (status == PQ_OK) status = read_build_side(self, error);
  if (status == PQ_OK) status = open_probe_side(self, error);
  *is_partitioned = is_divided(self);
  return status;
}
