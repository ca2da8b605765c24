#include "exec/shards/partial_step.h"

#include "base/memory.h"
#include "exec/execution.h"
#include "exec/shards/partial_format.h"
#include "exec/transfer.h"

typedef struct partial_step {
  pq_producer base;
  pq_plan_run *run;
  const pq_query *query;
  pq_producer *execution;      /* NULL once it has been written */
  const pq_grouping *grouping; /* whose groups are being written */
  pthread_mutex_t lock;        /* guards the output */
} partial_step;

/* A pq_group_visitor. */
static pq_status write_groups(void *context, const pq_column *columns, uint32_t count,
                              pq_error *error) {
  partial_step *self = context;
  const pq_grouping *grouping = self->grouping;
  pthread_mutex_lock(&self->lock);
  pq_status status = pq_partial_write(&self->query->shard->output, grouping->target, columns,
                                      grouping->key_count + grouping->state_count, count, error);
  pthread_mutex_unlock(&self->lock);
  return status;
}

static pq_status write_window(void *context, const pq_chunk *window, pq_error *error) {
  return write_groups(context, window->columns, window->row_count, error);
}

/* Each group is written once, however many batches had it. */
static pq_status write_operator(partial_step *self, pq_operator *source, pq_error *error) {
  pq_chunk *on_gpu = NULL;
  pq_status status = pq_operator_finish(source, &on_gpu, error);
  if (status == PQ_OK) {
    status = on_gpu ? pq_device_visit(source->device, on_gpu, write_window, self, error)
                    : pq_groups_drain(&source->groups, write_groups, self, error);
  }
  pq_chunks_free(on_gpu);
  pq_operator_close(source);
  pq_context_settle(&self->run->context);
  return status;
}

static pq_status write_all_groups(partial_step *self, pq_error *error) {
  const pq_stage *first = self->query->stages;
  pq_operator *operators = NULL;
  pq_status status = pq_execution_feed_groups(self->execution, &operators, error);
  for (uint32_t i = 0; status == PQ_OK && i < first->grouping_count; i++) {
    self->grouping = &first->groupings[i];
    status = write_operator(self, &operators[self->grouping->target], error);
  }
  return status;
}

static pq_status write_rows(partial_step *self, pq_error *error) {
  pq_status status = PQ_OK;
  pq_chunk *chunks = NULL;
  while (status == PQ_OK) {
    if (!chunks) status = self->execution->next(self->execution, &chunks, error);
    if (status == PQ_OK && chunks)
      status = pq_fetch_first_chunk(&self->run->device, &chunks, error);
    if (status != PQ_OK || !chunks) break;
    pq_chunk *first = chunks;
    chunks = first->next;
    first->next = NULL;
    status = pq_partial_write(&self->query->shard->output, 0, first->columns,
                              self->query->column_count, first->row_count, error);
    pq_chunks_free(first);
    pq_context_settle(&self->run->context);
  }
  pq_chunks_free(chunks);
  return status;
}

static pq_status next(pq_producer *base, pq_chunk **out, pq_error *error) {
  partial_step *self = (partial_step *)base;
  *out = NULL;
  if (!self->execution || self->query->limit == 0) return PQ_OK;
  pq_status status =
      self->query->stage_count > 1 ? write_all_groups(self, error) : write_rows(self, error);
  pq_producer_close(&self->execution);
  return status;
}

static void close_step(pq_producer *base) {
  partial_step *self = (partial_step *)base;
  pq_producer_close(&self->execution);
  pthread_mutex_destroy(&self->lock);
  pq_free(self);
}

pq_status pq_partial_step_open(pq_plan_run *run, const pq_query *top, pq_producer **out,
                               pq_error *error) {
  partial_step *self = pq_malloc(sizeof *self);
  *out = (pq_producer *)self;
  if (!self) return pq_no_memory(error);
  *self = (partial_step){.base = {next, close_step}, .run = run, .query = top};
  pthread_mutex_init(&self->lock, NULL);
  top->shard->output.size = 0; /* the CPU may be taking over from a GPU that has failed */
  pq_demand demand = {.wants_all = true, .wants_host = true};
  return pq_execution_open(run, top, demand, NULL, &self->execution, error);
}
