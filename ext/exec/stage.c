#include "exec/stage.h"

#include "base/memory.h"
#include "exec/stream.h"

static bool add_guard(pq_stage_run *self) {
  pq_program *program = &self->program;
  pq_step *steps =
      pq_arena_alloc(&self->arena, program->step_count + PQ_GUARD_STEPS, sizeof *steps);
  if (!steps) return false;
  steps[0] = (pq_step){.op = PQ_OP_READ, .index = program->reader_count++};
  steps[1] = (pq_step){.op = PQ_OP_KEEP};
  for (uint32_t i = 0; i < program->step_count; i++) steps[PQ_GUARD_STEPS + i] = program->steps[i];
  program->steps = steps;
  program->step_count += PQ_GUARD_STEPS;
  program->register_count = PQ_MAX(program->register_count, 1);
  return true;
}

bool pq_identity_program(pq_arena *arena, uint32_t count, pq_program *out) {
  pq_step *steps = pq_arena_alloc(arena, 2ULL * count + 1, sizeof *steps);
  for (size_t i = 0; steps && i < count; i++) {
    steps[2 * i] = (pq_step){.op = PQ_OP_READ, .index = (uint32_t)i};
    steps[2 * i + 1] = (pq_step){.op = PQ_OP_OUTPUT, .index = (uint32_t)i};
  }
  *out = (pq_program){.steps = steps,
                      .step_count = 2 * count,
                      .register_count = 1,
                      .reader_count = count,
                      .output_count = count};
  return steps != NULL;
}

pq_status pq_stage_open(pq_stage_run *self, pq_plan_run *run, const pq_stage *stage,
                        bool is_guarded, pq_error *error) {
  *self = (pq_stage_run){.stage = stage,
                         .device = &run->device,
                         .program = stage->program,
                         .is_guarded = is_guarded,
                         .published = &run->filters,
                         .reduction = {.program = &self->program,
                                       .inputs = &self->inputs,
                                       .groupings = stage->groupings,
                                       .grouping_count = stage->grouping_count,
                                       .fallback = run->fallback}};
  uint32_t count = 0;
  for (uint32_t i = 0; i < stage->program.step_count; i++) {
    const pq_step *step = &stage->program.steps[i];
    if (step->op == PQ_OP_MAY_JOIN) count = PQ_MAX(count, step->index + 1);
  }
  self->reduction.filter_count = count;
  if (count > 0) {
    self->filters[0] = pq_calloc(2ULL * count, sizeof(pq_key_filter));
    if (!self->filters[0]) return pq_no_memory(error);
    self->filters[1] = self->filters[0] + count;
  }
  bool is_made = (!is_guarded || add_guard(self)) &&
                 pq_identity_program(&self->arena, self->program.reader_count, &self->inputs);
  return is_made ? PQ_OK : pq_no_memory(error);
}

