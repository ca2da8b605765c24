#include "scan/filter/selection.h"

#include "base/memory.h"
#include "job/selection.h"
#include "scan/prune/prune.h"

/* False if the segment's file does not store the column. */
static bool find_rule(const pq_batch *batch, const pq_segment *segment, uint32_t place,
                      pq_rule *out) {
  const pq_projection *projection = batch->projection;
  const pq_node *node =
      place < projection->column_count ? segment->group->input->nodes[place] : NULL;
  if (node) *out = segment->group->input->rules[place];
  return node != NULL;
}

static bool has_url_copy(const pq_batch *batch, uint32_t place, const pq_rule *rule) {
  const pq_projection *projection = batch->projection;
  return projection->url_copies[place] &&
         (rule->kind == PQ_RULE_TEXT || rule->kind == PQ_RULE_BLOB) &&
         !projection->table->columns[projection->columns[place]].is_url_decoded;
}

/* How many stored times may be read as one, less 1. */
static uint32_t spread_of(const pq_rule *rule) {
  pq_rule_kind kind = pq_rule_stored_kind(rule);
  bool has_unit = kind == PQ_RULE_TIME || kind == PQ_RULE_TIMESTAMP || kind == PQ_RULE_INT96;
  if (!has_unit || !rule->mapping.times_as_integers) return 0;
  uint32_t ratio = 1;
  int stored = kind == PQ_RULE_INT96 ? PQ_NANOS : (int)rule->logical.unit;
  for (int unit = (int)rule->mapping.time_unit; unit < stored; unit++) ratio *= 1000;
  return ratio - 1;
}

/* False if the back end cannot choose the top rows of the segment, or that would not pay. */
static bool plan_top(const pq_batch *batch, const pq_segment *segment, pq_top *out) {
  const pq_top_hint *hint = &batch->projection->filter->top;
  pq_rule rule;
  if (hint->count == 0 || hint->count > segment->row_count / 32 ||
      !find_rule(batch, segment, pq_projection_find(batch->projection, hint->column), &rule) ||
      !pq_keying_for(&rule, hint->collation, &out->keying)) {
    return false;
  }
  out->count = hint->count;
  out->is_descending = hint->is_descending;
  out->spread = spread_of(&rule);
  return true;
}

bool pq_batch_keeps_few(const pq_batch *batch) {
  return batch->projection->filter &&
         !__atomic_load_n(&batch->scan_state->keeps_many, __ATOMIC_RELAXED) &&
         plan_top(batch, batch->segments, &(pq_top){0});
}

/* Until the leaves are numbered, tests and tops name columns by their place in the projection. */
static pq_status plan_segment(pq_batch *batch, uint32_t index, pq_error *error) {
  pq_filter *filter = batch->projection->filter;
  pq_selection *selection = batch->jobs[PQ_JOB_TESTED].selection;
  pq_selection_part *part = &selection->parts[index];
  pq_segment *segment = &batch->segments[index];
  uint8_t *jobs = pq_batch_jobs_of(batch, index);
  pq_rule rule;
  *part = (pq_selection_part){.row_count = segment->row_count, .first_test = selection->test_count};
  /* What the GPU chooses in place stays there, so rows that are for the host are tested there. */
  segment->needs_host =
      batch->is_in_place && batch->backend->is_gpu && !batch->jobs[PQ_JOB_TESTED].stays_on_gpu;
  if (segment->needs_host) return PQ_OK;

  for (uint32_t i = 0; i < filter->condition_count; i++) {
    const pq_condition *condition = &filter->conditions[i];
    uint32_t place = pq_projection_find(batch->projection, condition->column);
    const pq_predicate *predicate = NULL;
    if (condition->only_prunes) continue;
    if (find_rule(batch, segment, place, &rule)) {
      if (condition->is_of_copy && !has_url_copy(batch, place, &rule)) continue;
      pq_status status = pq_filter_predicate(filter, i, &rule, &predicate, error);
      if (status != PQ_OK) return status;
    } else if (condition->column != PQ_COLUMN_ROWID ||
               pq_rowids_all_hold(condition, pq_segment_first_rowid(segment), segment->row_count)) {
      continue; /* the condition has one result for the whole segment */
    }
    segment->needs_host |= !predicate && condition->needle_size == 0;
    if (!predicate) continue;
    jobs[place] = PQ_JOB_TESTED;
    selection->tests[selection->test_count++] =
        (pq_leaf_test){place, condition->is_of_copy, predicate};
    part->test_count++;
  }

  /* The back end may choose the top rows only if the residual filter will not drop any
   * afterwards. */
  part->top_leaf = pq_projection_find(batch->projection, filter->top.column);
  if (!segment->needs_host && plan_top(batch, segment, &part->top))
    jobs[part->top_leaf] = PQ_JOB_TESTED;
  batch->is_filtered |= part->test_count > 0 || part->top.count > 0;
  return PQ_OK;
}

