#include "exec/group_stage.h"

#include "base/memory.h"
#include "cpu/exec/ranks.h"

typedef struct group_stage {
  pq_stage_run *stage;
  pq_materialized *result;
} group_stage;

/* While the host merges groups, the other threads are busy with other partitions. */
static pq_status run_rows(const group_stage *self, const pq_chunk *groups, uint32_t first,
                          uint32_t count, pq_error *error) {
  pq_stage_run *stage = self->stage;
  pq_job job;
  pq_device_begin(stage->device, &job);
  if (!stage->stage->reads_ranks) job.crew.threads = 1;
  pq_stage_product product;
  pq_status status = pq_stage_reduce_columns(stage, &job, stage->stage->outcomes, groups, first,
                                             count, &product, error);
  pq_chunks_transfer(product.chunks, &stage->device->context->on_host);
  pq_device_end(stage->device, &job);
  return product.chunks ? pq_materialized_add(self->result, product.chunks, error) : status;
}

/* As many groups at once as an eighth of gpu_memory has room for, with their text and results. */
static pq_status run_on_gpu(const group_stage *self, const pq_chunk *groups, pq_error *error) {
  enum { MOST_ROWS = 1 << 24 };
  pq_context *context = self->stage->device->context;
  uint64_t row_size = PQ_GPU_ROW_SIZE + 2 * (groups->byte_count / groups->row_count) +
                      2ULL * self->stage->program.output_count * PQ_GPU_OUTPUT_SIZE;
  uint32_t most = (uint32_t)PQ_MIN(context->gpu.limit / 8 / row_size + 1, MOST_ROWS);
  pq_status status = PQ_OK;
  for (uint32_t first = 0; status == PQ_OK && first < groups->row_count; first += most) {
    status = run_rows(self, groups, first, PQ_MIN(most, groups->row_count - first), error);
    if (status == PQ_OK) status = pq_context_check(context, error);
  }
  return status;
}

static pq_status rank_on_gpu(const group_stage *self, const pq_chunk *counted, pq_error *error) {
  pq_query_device *device = self->stage->device;
  pq_chunk all = *counted, *ranks = NULL;
  all.column_count += PQ_RANK_COLUMNS;
  all.columns = pq_calloc(all.column_count, sizeof *all.columns);
  if (!all.columns) return pq_no_memory(error);
  pq_job job;
  pq_device_begin(device, &job);
  pq_backend_call call = pq_device_call(device, &job);
  pq_status status = device->operators->rank(&call, counted, &ranks, error);
  pq_device_end(device, &job);
  if (status == PQ_OK) {
    memcpy(all.columns, counted->columns, counted->column_count * sizeof(pq_column));
    memcpy(all.columns + counted->column_count, ranks->columns,
           PQ_RANK_COLUMNS * sizeof(pq_column));
    status = run_on_gpu(self, &all, error);
  }
  pq_chunks_free(ranks);
  pq_free(all.columns);
  return status;
}

/* A pq_group_visitor. */
static pq_status run_on_host(void *context, const pq_column *columns, uint32_t count,
                             pq_error *error) {
  return run_rows(context, &(pq_chunk){.columns = (pq_column *)columns}, 0, count, error);
}

/* With no keys, even no rows are a group. */
static pq_status run_empty_group(group_stage *self, const pq_grouping *shape, pq_error *error) {
  uint64_t zero = 0;
  pq_column *columns = pq_calloc(shape->state_count, sizeof *columns);
  if (!columns) return pq_no_memory(error);
  for (uint32_t i = 0; i < shape->state_count; i++) {
    bool is_extreme = shape->states[i].kind <= PQ_STATE_MAX;
    columns[i] = pq_column_for(PQ_TYPE_BIT(is_extreme ? PQ_CELL_NULL : PQ_CELL_INTEGER));
    columns[i].words = &zero;
  }
  pq_status status = run_on_host(self, columns, 1, error);
  pq_free(columns);
  return status;
}

pq_status pq_run_group_stage(pq_stage_run *stage, pq_operator *source, pq_materialized *result,
                             pq_error *error) {
  group_stage self = {stage, result};
  pq_chunk *on_gpu = NULL;
  pq_status status = pq_operator_finish(source, &on_gpu, error);
  if (status == PQ_OK && on_gpu) {
    status = (stage->stage->reads_ranks ? rank_on_gpu : run_on_gpu)(&self, on_gpu, error);
  } else if (status == PQ_OK && stage->stage->reads_ranks) {
    status = pq_cpu_rank(&source->groups, run_on_host, &self, error);
  } else if (status == PQ_OK && source->shape->key_count == 0 && !source->groups.partials->chunks) {
    status = run_empty_group(&self, source->shape, error);
  } else if (status == PQ_OK) {
    status = pq_groups_drain(&source->groups, run_on_host, &self, error);
  }
  pq_chunks_free(on_gpu);
  pq_operator_close(source);
  pq_account_settle(&stage->device->context->on_gpu);
  return status;
}
