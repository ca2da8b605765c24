#include "scan/batch.h"

#include "base/clock.h"
#include "base/memory.h"
#include "scan/render.h"

pq_batch *pq_batch_create(pq_engine *engine, const pq_projection *projection, const pq_crew *crew) {
  pq_batch *batch = pq_calloc(1, sizeof *batch);
  if (!batch) return NULL;
  atomic_init(&batch->references, 1);
  batch->engine = pq_engine_retain(engine);
  batch->projection = projection;
  batch->job = (pq_job){.crew = *crew,
                        .host = {.budget = &engine->host},
                        .gpu = {.budget = &engine->gpu},
                        .piece_size = engine->piece_size};
  return batch;
}

void pq_batch_reset(pq_batch *batch) {
  pq_free(batch->vectors);
  batch->vectors = NULL;
  pq_buffer_give(&batch->job.host, &batch->text);
  pq_buffer_give(&batch->job.host, &batch->text_index);
  pq_job_clear(&batch->job);
}

void pq_batch_release(pq_batch *batch) {
  if (!batch || atomic_fetch_sub(&batch->references, 1) > 1) return;
  pq_batch_reset(batch);
  for (uint32_t i = 0; i < batch->segment_count; i++) pq_group_release(batch->segments[i].group);
  pq_free(batch->segments);
  pq_engine_release(batch->engine);
  pq_free(batch);
}

pq_status pq_batch_add(pq_batch *batch, const pq_segment *segment, pq_error *error) {
  if (!pq_grow(&batch->segments, &batch->segment_capacity, batch->segment_count + 1,
               sizeof *segment)) {
    return pq_no_memory(error);
  }
  pq_group_retain(segment->group);
  batch->segments[batch->segment_count++] = *segment;
  return PQ_OK;
}

pq_status pq_batch_halve(pq_batch *batch, pq_batch *rest, pq_error *error) {
  if (batch->segment_count == 1) {
    pq_segment *kept = &batch->segments[0];
    uint32_t half = kept->row_count / 2;
    pq_segment moved = {kept->group, kept->first_row + half, kept->row_count - half};
    kept->row_count = half;
    return pq_batch_add(rest, &moved, error);
  }
  uint32_t half = batch->segment_count / 2;
  for (uint32_t i = half; i < batch->segment_count; i++) {
    pq_status status = pq_batch_add(rest, &batch->segments[i], error);
    if (status != PQ_OK) return status;
  }
  while (batch->segment_count > half) {
    pq_group_release(batch->segments[--batch->segment_count].group);
  }
  return PQ_OK;
}

pq_status pq_batch_build(pq_batch *batch, const pq_chunk_tools *tools, pq_error *error) {
  pq_status status = PQ_OK;
  for (uint32_t i = 0; i < batch->segment_count; i++) {
    const pq_segment *segment = &batch->segments[i];
    pq_group *group = segment->group;
    batch->job.may_split = i > 0 || segment->row_count > 1;
    for (uint32_t leaf = 0; status == PQ_OK && leaf < group->input->leaf_count; leaf++) {
      status =
          pq_chunk_add_to_job(&group->chunks[leaf], segment->first_row,
                              segment->first_row + segment->row_count, tools, &batch->job, error);
    }
  }
  return status;
}

static bool has_nested_column(const pq_batch *batch) {
  const pq_input *input = batch->segments[0].group->input;
  for (uint32_t i = 0; i < batch->projection->column_count; i++) {
    const pq_node *node = input->nodes[i];
    if (node && (!node->is_leaf || node->repetition == PQ_REPEATED)) return true;
  }
  return false;
}

bool pq_batch_reserve(pq_batch *batch, double surprise, bool force) {
  pq_job *job = &batch->job;
  pq_need need = batch->backend->need(batch->backend, &job->cost);
  uint64_t likely = (uint64_t)((double)need.host * surprise);
  /* Until a batch has shown otherwise, JSON is taken to be as large as the arrays. */
  if (surprise <= 1 && has_nested_column(batch)) likely += job->cost.output;
  if (pq_account_reserve(&job->host, need.host, force) &&
      pq_account_reserve(&job->gpu, need.gpu, force) &&
      (pq_account_reserve(&job->host, likely, false) || force)) {
    return true;
  }
  pq_account_settle(&job->host);
  pq_account_settle(&job->gpu);
  return false;
}

/* A file that was written to meanwhile explains any fault, and spoils any rows. */
static pq_status check_files(const pq_batch *batch, pq_status status, pq_error *error) {
  const pq_file *checked = NULL;
  for (uint32_t i = 0; i < batch->segment_count; i++) {
    const pq_file *file = batch->segments[i].group->input->file;
    if (file != checked && pq_source_check(&file->source, error) != PQ_OK) {
      pq_error_prefix(error, "%s: ", file->path);
      return PQ_IO;
    }
    checked = file;
  }
  return status;
}

static pq_status make_vectors(pq_batch *batch, pq_error *error) {
  const pq_projection *projection = batch->projection;
  pq_vector *vector =
      pq_calloc((size_t)batch->segment_count * projection->column_count, sizeof *vector);
  if (!vector) return pq_no_memory(error);
  batch->vectors = vector;
  uint32_t leaf = 0;
  for (uint32_t i = 0; i < batch->segment_count; i++) {
    const pq_input *input = batch->segments[i].group->input;
    for (uint32_t column = 0; column < projection->column_count; column++, vector++) {
      const pq_node *node = input->nodes[column];
      if (!node) {
        *vector = input->constants[column];
        continue;
      }
      vector->rule = pq_rule_for(node, &projection->table->options.mapping);
      if (vector->rule.kind != PQ_RULE_NESTED) vector->array = batch->job.arrays[leaf];
      leaf += node->leaf_count;
    }
  }
  return PQ_OK;
}

static void count(const pq_batch *batch) {
  const pq_job *job = &batch->job;
  pq_stats part = {.on_gpu = job->work.gpu_pages > 0, .batches = 1, .work = job->work};
  for (uint32_t i = 0; i < job->piece_count; i++) part.bytes_read += job->pieces[i].size;
  for (uint32_t i = 0; i < batch->segment_count; i++) {
    part.row_groups_read += batch->segments[i].first_row == 0;
    part.rows_decoded += batch->segments[i].row_count;
  }
  pq_engine_count(batch->engine, &part);
}

pq_status pq_batch_run(pq_batch *batch, double *surprise, pq_error *error) {
  pq_job *job = &batch->job;
  pq_status status = PQ_OK;
  if (job->plan.page_count > 0) {
    status = check_files(batch, batch->backend->decode(batch->backend, job, error), error);
  }
  if (status == PQ_GPU || status == PQ_NO_MEMORY) {
    pq_error_prefix(error, "%s: ", batch->segments[0].group->input->file->path);
  }
  if (status == PQ_OK) status = make_vectors(batch, error);
  uint64_t text_memory = 0, clock = pq_now_ns();
  if (status == PQ_OK) status = pq_render(batch, &text_memory, error);
  if (status != PQ_OK) return status;
  if (text_memory > 0) job->work.render_ns = pq_lap_ns(&clock);

  count(batch);
  uint64_t expected = batch->backend->need(batch->backend, &job->cost).host;
  uint64_t unexpected = job->output_size - PQ_MIN(job->output_size, job->cost.output);
  *surprise = 1 + (double)(unexpected + text_memory) / (double)(expected + 1);
  pq_buffer_give(&job->host, &job->sealed);
  pq_account_settle(&job->host);
  pq_account_settle(&job->gpu);
  return PQ_OK;
}
