#include "exec/stage.h"

#include "base/memory.h"

/* The program that gives what each reader gives. */
static bool list_inputs(pq_stage_run *self) {
  const pq_program *program = &self->stage->program;
  uint32_t count = program->reader_count;
  pq_step *steps = pq_arena_alloc(&self->arena, 2ULL * count + 1, sizeof *steps);
  if (!steps) return false;
  for (size_t i = 0; i < count; i++) {
    steps[2 * i] = (pq_step){.op = PQ_OP_READ, .index = (uint32_t)i};
    steps[2 * i + 1] = (pq_step){.op = PQ_OP_OUTPUT, .index = (uint32_t)i};
  }
  for (const pq_step *step = program->steps; step < program->steps + program->step_count; step++) {
    if (step->op > PQ_OP_READ_URL) continue;
    steps[2ULL * step->index] = *step;
    steps[2ULL * step->index].out = 0;
  }
  self->inputs = (pq_program){.steps = steps,
                              .step_count = 2 * count,
                              .register_count = 1,
                              .reader_count = count,
                              .output_count = count};
  return true;
}

pq_status pq_stage_open(pq_stage_run *self, const pq_stage *stage, pq_operator *operators,
                        pq_operator *sort, pq_query_device *device, pq_fallback *fallback,
                        pq_error *error) {
  *self = (pq_stage_run){.stage = stage,
                         .device = device,
                         .reduction = {.program = &stage->program,
                                       .inputs = &self->inputs,
                                       .groupings = stage->groupings,
                                       .grouping_count = stage->grouping_count,
                                       .fallback = fallback}};
  if (!list_inputs(self)) return pq_no_memory(error);
  if (stage->grouping_count == 0 && !sort) return PQ_OK;
  if (stage->grouping_count == 0) self->reduction.ordering = sort->runs.ordering;
  uint32_t count = pq_reduction_sink_count(&self->reduction);
  self->targets = pq_arena_alloc(&self->arena, count, sizeof(pq_operator *));
  self->sinks = pq_arena_alloc(&self->arena, count, sizeof(pq_cpu_sink *));
  if (!self->targets || !self->sinks) return pq_no_memory(error);
  for (uint32_t i = 0; i < count; i++) {
    self->targets[i] = stage->grouping_count > 0 ? &operators[stage->groupings[i].target] : sort;
    self->sinks[i] = self->targets[i]->sink;
  }
  return PQ_OK;
}

void pq_stage_close(pq_stage_run *self) { pq_arena_free(&self->arena); }

/* ---- Rows that are columns */

/* A reduction over some rows of columns. */
typedef struct column_rows {
  pq_reduction reduction;
  pq_stretch stretch;
  pq_reader readers[];
} column_rows;

/* With no outcomes, reader i reads column i as it is. NULL if memory is short. */
static column_rows *read_columns(const pq_stage_run *self, const pq_outcome *outcomes,
                                 const pq_column *columns, uint32_t first, uint32_t count) {
  uint32_t reader_count = self->stage->program.reader_count;
  column_rows *rows = pq_calloc(1, sizeof *rows + reader_count * sizeof(pq_reader));
  if (!rows) return NULL;
  for (uint32_t i = 0; i < reader_count; i++) {
    pq_outcome outcome = outcomes ? outcomes[i] : (pq_outcome){PQ_OUTCOME_VALUE, i, 0, 0};
    pq_reader *reader = &rows->readers[i];
    reader->kind = PQ_READ_OUTCOME;
    reader->is_decoded = true;
    reader->outcome = (pq_outcome_source){pq_column_from(columns[outcome.column], first),
                                          columns[outcome.count].words + first,
                                          columns[outcome.reals].words + first, outcome.kind};
  }
  rows->stretch.row_count = count;
  rows->reduction = self->reduction;
  rows->reduction.stretches = &rows->stretch;
  rows->reduction.readers = rows->readers;
  rows->reduction.stretch_count = 1;
  rows->reduction.row_count = count;
  return rows;
}

/* ---- The GPU */

pq_status pq_stage_reduce_on_gpu(pq_stage_run *self, pq_job *job, const pq_reduction *reduction,
                                 pq_gpu_product *out, pq_error *error) {
  *out =
      (pq_gpu_product){.chunks = pq_calloc(pq_reduction_sink_count(reduction), sizeof(pq_chunk *)),
                       .room_per_row = __atomic_load_n(&self->room_per_row, __ATOMIC_RELAXED)};
  if (!out->chunks) return pq_no_memory(error);
  pq_gpu_call call = pq_device_call(self->device, job);
  pq_status status = self->device->operators->reduce(&call, reduction, out, error);
  __atomic_store_n(&self->room_per_row, out->room_per_row, __ATOMIC_RELAXED);
  return status;
}

