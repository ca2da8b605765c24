#include "exec/shards/partial_source.h"

#include "base/memory.h"
#include "exec/shards/partial_format.h"

typedef struct partial_source {
  pq_producer base;
  const pq_shard_step *step;
  pq_stage_run *stage;
  uint32_t shard;
  size_t offset; /* in that shard's bytes */
} partial_source;

/* Sorted rows have no target, and their stage has only one sink. */
static pq_cpu_sink *find_sink(const pq_stage_run *stage, uint32_t target) {
  uint32_t place = 0;
  while (place + 1 < stage->stage->grouping_count &&
         stage->stage->groupings[place].target != target)
    place++;
  return stage->sinks[place];
}

static pq_status next(pq_producer *base, pq_chunk **out, pq_error *error) {
  partial_source *self = (partial_source *)base;
  pq_stage_run *stage = self->stage;
  pq_status status = PQ_OK;
  for (*out = NULL; status == PQ_OK && !*out && self->shard < self->step->partial_count;) {
    const pq_partial *partial = &self->step->partials[self->shard];
    if (self->offset == partial->size) {
      self->shard++;
      self->offset = 0;
      continue;
    }
    uint32_t target = 0;
    status = pq_partial_read(partial, &self->offset, stage->device, &target, out, error);
    if (status == PQ_OK) status = pq_context_check(stage->device->context, error);
    if (status == PQ_OK && !stage->targets) break;
    if (status == PQ_OK) status = pq_cpu_sink_absorb(find_sink(stage, target), *out, error);
    pq_chunks_free(*out);
    *out = NULL;
    pq_context_settle(stage->device->context);
  }
  return status;
}

static void close_source(pq_producer *base) { pq_free(base); }

pq_status pq_partial_source_open(const pq_query *query, pq_stage_run *stage, pq_producer **out,
                                 pq_error *error) {
  partial_source *self = pq_malloc(sizeof *self);
  *out = (pq_producer *)self;
  if (!self) return pq_no_memory(error);
  *self = (partial_source){.base = {next, close_source}, .step = query->shard, .stage = stage};
  return PQ_OK;
}
