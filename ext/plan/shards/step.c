#include "plan/shards/step.h"

#include "base/memory.h"
#include "plan/shards/cut.h"
#include "plan/shards/fingerprint.h"
#include "scan/prune/prune.h"

pq_status pq_shard_step_start(pq_shard_step *self, pq_settings *settings, pq_error *error) {
  self->manifest.is_recording = self->kind == PQ_STEP_PLAN;
  settings->manifest = &self->manifest;
  return pq_manifest_check(&self->manifest, error);
}

void pq_shard_step_free(pq_shard_step *self) {
  if (self->manifest.is_recording) pq_free(self->manifest.bytes);
  pq_free(self->weights);
  pq_free(self->output.bytes);
  *self = (pq_shard_step){0};
}

/* ---- The plan step */

/* A file that its path rules out weighs nothing, or one shard might get all that are left. */
static pq_status weigh(pq_shard_step *self, const pq_table *table, const pq_filter *filter,
                       pq_error *error) {
  pq_file_set set;
  pq_status status = pq_file_set_open(&set, table, NULL, &(pq_watch){0}, error);
  if (status == PQ_OK) status = pq_prune_files(&set, table, filter, error);
  if (status == PQ_OK) self->weights = pq_calloc(set.count, sizeof *self->weights);
  if (status == PQ_OK && !self->weights) status = pq_no_memory(error);
  if (status == PQ_OK) self->file_count = set.count;
  for (uint64_t i = set.first; status == PQ_OK && i < set.count; i += set.step) {
    if (!pq_file_set_is_pruned(&set, i))
      self->weights[i] = PQ_MAX(pq_manifest_file_size(table, (uint32_t)i), 1);
  }
  pq_file_set_close(&set);
  return status;
}

pq_status pq_shard_step_plan_scan(pq_shard_step *self, const pq_table *table, pq_error *error) {
  return weigh(self, table, &(pq_filter){0}, error);
}

static pq_status plan(pq_shard_step *self, const pq_query *root, pq_error *error) {
  pq_cut cut;
  pq_status status = root->cautious_plan ? pq_find_cut(root->cautious_plan, &cut, error) : PQ_OK;
  if (status == PQ_OK) status = pq_find_cut(root, &cut, error);
  if (status != PQ_OK) return status;
  self->fingerprint = pq_plan_fingerprint(root);
  self->takes_risks = root->cautious_plan != NULL;
  pq_filter filter = {.conditions = cut.scan->conditions,
                      .condition_count = cut.scan->condition_count};
  return weigh(self, cut.scan->table, &filter, error);
}

/* ---- The other steps */

/* No step may turn to the cautious plan by itself, since its states are not those of the others. */
static void choose_plan(pq_query *root, bool is_cautious) {
  if (is_cautious && root->cautious_plan) {
    pq_arena arena = root->arena;
    *root = *root->cautious_plan;
    root->arena = arena;
    root->all[0] = root;
  }
  root->cautious_plan = NULL;
}

/* The first shard has the arms of a UNION ALL that come before the shared one, and the last shard
 * those after it. */
static void share_arms(const pq_shard_step *self, pq_query *all, const pq_query *shared) {
  uint32_t place = 0;
  while (all->children[place] != shared) place++;
  if (!self->is_last) all->child_count = place + 1;
  if (self->number == 0) return;
  all->children += place;
  all->child_count -= place;
}

static void make_partial(pq_shard_step *self, pq_query *root, pq_cut cut) {
  for (uint32_t i = 0; i < root->query_count; i++) {
    if (pq_scan_same_files(cut.scan, root->all[i])) root->all[i]->shard = self;
  }
  for (pq_query *child = cut.scan; child != cut.query;) {
    pq_query *parent = pq_find_parent(root, child);
    parent->shard = self;
    if (parent->source == PQ_SOURCE_QUERIES) share_arms(self, parent, child);
    child = parent;
  }
  pq_query *top = root->partial_top = cut.query;
  /* Any shard may have the rows before the offset. Sorted rows take their terms with them. */
  if (top->limit > 0) top->limit += PQ_MIN(top->offset, PQ_NO_LIMIT - top->limit);
  top->offset = 0;
  if (top->stage_count == 1 && top->term_count > 0)
    top->column_count = top->stages->program.output_count;
}

pq_status pq_shard_step_apply(pq_shard_step *self, pq_query *root, pq_error *error) {
  if (self->kind == PQ_STEP_PLAN) return plan(self, root, error);
  if (pq_plan_fingerprint(root) != self->fingerprint) {
    return pq_fail(error, PQ_IO,
                   "the query has other columns or another plan than where it was planned: a file "
                   "has changed, or the workers have different builds of parquet_gpu");
  }
  choose_plan(root, self->is_cautious);
  pq_cut cut;
  pq_status status = pq_find_cut(root, &cut, error);
  if (status != PQ_OK) return status;
  if (self->kind == PQ_STEP_PARTIAL) {
    make_partial(self, root, cut);
  } else {
    cut.query->source = PQ_SOURCE_PARTIALS;
    cut.query->shard = self;
  }
  return PQ_OK;
}
