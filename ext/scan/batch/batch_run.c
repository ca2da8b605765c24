#include "scan/batch/batch_run.h"

#include "base/clock.h"
#include "base/memory.h"
#include "job/claims.h"
#include "scan/batch/render.h"
#include "scan/filter/selection.h"

static pq_status add_to_jobs(pq_batch *batch, uint32_t index, const pq_column_chunk_tools *tools,
                             pq_error *error) {
  pq_segment *segment = &batch->segments[index];
  pq_column_chunk *chunk = segment->group->chunks;
  pq_status status = PQ_OK;
  segment->kept = segment->row_count;
  segment->positions = NULL;
  for (uint32_t column = 0; column < batch->projection->column_count; column++) {
    pq_job *job = &batch->jobs[pq_batch_jobs_of(batch, index)[column]];
    for (uint32_t left = pq_table_column_leaf_count(segment->group->input, column);
         status == PQ_OK && left > 0; left--) {
      status = pq_column_chunk_add_to_job(
          chunk++, segment->first_row, segment->first_row + segment->row_count, tools, job, error);
    }
  }
  return status;
}

static bool has_nested_column(const pq_batch *batch) {
  const pq_input *seen = NULL;
  for (uint32_t i = 0; i < batch->segment_count; i++) {
    const pq_input *input = batch->segments[i].group->input;
    for (uint32_t k = 0; input != seen && k < batch->projection->column_count; k++) {
      if (input->nodes[k] && pq_is_nested(input->nodes[k])) return true;
    }
    seen = input;
  }
  return false;
}

static bool has_routes(const pq_batch *batch) {
  for (uint32_t i = 0; i < batch->segment_count; i++) {
    if (batch->segments[i].group->input->routes) return true;
  }
  return false;
}

static bool may_stay_on_gpu(const pq_batch *batch) {
  const pq_sink *sink = batch->scan_state->sink;
  return sink && batch->backend->is_gpu && !batch->is_for_host &&
         __atomic_load_n(&sink->stays_on_gpu, __ATOMIC_RELAXED);
}

const pq_leaf_cache *pq_batch_cache(const pq_batch *batch) {
  return may_stay_on_gpu(batch) ? &batch->scan_state->gpu_cache : NULL;
}

bool pq_batch_uploads(const pq_batch *batch) {
  uint64_t pages = 0;
  for (int role = 0; role < PQ_JOB_COUNT; role++) pages += batch->jobs[role].plan.page_count;
  return batch->backend->is_gpu && pages > 0;
}

pq_need pq_batch_sink_need(const pq_batch *batch, uint64_t rows) {
  const pq_sink *sink = batch->scan_state->sink;
  if (!sink) return (pq_need){0};
  return (pq_need){rows * sink->row_need.host,
                   may_stay_on_gpu(batch) ? rows * sink->row_need.gpu : 0};
}

pq_status pq_batch_build(pq_batch *batch, const pq_column_chunk_tools *tools, pq_error *error) {
  if (batch->segment_count == 0) return PQ_OK;
  const pq_sink *sink = batch->scan_state->sink;
  bool stays = may_stay_on_gpu(batch);
  batch->is_in_place = sink && (sink->takes_leaves || has_routes(batch) ||
                                ((stays || !batch->backend->is_gpu) && !has_nested_column(batch) &&
                                 !pq_batch_keeps_few(batch)));
  for (int role = 0; role < PQ_JOB_COUNT; role++) {
    batch->jobs[role].may_split = batch->segment_count > 1 || batch->segments[0].row_count > 1;
    batch->jobs[role].stays_on_gpu = stays && batch->is_in_place;
    batch->jobs[role].counts_nulls =
        batch->jobs[role].stays_on_gpu && batch->scan_state->sink->takes_leaves;
    if (batch->backend->is_gpu && (role != PQ_JOB_WHOLE || batch->jobs[role].stays_on_gpu))
      batch->jobs[role].cache = batch->scan_state->gpu_cache;
  }
  batch->roles = pq_calloc(batch->segment_count, batch->projection->column_count);
  pq_status status = batch->roles ? PQ_OK : pq_no_memory(error);
  if (status == PQ_OK && batch->projection->filter) status = pq_batch_plan_selection(batch, error);
  for (uint32_t i = 0; status == PQ_OK && i < batch->segment_count; i++) {
    status = add_to_jobs(batch, i, tools, error);
  }
  return status;
}