static uint32_t count_before(const uint8_t *jobs, uint32_t place, pq_job_role role) {
  uint32_t count = 0;
  for (uint32_t i = 0; i < place; i++) count += jobs[i] == role;
  return count;
}

static void number_leaves(pq_batch *batch) {
  pq_selection *selection = batch->jobs[PQ_JOB_TESTED].selection;
  uint32_t columns = batch->projection->column_count;
  uint32_t first = 0;
  selection->is_in_place = batch->is_in_place;
  for (uint32_t i = 0; i < batch->segment_count; i++) {
    pq_selection_part *part = &selection->parts[i];
    uint8_t *jobs = pq_batch_jobs_of(batch, i);
    for (uint32_t place = 0; place < columns; place++) {
      const pq_node *node = batch->segments[i].group->input->nodes[place];
      if (jobs[place] == PQ_JOB_WHOLE && node && !pq_is_nested(node))
        jobs[place] = batch->is_in_place ? PQ_JOB_TESTED : PQ_JOB_GATHERED;
    }
    for (uint32_t k = part->first_test; k < part->first_test + part->test_count; k++) {
      selection->tests[k].leaf =
          first + count_before(jobs, selection->tests[k].leaf, PQ_JOB_TESTED);
    }
    part->top_leaf = first + count_before(jobs, part->top_leaf, PQ_JOB_TESTED);
    part->first_leaf = first;
    first += part->leaf_count = count_before(jobs, columns, PQ_JOB_TESTED);
  }
}

static pq_selection *add_selection(pq_job *job, uint32_t part_count, size_t most_tests) {
  pq_selection *selection = job->selection = pq_calloc(1, sizeof *selection);
  if (!selection) return NULL;
  selection->part_count = part_count;
  selection->parts = pq_calloc(part_count, sizeof *selection->parts);
  selection->tests = pq_calloc(most_tests, sizeof *selection->tests);
  return selection->parts && selection->tests ? selection : NULL;
}

pq_status pq_batch_plan_selection(pq_batch *batch, pq_error *error) {
  size_t most_tests = (size_t)batch->segment_count * batch->projection->filter->condition_count;
  if (!add_selection(&batch->jobs[PQ_JOB_TESTED], batch->segment_count, most_tests))
    return pq_no_memory(error);
  pq_status status = PQ_OK;
  for (uint32_t i = 0; status == PQ_OK && i < batch->segment_count; i++)
    status = plan_segment(batch, i, error);
  if (status == PQ_OK && batch->is_filtered) number_leaves(batch);
  return status;
}

pq_status pq_batch_apply_selection(pq_batch *batch, pq_error *error) {
  const pq_selection_part *chosen = batch->jobs[PQ_JOB_TESTED].selection->parts;
  pq_job *job = &batch->jobs[PQ_JOB_GATHERED];
  pq_selection *selection = add_selection(job, batch->segment_count, 0);
  if (!selection) return pq_no_memory(error);
  for (uint32_t i = 0, first = 0; i < batch->segment_count; i++) {
    pq_segment *segment = &batch->segments[i];
    segment->kept = chosen[i].kept;
    segment->positions = chosen[i].positions;
    segment->needs_host |= chosen[i].is_unsure;
    uint32_t count =
        count_before(pq_batch_jobs_of(batch, i), batch->projection->column_count, PQ_JOB_GATHERED);
    selection->parts[i] = (pq_selection_part){.first_leaf = first,
                                              .leaf_count = count,
                                              .kept = segment->kept,
                                              .positions = segment->positions};
    first += count;
    if (batch->projection->filter->top.count > 0 && segment->kept > segment->row_count / 16)
      __atomic_store_n(&batch->scan_state->keeps_many, true, __ATOMIC_RELAXED);
  }
  uint32_t page_count = job->plan.page_count;
  pq_status status = pq_job_skip_pages(job, error);
  batch->pages_skipped = page_count - job->plan.page_count;
  return status;
}
