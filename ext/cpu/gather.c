/* Filtering a filled job: choosing its rows, then gathering them, a tile of a column to a task. */
#include "base/clock.h"
#include "base/memory.h"
#include "cpu/stages.h"
#include "job/selection.h"

typedef struct gather_tile {
  pq_gather *gather;
  uint32_t index, first, end;
} gather_tile;

static gather_tile tile_at(const pq_filter_pass *pass, size_t tile) {
  pq_gather *gather = &PQ_OWNER(pass->gathers, pass->gather_count, first_tile, (uint32_t)tile);
  uint32_t index = (uint32_t)tile - gather->first_tile;
  return (gather_tile){gather, index, index * PQ_CPU_ROWS,
                       PQ_MIN((index + 1) * PQ_CPU_ROWS, pass->parts[gather->part].kept)};
}

static pq_status measure_tile(void *context, size_t index, pq_error *error) {
  (void)error;
  gather_tile tile = tile_at(context, index);
  uint64_t size = 0;
  for (uint32_t i = tile.first; i < tile.end; i++) size += pq_gather_string(tile.gather, i).size;
  tile.gather->tile_starts[tile.index] = (uint32_t)size;
  PQ_ADD(tile.gather->byte_count, size);
  return PQ_OK;
}

static void place_tiles(const pq_filter_pass *pass) {
  for (const pq_gather *gather = pass->gathers; gather < pass->gathers + pass->gather_count;
       gather++) {
    if (gather->cast.kind != PQ_CAST_STRINGS) continue;
    uint32_t count = pass->parts[gather->part].kept;
    pq_cpu_lengths_to_starts(gather->tile_starts, (count + PQ_CPU_ROWS - 1) / PQ_CPU_ROWS);
    pq_gather_set_offset(gather, count, (uint32_t)gather->byte_count);
  }
}

static void gather_offsets(const pq_gather *gather, const gather_tile *tile) {
  uint32_t start = gather->tile_starts[tile->index];
  for (uint32_t i = tile->first; i < tile->end; i++) {
    pq_gather_set_offset(gather, i, start);
    start += pq_gather_string(gather, i).size;
  }
}

static void gather_bits(const pq_gather *gather, const gather_tile *tile, bool of_values,
                        uint32_t *out) {
  for (uint32_t first = tile->first; first < tile->end; first += 32) {
    uint32_t word = 0;
    for (uint32_t i = first; i < PQ_MIN(first + 32, tile->end); i++) {
      uint32_t slot = pq_gather_slot(gather, i);
      word |=
          (uint32_t)(of_values ? gather->from.values[slot] != 0 : pq_view_has(&gather->from, slot))
          << i % 32;
    }
    out[first / 32] = word;
  }
}

static void copy_values(const pq_gather *gather, const gather_tile *tile) {
  size_t width = gather->from.width;
  size_t count = tile->end - tile->first;
  uint8_t *out = gather->values + tile->first * width;
  if (gather->slots) {
    pq_cpu_gather(gather->from.values, gather->slots + tile->first, count, width, out);
  } else if (gather->is_constant) {
    memcpy(out, gather->from.values, width);
    for (size_t done = 1; done < count; done *= 2)
      memcpy(out + done * width, out, PQ_MIN(done, count - done) * width);
  } else {
    memcpy(out, gather->from.values + tile->first * width, count * width);
  }
}

static pq_status gather_values(void *context, size_t index, pq_error *error) {
  (void)error;
  gather_tile tile = tile_at(context, index);
  const pq_gather *gather = tile.gather;
  if (gather->validity) gather_bits(gather, &tile, false, gather->validity);
  if (gather->cast.kind == PQ_CAST_NONE) {
    copy_values(gather, &tile);
  } else if (gather->cast.kind == PQ_CAST_STRINGS) {
    gather_offsets(gather, &tile);
  } else if (gather->cast.kind == PQ_CAST_BITS) {
    gather_bits(gather, &tile, true, (uint32_t *)(void *)gather->values);
  } else {
    bool fits = true;
    for (uint32_t i = tile.first; i < tile.end; i++) fits &= pq_gather_number(gather, i);
    if (!fits) __atomic_store_n(&tile.gather->has_misfit, true, __ATOMIC_RELAXED);
  }
  return PQ_OK;
}

/* A copy of a fixed size is two vector moves. What it writes too far, the next string covers. */
static pq_status gather_bytes(void *context, size_t index, pq_error *error) {
  enum { SHORT = 32 };
  (void)error;
  const pq_filter_pass *pass = context;
  const pq_gather gather =
      PQ_OWNER(pass->gathers, pass->gather_count, first_byte_tile, (uint32_t)index);
  uint32_t place = ((uint32_t)index - gather.first_byte_tile) * PQ_CPU_TILE;
  uint32_t end = (uint32_t)PQ_MIN(place + PQ_CPU_TILE, gather.byte_count);
  for (uint32_t i = pq_count_below(gather.offsets, pass->parts[gather.part].kept, place + 1) - 1;
       place < end; i++) {
    const uint8_t *in = pq_gather_string(&gather, i).at + (place - gather.offsets[i]);
    uint32_t size = PQ_MIN(gather.offsets[i + 1], end) - place;
    if (size <= SHORT && place + SHORT <= end) {
      memcpy(gather.bytes + place, in, SHORT);
    } else {
      memcpy(gather.bytes + place, in, size);
    }
    place += size;
  }
  return PQ_OK;
}

pq_status pq_cpu_select(pq_job *job, pq_error *error) {
  static const pq_tiling tiling = {PQ_CPU_TILE, PQ_CPU_ROWS, PQ_CPU_ROWS, 5, 8};
  pq_selection *selection = job->selection;
  pq_filter_pass *pass = &selection->pass;
  uint64_t clock = pq_now_ns();
  pq_buffer scratch = {0};
  pq_buffer output = {0};

  pq_status status = pq_selection_plan(job, &tiling, &pq_plain_memory, error);
  if (status == PQ_OK)
    status = pq_buffer_take(&job->host, &pq_plain_memory, selection->scratch_size, &scratch, error);
  if (status == PQ_OK) {
    pq_selection_place(job, selection->sealed.data, scratch.data);
    memset(scratch.data, 0, selection->zeros_size);
    if (pass->row_tiles > 0) status = pq_cpu_choose_rows(&job->crew, pass, error);
  }
  if (status == PQ_OK && selection->is_in_place) {
    selection->scratch = scratch;
    pq_selection_publish_positions(job);
    job->work.filter_ns += pq_lap_ns(&clock);
    return PQ_OK;
  }
  if (status == PQ_OK)
    status = pq_parallel_for(&job->crew, pass->gather_tiles, measure_tile, pass, error);
  if (status == PQ_OK) status = pq_selection_measure(job, error);
  if (status == PQ_OK)
    status = pq_job_take(job, &job->host, &pq_plain_memory, selection->output_size,
                         job->cost.output, &output, error);
  if (status == PQ_OK) {
    pq_selection_lay_out(job, output.data);
    place_tiles(pass);
    status = pq_parallel_for(&job->crew, pass->gather_tiles, gather_values, pass, error);
  }
  if (status == PQ_OK)
    status = pq_parallel_for(&job->crew, pass->gather_byte_tiles, gather_bytes, pass, error);
  pq_buffer_give(&job->host, &scratch);
  pq_buffer_give(&job->host, &job->output);
  job->output = output;
  if (status == PQ_OK) pq_selection_publish(job, output.data);
  *pq_selection_clock(job) += pq_lap_ns(&clock);
  return status;
}