/* Only the rows kept reach the host. While they are few, more batches can be under way. */
enum { FEW = 4 };

static bool is_filtered_on_gpu(const pq_batch *batch, int role) {
  return batch->backend->is_gpu && role != PQ_JOB_WHOLE && !batch->is_in_place;
}

static void settle(pq_batch *batch) {
  for (int role = 0; role < PQ_JOB_COUNT; role++) {
    pq_account_settle(&batch->jobs[role].host);
    pq_account_settle(&batch->jobs[role].gpu);
  }
}

bool pq_batch_reserve(pq_batch *batch, double underestimate, uint64_t most, bool force) {
  bool granted = true;
  uint64_t rows = 0;
  for (uint32_t i = 0; i < batch->segment_count; i++) rows += batch->segments[i].row_count;
  for (int role = 0; granted && role < PQ_JOB_COUNT; role++) {
    pq_job *job = &batch->jobs[role];
    pq_need need = batch->backend->need(batch->backend, &job->cost);
    if (is_filtered_on_gpu(batch, role) &&
        !__atomic_load_n(&batch->scan_state->keeps_many, __ATOMIC_RELAXED)) {
      need.host = job->cost.descriptors + job->cost.huge + job->cost.output / FEW;
    }
    if (job->stays_on_gpu) need.host = job->cost.descriptors + job->cost.huge;
    pq_need more = pq_batch_sink_need(batch, role == PQ_JOB_WHOLE ? rows : 0);
    if (role == PQ_JOB_WHOLE && batch->scan_state->sink && !job->stays_on_gpu)
      more.host += batch->scan_state->sink->host_need;
    need = (pq_need){need.host + more.host, need.gpu + more.gpu};
    uint64_t likely = (uint64_t)((double)need.host * underestimate);
    /* Until a batch has shown otherwise, JSON is taken to be as large as the arrays. */
    if (role == PQ_JOB_WHOLE && underestimate <= 1 && !batch->is_in_place &&
        has_nested_column(batch))
      likely += job->cost.output;
    granted = pq_account_reserve(&job->host, need.host, force) &&
              pq_account_reserve(&job->gpu, need.gpu, force) &&
              (pq_account_reserve(&job->host, likely, false) || force);
  }
  batch->reserved_size = 0;
  for (int role = 0; role < PQ_JOB_COUNT; role++)
    batch->reserved_size += batch->jobs[role].host.reserved;
  /* Reading ahead is no reason to evict. */
  granted = granted &&
            (force || (batch->reserved_size <= most &&
                       !(batch->backend->is_gpu && pq_budget_is_crowded(&batch->scan_state->gpu))));
  if (!granted) settle(batch);
  return granted;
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
  uint32_t leaves[PQ_JOB_COUNT] = {0};
  for (uint32_t i = 0; i < batch->segment_count; i++) {
    const pq_input *input = batch->segments[i].group->input;
    for (uint32_t column = 0; column < projection->column_count; column++, vector++) {
      const pq_node *node = input->nodes[column];
      if (!node) {
        *vector = input->constants[column];
        continue;
      }
      uint8_t role = pq_batch_jobs_of(batch, i)[column];
      vector->rule = input->rules[column];
      if (vector->rule.kind != PQ_RULE_NESTED && batch->segments[i].kept > 0) {
        vector->array = batch->jobs[role].arrays[leaves[role]];
      }
      leaves[role] += node->leaf_count;
    }
  }
  return PQ_OK;
}

static void count(const pq_batch *batch) {
  pq_stats part = {.batches = 1, .pages_skipped = batch->pages_skipped};
  for (const pq_job *job = batch->jobs; job < batch->jobs + PQ_JOB_COUNT; job++) {
    pq_work_add(&part.work, &job->work);
    for (uint32_t i = 0; i < job->piece_count; i++) part.bytes_read += job->pieces[i].size;
  }
  part.on_gpu = part.work.gpu_pages > 0 || part.work.cache_hits > 0;
  for (uint32_t i = 0; i < batch->segment_count; i++) {
    part.row_groups_read += batch->segments[i].starts_group;
    part.rows_decoded += batch->segments[i].row_count;
  }
  pq_scan_state_count(batch->scan_state, &part);
}

