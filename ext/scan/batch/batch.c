#include "scan/batch/batch.h"

#include "base/memory.h"

pq_batch *pq_batch_create(pq_scan_state *scan_state, const pq_projection *projection,
                          const pq_crew *crew) {
  pq_batch *batch = pq_calloc(1, sizeof *batch);
  if (!batch) return NULL;
  atomic_init(&batch->references, 1);
  batch->scan_state = pq_scan_state_retain(scan_state);
  batch->projection = projection;
  for (int role = 0; role < PQ_JOB_COUNT; role++) {
    batch->jobs[role] = (pq_job){.crew = *crew,
                                 .host = {.budget = &scan_state->host},
                                 .gpu = {.budget = &scan_state->gpu},
                                 .piece_size = scan_state->piece_size};
  }
  return batch;
}

void pq_batch_reset(pq_batch *batch) {
  pq_account *host = &batch->jobs[PQ_JOB_WHOLE].host;
  if (batch->product) batch->scan_state->sink->discard(batch->product);
  batch->product = NULL;
  pq_free(batch->vectors);
  pq_free(batch->roles);
  batch->vectors = NULL;
  batch->roles = NULL;
  batch->is_filtered = batch->is_decoded = false;
  pq_buffer_give(host, &batch->text);
  pq_buffer_give(host, &batch->text_index);
  pq_buffer_give(host, &batch->residual_positions);
  for (int role = 0; role < PQ_JOB_COUNT; role++) pq_job_clear(&batch->jobs[role]);
}

void pq_batch_release(pq_batch *batch) {
  if (!batch || atomic_fetch_sub(&batch->references, 1) > 1) return;
  pq_batch_reset(batch);
  for (uint32_t i = 0; i < batch->segment_count; i++)
    pq_row_group_release(batch->segments[i].group);
  pq_free(batch->segments);
  pq_scan_state_release(batch->scan_state);
  pq_free(batch);
}

pq_status pq_batch_add(pq_batch *batch, const pq_segment *segment, pq_error *error) {
  if (!pq_grow(&batch->segments, &batch->segment_capacity, batch->segment_count + 1,
               sizeof *segment)) {
    return pq_no_memory(error);
  }
  pq_row_group_retain(segment->group);
  batch->segments[batch->segment_count++] = *segment;
  return PQ_OK;
}

pq_status pq_batch_halve(pq_batch *batch, pq_batch *rest, pq_error *error) {
  rest->backend = batch->backend;
  rest->is_for_host = batch->is_for_host;
  if (batch->segment_count == 1) {
    pq_segment *kept = &batch->segments[0];
    uint32_t half = kept->row_count / 2;
    pq_segment moved = {.group = kept->group,
                        .first_row = kept->first_row + half,
                        .row_count = kept->row_count - half};
    kept->row_count = half;
    return pq_batch_add(rest, &moved, error);
  }
  uint32_t half = batch->segment_count / 2;
  for (uint32_t i = half; i < batch->segment_count; i++) {
    pq_status status = pq_batch_add(rest, &batch->segments[i], error);
    if (status != PQ_OK) return status;
  }
  while (batch->segment_count > half) {
    pq_row_group_release(batch->segments[--batch->segment_count].group);
  }
  return PQ_OK;
}