void pq_stage_free_product(const pq_stage_run *self, pq_gpu_product *product) {
  for (uint32_t i = 0; product->chunks && i < pq_reduction_sink_count(&self->reduction); i++)
    pq_chunks_free(product->chunks[i]);
  pq_free((void *)product->chunks);
  pq_chunks_free(product->deferred);
  pq_account_settle(&self->device->context->on_gpu);
}

typedef struct deferral {
  pq_stage_run *stage;
  pq_job *job;
  pq_cpu_sink *const *sinks;
} deferral;

static pq_status run_deferred(void *context, const pq_chunk *window, uint32_t first,
                              pq_error *error) {
  const deferral *own = context;
  column_rows *rows = read_columns(own->stage, NULL, window->columns, 0, window->row_count);
  if (!rows) return pq_no_memory(error);
  rows->stretch.first_row = first;
  pq_status status = pq_cpu_reduce(own->job, &rows->reduction, own->sinks, error);
  pq_free(rows);
  return status;
}

pq_status pq_stage_deliver(pq_stage_run *self, pq_job *job, pq_gpu_product *product,
                           pq_cpu_sink *const *sinks, pq_error *error) {
  pq_status status = PQ_OK;
  uint32_t count = self->targets ? pq_reduction_sink_count(&self->reduction) : 0;
  for (uint32_t i = 0; status == PQ_OK && i < count; i++) {
    if (product->chunks[i]) status = pq_operator_add(self->targets[i], product->chunks[i], error);
    product->chunks[i] = NULL;
  }
  if (status != PQ_OK || !product->deferred) return status;
  job->work.gpu_evaluated_rows -= product->deferred->row_count;
  return pq_device_visit(self->device, product->deferred, run_deferred,
                         &(deferral){self, job, sinks}, error);
}

/* ---- Later stages */

/* As many groups at once as an eighth of gpu_memory has room for, with their text and results. */
static pq_status run_on_gpu(pq_stage_run *self, const pq_chunk *groups, pq_error *error) {
  enum { MOST_ROWS = 1 << 24 };
  uint64_t row_size = PQ_GPU_ROW_SIZE + 2 * (groups->byte_count / groups->row_count) +
                      2ULL * self->stage->program.output_count * PQ_GPU_OUTPUT_SIZE;
  uint32_t most = (uint32_t)PQ_MIN(self->device->context->gpu.limit / 8 / row_size + 1, MOST_ROWS);
  pq_job job;
  pq_device_begin(self->device, &job);
  pq_status status = PQ_OK;
  for (uint32_t first = 0; status == PQ_OK && first < groups->row_count; first += most) {
    column_rows *rows = read_columns(self, self->stage->outcomes, groups->columns, first,
                                     PQ_MIN(most, groups->row_count - first));
    pq_gpu_product product = {0};
    status = rows ? pq_stage_reduce_on_gpu(self, &job, &rows->reduction, &product, error)
                  : pq_no_memory(error);
    if (status == PQ_OK) status = pq_stage_deliver(self, &job, &product, self->sinks, error);
    if (status == PQ_OK) status = pq_context_check(self->device->context, error);
    pq_stage_free_product(self, &product);
    pq_free(rows);
  }
  pq_device_end(self->device, &job);
  return status;
}

/* A pq_group_visitor. The threads are busy with other partitions, so it uses only its own. */
static pq_status run_on_host(void *context, const pq_column *columns, uint32_t count,
                             pq_error *error) {
  pq_stage_run *self = context;
  column_rows *rows = read_columns(self, self->stage->outcomes, columns, 0, count);
  if (!rows) return pq_no_memory(error);
  pq_job job;
  pq_device_begin(self->device, &job);
  job.crew.threads = 1;
  pq_status status = pq_cpu_reduce(&job, &rows->reduction, self->sinks, error);
  pq_device_end(self->device, &job);
  pq_free(rows);
  return status;
}

/* With no keys, even no rows are a group. */
static pq_status run_empty_group(pq_stage_run *self, const pq_grouping *shape, pq_error *error) {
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

pq_status pq_stage_run_groups(pq_stage_run *self, pq_operator *source, pq_error *error) {
  pq_chunk *on_gpu = NULL;
  pq_status status = pq_operator_finish(source, &on_gpu, error);
  if (status == PQ_OK && on_gpu) {
    status = run_on_gpu(self, on_gpu, error);
  } else if (status == PQ_OK && source->shape->key_count == 0 && !source->groups.partials->chunks) {
    status = run_empty_group(self, source->shape, error);
  } else if (status == PQ_OK) {
    status = pq_groups_drain(&source->groups, run_on_host, self, error);
  }
  pq_chunks_free(on_gpu);
  pq_operator_close(source);
  pq_account_settle(&self->device->context->on_gpu);
  return status;
}