static pq_status decode(pq_batch *batch, pq_job_role role, pq_error *error) {
  pq_job *job = &batch->jobs[role];
  if (job->plan.page_count == 0 && job->cached_count == 0) return PQ_OK;
  pq_status status = pq_job_check_claims(job, error);
  if (status == PQ_OK) status = batch->backend->decode(batch->backend, job, error);
  status = check_files(batch, status, error);
  if (status == PQ_GPU || status == PQ_NO_MEMORY) {
    pq_error_prefix(error, "%s: ", batch->segments[0].group->input->file->path);
  }
  if (!batch->scan_state->sink) pq_buffer_give(&job->host, &job->sealed);
  if (is_filtered_on_gpu(batch, role) &&
      (status == PQ_SPLIT ||
       (job->cached_count == 0 && job->output.size > job->cost.output / FEW))) {
    __atomic_store_n(&batch->scan_state->keeps_many, true, __ATOMIC_RELAXED);
  }
  return status;
}

static bool has_rows(const pq_batch *batch) {
  for (uint32_t i = 0; i < batch->segment_count; i++) {
    if (batch->segments[i].kept > 0) return true;
  }
  return false;
}

/* A row that cannot be rendered ends its segment. */
static void keep_within(pq_segment *segment) {
  while (segment->kept > 0 && (segment->positions ? segment->positions[segment->kept - 1]
                                                  : segment->kept - 1) >= segment->row_count) {
    segment->kept--;
  }
}

static pq_status render(pq_batch *batch, uint64_t *text_memory, pq_error *error) {
  uint64_t clock = pq_now_ns();
  pq_status status = pq_render(batch, text_memory, error);
  if (*text_memory > 0) batch->jobs[PQ_JOB_WHOLE].work.render_ns = pq_lap_ns(&clock);
  if (status == PQ_OK) keep_within(&batch->segments[batch->segment_count - 1]);
  return status;
}

pq_status pq_batch_decode(pq_batch *batch, pq_error *error) {
  batch->is_decoded = true;
  pq_status status = decode(batch, PQ_JOB_TESTED, error);
  if (status == PQ_OK && batch->is_filtered) status = pq_batch_apply_selection(batch, error);
  if (status != PQ_OK || !has_rows(batch)) return status;
  status = decode(batch, PQ_JOB_GATHERED, error);
  return status == PQ_OK ? decode(batch, PQ_JOB_WHOLE, error) : status;
}

static pq_status make_rows(pq_batch *batch, uint64_t *text_memory, pq_error *error) {
  pq_sink *sink = batch->scan_state->sink;
  pq_status status = make_vectors(batch, error);
  if (status == PQ_OK && !batch->is_in_place) status = render(batch, text_memory, error);
  if (status == PQ_OK && batch->projection->filter) {
    uint64_t clock = pq_now_ns();
    status = pq_batch_filter_residual(batch, error);
    batch->jobs[PQ_JOB_WHOLE].work.filter_ns += pq_lap_ns(&clock);
  }
  return status == PQ_OK && sink ? sink->take(sink, batch, error) : status;
}

pq_status pq_batch_run(pq_batch *batch, double *underestimate, pq_error *error) {
  uint64_t unexpected = 0;
  pq_status status = batch->is_decoded ? PQ_OK : pq_batch_decode(batch, error);
  if (status == PQ_OK && has_rows(batch)) status = make_rows(batch, &unexpected, error);
  if (status != PQ_OK) return status;

  count(batch);
  uint64_t expected = 1;
  for (const pq_job *job = batch->jobs; job < batch->jobs + PQ_JOB_COUNT; job++) {
    expected += batch->backend->need(batch->backend, &job->cost).host;
    unexpected += job->output_size - PQ_MIN(job->output_size, job->cost.output);
  }
  *underestimate = 1 + (double)unexpected / (double)expected;
  settle(batch);
  return PQ_OK;
}
