/* url_decode over the filled leaves of a job. A task takes the strings that start in one tile of a
 * leaf's bytes: a first pass sizes each tile, and a second writes it. */
#include "base/clock.h"
#include "base/memory.h"
#include "cpu/stages.h"
#include "cpu/url.h"

static pq_status size_tile(void *context, size_t index, pq_error *error) {
  (void)error;
  pq_cpu_tile tile = pq_cpu_tile_at(context, index);
  const pq_leaf *leaf = tile.leaf;
  if (!leaf->url_decode) return PQ_OK;
  size_t size = 0;
  for (uint32_t i = tile.first_entry; i < tile.end_entry; i++) {
    size +=
        pq_url_decoded_size(leaf->bytes + leaf->offsets[i], leaf->offsets[i + 1] - leaf->offsets[i],
                            leaf->byte_count - leaf->offsets[i]);
  }
  leaf->tile_starts[tile.index] = (uint32_t)size;
  return PQ_OK;
}

static pq_status write_tile(void *context, size_t index, pq_error *error) {
  (void)error;
  pq_cpu_tile tile = pq_cpu_tile_at(context, index);
  const pq_leaf *leaf = tile.leaf;
  if (!leaf->url_decode) return PQ_OK;
  size_t at = leaf->tile_starts[tile.index];
  size_t end = leaf->tile_starts[tile.index + 1];
  if (tile.index == 0) leaf->decoded_offsets[0] = 0;
  for (uint32_t i = tile.first_entry; i < tile.end_entry; i++) {
    at += pq_url_decode_among(
        leaf->bytes + leaf->offsets[i], leaf->offsets[i + 1] - leaf->offsets[i],
        leaf->byte_count - leaf->offsets[i], leaf->url_decode, leaf->decoded_bytes + at, end - at);
    leaf->decoded_offsets[i + 1] = (uint32_t)at;
  }
  return PQ_OK;
}

pq_status pq_cpu_decode_urls(pq_job *job, pq_error *error) {
  pq_page_plan *plan = &job->plan;
  uint64_t clock = pq_now_ns();
  pq_status status = pq_parallel_for(&job->crew, plan->tile_count, size_tile, plan, error);
  for (uint32_t i = 0; status == PQ_OK && i < plan->leaf_count; i++) {
    const pq_leaf *leaf = &plan->leaves[i];
    if (leaf->url_decode) pq_cpu_lengths_to_starts(leaf->tile_starts, leaf->tile_count);
  }
  if (status == PQ_OK)
    status = pq_parallel_for(&job->crew, plan->tile_count, write_tile, plan, error);
  job->work.url_decode_ns += pq_lap_ns(&clock);
  return status;
}