pq_status pq_stage_aim(pq_stage_run *self, pq_operator *operators, pq_operator *sort,
                       pq_error *error) {
  const pq_stage *stage = self->stage;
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

void pq_stage_close(pq_stage_run *self) {
  pq_free(self->filters[0]);
  pq_arena_free(&self->arena);
}

/* ---- Running */

static pq_status reduce_on_host(pq_stage_run *self, pq_job *job, const pq_reduction *reduction,
                                pq_stage_product *out, pq_error *error) {
  out->has_delivered = self->targets != NULL;
  if (self->targets) return pq_cpu_reduce(job, reduction, self->sinks, error);
  pq_stream stream;
  pq_stream_open(&stream, self->device->context, job, self->program.output_count,
                 reduction->row_count);
  pq_status status = pq_cpu_reduce(job, reduction, &(pq_cpu_sink *){&stream.sink}, error);
  out->chunks = pq_stream_close(&stream);
  return status;
}

typedef struct deferral {
  pq_stage_run *stage;
  pq_job *job;
  pq_chunk **end; /* of the product's list */
} deferral;

static pq_status run_deferred(void *context, const pq_chunk *window, pq_error *error) {
  deferral *own = context;
  pq_stage_product part;
  pq_status status = pq_stage_reduce_columns(own->stage, own->job, NULL, window, 0,
                                             window->row_count, &part, error);
  *own->end = part.chunks;
  own->end = pq_chunks_end(own->end);
  return status;
}

/* Give the GPU's chunks to the targets, if there are any, and run its deferred rows on the host. */
static pq_status deliver(pq_stage_run *self, pq_job *job, pq_gpu_product *made,
                         pq_stage_product *out, pq_error *error) {
  pq_status status = PQ_OK;
  out->has_delivered = self->targets != NULL;
  for (uint32_t i = 0; status == PQ_OK && i < pq_reduction_sink_count(&self->reduction); i++) {
    if (!self->targets) out->chunks = made->chunks[i];
    if (self->targets && made->chunks[i])
      status = pq_operator_add(self->targets[i], made->chunks[i], error);
    made->chunks[i] = NULL;
  }
  if (status != PQ_OK || !made->deferred) return status;
  job->work.gpu_evaluated_rows -= made->deferred->row_count;
  return pq_device_visit(self->device, made->deferred, run_deferred,
                         &(deferral){self, job, pq_chunks_end(&out->chunks)}, error);
}

static pq_status reduce_on_gpu(pq_stage_run *self, pq_job *job, const pq_reduction *reduction,
                               pq_stage_product *out, pq_error *error) {
  uint32_t count = pq_reduction_sink_count(reduction);
  pq_gpu_product made = {.chunks = pq_calloc(count, sizeof(pq_chunk *)),
                         .room_per_row = __atomic_load_n(&self->room_per_row, __ATOMIC_RELAXED)};
  if (!made.chunks) return pq_no_memory(error);
  pq_backend_call call = pq_device_call(self->device, job);
  pq_status status = self->device->operators->reduce(&call, reduction, &made, error);
  __atomic_store_n(&self->room_per_row, made.room_per_row, __ATOMIC_RELAXED);
  out->fallback_count = made.fallback_count;
  if (status == PQ_OK) status = deliver(self, job, &made, out, error);
  for (uint32_t i = 0; i < count; i++) pq_chunks_free(made.chunks[i]);
  pq_free((void *)made.chunks);
  pq_chunks_free(made.deferred);
  pq_account_settle(call.keeper);
  return status;
}

pq_status pq_stage_reduce(pq_stage_run *self, pq_job *job, const pq_reduction *reduction,
                          bool is_on_gpu, pq_stage_product *out, pq_error *error) {
  *out = (pq_stage_product){0};
  pq_reduction own = *reduction;
  own.filters = self->filters[is_on_gpu];
  pq_status status = pq_key_filters_get(self->published, &self->program, is_on_gpu,
                                        self->filters[is_on_gpu], error);
  if (status == PQ_OK)
    status = (is_on_gpu ? reduce_on_gpu : reduce_on_host)(self, job, &own, out, error);
  if (status == PQ_OK) return PQ_OK;
  pq_chunks_free(out->chunks);
  out->chunks = NULL;
  return status;
}

/* Whether these sums, which are on the host, are just the integers in their column. Those are read
 * a vector at a time. */
static bool are_plain_sums(const pq_outcome_source *sums, uint32_t count) {
  bool is_mixed = sums->kind == PQ_OUTCOME_MIXED_SUM;
  if ((sums->kind != PQ_OUTCOME_SUM && !is_mixed) || sums->column.width != 1 ||
      sums->column.first_digit != PQ_UNIT_DIGIT) {
    return false;
  }
  bool is_odd = false;
  for (size_t i = 0; i < count; i++) is_odd |= sums->counts[i] - 1 >= (uint64_t)PQ_MOST_SUMMANDS;
  size_t stride = sums->other.end - sums->other.first;
  for (size_t i = 0; is_mixed && i < count; i++) is_odd |= sums->other.digits[i * stride] != 0;
  return !is_odd;
}

pq_status pq_stage_reduce_columns(pq_stage_run *self, pq_job *job, const pq_outcome *outcomes,
                                  const pq_chunk *chunk, uint32_t first, uint32_t count,
                                  pq_stage_product *out, pq_error *error) {
  const pq_column *columns = chunk->columns;
  pq_reader *readers = pq_calloc(self->program.reader_count, sizeof *readers);
  *out = (pq_stage_product){0};
  if (!readers) return pq_no_memory(error);
  for (uint32_t i = 0; i < self->program.reader_count; i++) {
    pq_outcome outcome = outcomes ? outcomes[i] : (pq_outcome){PQ_OUTCOME_VALUE, i, 0, 0};
    readers[i].kind = PQ_READ_OUTCOME;
    readers[i].outcome =
        (pq_outcome_source){.column = pq_column_from(columns[outcome.column], first),
                            .counts = columns[outcome.count].words + first,
                            .other = pq_column_sum(&columns[outcome.other], first),
                            .kind = outcome.kind};
    if (!chunk->is_on_gpu && are_plain_sums(&readers[i].outcome, count))
      readers[i].outcome.kind = PQ_OUTCOME_VALUE;
  }
  pq_reduction reduction = self->reduction;
  reduction.stretches = &(pq_stretch){.row_count = count};
  reduction.readers = readers;
  reduction.stretch_count = 1;
  reduction.row_count = count;
  pq_status status = pq_stage_reduce(self, job, &reduction, chunk->is_on_gpu, out, error);
  pq_free(readers);
  return status;
}
