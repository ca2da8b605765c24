#include "plan/shards/fingerprint.h"

#include "base/mix.h"
#include "parquet_gpu.h"

/* Fields go in one by one, since the bytes between them may be anything. */
#define MIX(hash, ...) \
  pq_mix_bytes(hash, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

static uint64_t mix_text(uint64_t hash, const char *text) {
  return pq_mix_bytes(hash, text, strlen(text));
}

static uint64_t mix_table(uint64_t hash, const pq_table *table) {
  for (uint32_t i = 0; i < table->column_count; i++) {
    const pq_type *type = &table->columns[i].type;
    hash = mix_text(mix_text(hash, table->columns[i].name), table->columns[i].declared);
    hash = MIX(hash, type->kind, (uint64_t)type->scale, type->is_utc, type->has_fraction,
               pq_type_collation(type));
  }
  return hash;
}

static uint64_t mix_program(uint64_t hash, const pq_program *program) {
  for (uint32_t i = 0; i < program->step_count; i++) {
    const pq_step *step = &program->steps[i];
    hash = MIX(hash, step->op, step->out, step->a, step->b, step->c, step->index, step->count);
  }
  return hash;
}

static uint64_t mix_stage(uint64_t hash, const pq_stage *stage) {
  hash = mix_program(hash, &stage->program);
  for (uint32_t i = 0; i < stage->grouping_count; i++) {
    const pq_grouping *grouping = &stage->groupings[i];
    hash = pq_mix_bytes(pq_mix(hash, grouping->target), grouping->keys,
                        grouping->key_count * sizeof *grouping->keys);
    for (uint32_t k = 0; k < grouping->state_count; k++)
      hash = MIX(hash, grouping->states[k].kind, grouping->states[k].input);
  }
  return hash;
}

static uint64_t mix_query(uint64_t hash, const pq_query *query) {
  hash = MIX(mix_text(hash, query->description), query->source, query->column_count, query->offset,
             query->limit, query->keeps_order);
  if (query->table) hash = mix_table(hash, query->table);
  hash = mix_program(hash, &query->join.condition);
  for (uint32_t i = 0; i < query->child_count; i++) hash = pq_mix(hash, query->children[i]->number);
  for (uint32_t i = 0; i < query->stages->program.reader_count; i++)
    hash = MIX(hash, query->inputs[i].column, query->inputs[i].tick, query->inputs[i].url_mode);
  for (uint32_t i = 0; i < query->stage_count; i++) hash = mix_stage(hash, &query->stages[i]);
  for (uint32_t i = 0; i < query->term_count; i++)
    hash = MIX(hash, query->terms[i].column, query->terms[i].is_descending);
  return hash;
}

uint64_t pq_plan_fingerprint(const pq_query *root) {
  uint64_t hash = mix_text(0, PARQUET_GPU_VERSION);
  for (const pq_query *plan = root; plan; plan = plan->cautious_plan) {
    for (uint32_t i = 0; i < plan->query_count; i++) hash = mix_query(hash, plan->all[i]);
  }
  return hash;
}
