#include "exec/scanning/scan_source.h"

#include <stddef.h>

#include "base/memory.h"
#include "exec/scanning/early_scans.h"
#include "exec/scanning/footers.h"
#include "exec/scanning/sink.h"
#include "plan/shards/step.h"

typedef struct scan_source {
  pq_producer base;
  pq_plan_run *run;
  const pq_query *query;
  pq_query_sink sink;
  pq_footers footers;
  pq_footer_sink *footer_sink;
  pq_scan *early;           /* until the rows are wanted; it is then one of the run's scans */
  pq_condition *conditions; /* the query's, and then those from key filters */
  uint32_t places[];        /* see pq_query_sink */
} scan_source;

/* An input and its url_decode share a column of the scan. `columns` has room for two numbers for
 * each of the table's. */
static void choose_columns(scan_source *self, uint32_t *columns, uint8_t *url_copies,
                           pq_scan_request *request) {
  const pq_query *query = self->query;
  request->columns = columns;
  request->url_copies = url_copies;
  for (uint32_t i = 0; i < query->stages->program.reader_count; i++) {
    const pq_query_input *input = &query->inputs[i];
    if (input->column >= PQ_COLUMN_FILE) continue;
    uint32_t *number = &columns[query->table->column_count + input->column]; /* from 1 */
    if (*number == 0) {
      columns[request->column_count++] = input->column;
      *number = request->column_count;
    }
    self->places[i] = *number - 1;
    url_copies[input->column] |= input->url_mode;
  }
  if (!pq_table_is_unnested(query->table)) return;
  uint32_t position = query->table->derived->position; /* it brings the lists' own leaves */
  if (!columns[query->table->column_count + position]) columns[request->column_count++] = position;
}

/* After the query's conditions, put those of the key filters. Gives the number of both. */
static uint32_t add_bounds(scan_source *self) {
  const pq_query *query = self->query;
  uint32_t count = query->condition_count;
  for (uint32_t i = 0; i < query->bound_count; i++) {
    uint32_t column = query->bounds[i].column;
    const pq_condition *bounds = pq_key_filter_bounds(&self->run->filters, query->bounds[i].filter);
    pq_collation own = column == PQ_COLUMN_ROWID
                           ? PQ_COLLATION_BINARY
                           : pq_type_collation(&query->table->columns[column].type);
    if (!bounds || own != bounds->collation) continue;
    self->conditions[count] = *bounds;
    self->conditions[count++].column = column;
  }
  return count;
}

static pq_status open_scan(scan_source *self, uint32_t condition_count, pq_scan **out,
                           pq_error *error) {
  const pq_query *query = self->query;
  pq_plan_run *run = self->run;
  pq_scan_request request = run->request;
  request.table = query->table;
  if (query->shard) {
    request.first_file = query->shard->first_file;
    request.end_file = query->shard->end_file;
  }
  request.conditions = self->conditions;
  request.condition_count = condition_count;
  request.top = query->top;
  request.may_renumber = query->may_renumber;
  request.sink = &self->sink.base;
  request.footer_sink = self->footer_sink;

  uint32_t *columns = pq_calloc(2ULL * query->table->column_count, sizeof *columns);
  uint8_t *url_copies = pq_calloc(query->table->column_count, 1);
  pq_status status = columns && url_copies ? PQ_OK : pq_no_memory(error);
  if (status == PQ_OK)
    status = run->tables.snapshot(run->tables.context, query->handle, &request.snapshot, error);
  if (status == PQ_OK) {
    choose_columns(self, columns, url_copies, &request);
    status = pq_scan_open(&request, out, error);
  }
  pq_free(columns);
  pq_free(url_copies);
  return status;
}

static void near_end(pq_sink *sink) {
  scan_source *self = (scan_source *)((char *)sink - offsetof(scan_source, sink));
  pq_early_scans_advance(self->run, self->query);
}

/* An early scan that was wasted stays open for now, since its kernels take a while to end. One that
 * failed is closed, since it may hold what the new one needs. */
static pq_status resume(scan_source *self, pq_scan **out, pq_error *error) {
  uint32_t count = add_bounds(self);
  if (self->early) {
    pq_resumption outcome = pq_scan_resume(self->early, self->conditions, count);
    if (outcome == PQ_EARLY_GOES_ON) *out = self->early;
    if (outcome == PQ_EARLY_FAILED) pq_scan_close(self->early);
    if (outcome != PQ_EARLY_WASTED) self->early = NULL;
  }
  return *out ? PQ_OK : open_scan(self, count, out, error);
}

static pq_status next(pq_producer *base, pq_chunk **out, pq_error *error) {
  scan_source *self = (scan_source *)base;
  pq_context *context = &self->run->context;
  pq_scan **scan = &self->run->scans[self->query->number];
  *out = NULL;
  pq_status status = *scan ? PQ_OK : resume(self, scan, error);
  while (status == PQ_OK) {
    pq_batch *batch = NULL;
    status = pq_scan_next_batch(*scan, &batch, error);
    pq_scan_close(self->early);
    self->early = NULL;
    if (status == PQ_OK && batch) status = pq_context_check(context, error);
    if (status != PQ_OK || !batch) break;
    if (!batch->product) continue;
    *out = batch->product;
    batch->product = NULL;
    pq_chunks_transfer(*out, &context->on_host);
    pq_account_settle(&batch->jobs[PQ_JOB_WHOLE].host);
    break;
  }
  return status;
}

static void close_source(pq_producer *base) {
  scan_source *self = (scan_source *)base;
  pq_scan_close(self->early);
  pq_plan_run_end_scan(self->run, self->query->number);
  pq_free(self->conditions);
  pq_free(self);
}

pq_status pq_scan_source_open(pq_plan_run *run, const pq_query *query, pq_stage_run *stage,
                              pq_demand demand, pq_producer **out, pq_error *error) {
  scan_source *self =
      pq_calloc(1, sizeof *self + query->stages->program.reader_count * sizeof(uint32_t));
  *out = (pq_producer *)self;
  if (!self) return pq_no_memory(error);
  *self = (scan_source){
      .base = {next, close_source},
      .run = run,
      .query = query,
      .conditions = pq_calloc(query->condition_count + query->bound_count, sizeof(pq_condition))};
  if (!self->conditions) return pq_no_memory(error);
  for (uint32_t i = 0; i < query->condition_count; i++) self->conditions[i] = query->conditions[i];
  pq_query_sink_init(&self->sink, query, stage, self->places, demand);
  self->sink.base.near_end = near_end;
  self->footer_sink = pq_footers_init(&self->footers, query, stage);
  if (demand.delay == 0)
    return open_scan(self, add_bounds(self), &run->scans[query->number], error);
  /* What a scan takes from footers cannot be held back, and a second scan would add it again. */
  if (self->footer_sink) return PQ_OK;
  pq_status status = open_scan(self, query->condition_count, &self->early, error);
  if (status == PQ_OK) pq_scan_start_early(self->early, demand.delay);
  return status;
}
