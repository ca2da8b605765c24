/* Sifting a filled job: choosing its rows, then gathering them, a tile of a column to a task. */
#include "base/clock.h"
#include "base/memory.h"
#include "cpu/stages.h"
#include "job/sieve.h"

typedef struct pick_tile {
  pq_pick *pick;
  uint32_t index, first, end;
} pick_tile;

static pick_tile tile_at(const pq_selection *selection, size_t tile) {
  pq_pick *pick = &PQ_OWNER(selection->picks, selection->pick_count, first_tile, (uint32_t)tile);
  uint32_t index = (uint32_t)tile - pick->first_tile;
  return (pick_tile){pick, index, index * PQ_CPU_ROWS,
                     PQ_MIN((index + 1) * PQ_CPU_ROWS, selection->parts[pick->part].kept)};
}

static pq_status measure_tile(void *context, size_t index, pq_error *error) {
  (void)error;
  pick_tile tile = tile_at(context, index);
  uint64_t size = 0;
  for (uint32_t i = tile.first; i < tile.end; i++) size += pq_pick_string(tile.pick, i).size;
  tile.pick->tile_starts[tile.index] = (uint32_t)size;
  PQ_ADD(tile.pick->byte_count, size);
  return PQ_OK;
}

static void place_tiles(const pq_selection *selection) {
  for (const pq_pick *pick = selection->picks; pick < selection->picks + selection->pick_count;
       pick++) {
    if (pick->cast.kind != PQ_CAST_STRINGS) continue;
    uint32_t count = selection->parts[pick->part].kept;
    pq_cpu_lengths_to_starts(pick->tile_starts, (count + PQ_CPU_ROWS - 1) / PQ_CPU_ROWS);
    pq_pick_set_offset(pick, count, (uint32_t)pick->byte_count);
  }
}

static void gather_offsets(const pq_pick *pick, const pick_tile *tile) {
  uint32_t start = pick->tile_starts[tile->index];
  for (uint32_t i = tile->first; i < tile->end; i++) {
    pq_pick_set_offset(pick, i, start);
    start += pq_pick_string(pick, i).size;
  }
}

static void gather_bits(const pq_pick *pick, const pick_tile *tile, bool of_values, uint32_t *out) {
  for (uint32_t first = tile->first; first < tile->end; first += 32) {
    uint32_t word = 0;
    for (uint32_t i = first; i < PQ_MIN(first + 32, tile->end); i++) {
      uint32_t slot = pq_pick_slot(pick, i);
      word |= (uint32_t)(of_values ? pick->from.values[slot] != 0 : pq_view_has(&pick->from, slot))
              << i % 32;
    }
    out[first / 32] = word;
  }
}

static void copy_values(const pq_pick *pick, const pick_tile *tile) {
  size_t width = pick->from.width;
  size_t count = tile->end - tile->first;
  uint8_t *out = pick->values + tile->first * width;
  if (pick->slots) {
    pq_cpu_gather(pick->from.values, pick->slots + tile->first, count, width, out);
  } else if (pick->is_constant) {
    memcpy(out, pick->from.values, width);
    for (size_t done = 1; done < count; done *= 2)
      memcpy(out + done * width, out, PQ_MIN(done, count - done) * width);
  } else {
    memcpy(out, pick->from.values + tile->first * width, count * width);
  }
}

static pq_status gather_values(void *context, size_t index, pq_error *error) {
  (void)error;
  pick_tile tile = tile_at(context, index);
  const pq_pick *pick = tile.pick;
  if (pick->validity) gather_bits(pick, &tile, false, pick->validity);
  if (pick->cast.kind == PQ_CAST_NONE) {
    copy_values(pick, &tile);
  } else if (pick->cast.kind == PQ_CAST_STRINGS) {
    gather_offsets(pick, &tile);
  } else if (pick->cast.kind == PQ_CAST_BITS) {
    gather_bits(pick, &tile, true, (uint32_t *)(void *)pick->values);
  } else {
    bool fits = true;
    for (uint32_t i = tile.first; i < tile.end; i++) fits &= pq_pick_number(pick, i);
    if (!fits) __atomic_store_n(&tile.pick->has_misfit, true, __ATOMIC_RELAXED);
  }
  return PQ_OK;
}

/* A copy of a fixed size is two vector moves. What it writes too far, the next string covers. */
static pq_status gather_bytes(void *context, size_t index, pq_error *error) {
  enum { SHORT = 32 };
  (void)error;
  const pq_selection *selection = context;
  const pq_pick pick =
      PQ_OWNER(selection->picks, selection->pick_count, first_byte_tile, (uint32_t)index);
  uint32_t place = ((uint32_t)index - pick.first_byte_tile) * PQ_CPU_TILE;
  uint32_t end = (uint32_t)PQ_MIN(place + PQ_CPU_TILE, pick.byte_count);
  for (uint32_t i = pq_count_below(pick.offsets, selection->parts[pick.part].kept, place + 1) - 1;
       place < end; i++) {
    const uint8_t *in = pq_pick_string(&pick, i).at + (place - pick.offsets[i]);
    uint32_t size = PQ_MIN(pick.offsets[i + 1], end) - place;
    if (size <= SHORT && place + SHORT <= end) {
      memcpy(pick.bytes + place, in, SHORT);
    } else {
      memcpy(pick.bytes + place, in, size);
    }
    place += size;
  }
  return PQ_OK;
}

pq_status pq_cpu_sift(pq_job *job, pq_error *error) {
  static const pq_tiling tiling = {PQ_CPU_TILE, PQ_CPU_ROWS, PQ_CPU_ROWS, 5, 8};
  pq_sieve *sieve = job->sieve;
  pq_selection *selection = &sieve->selection;
  uint64_t clock = pq_now_ns();
  pq_buffer scratch = {0};
  pq_buffer output = {0};

  pq_status status = pq_sieve_plan(job, &tiling, &pq_plain_memory, error);
  if (status == PQ_OK)
    status = pq_buffer_take(&job->host, &pq_plain_memory, sieve->scratch_size, &scratch, error);
  if (status == PQ_OK) {
    pq_sieve_place(job, sieve->sealed.data, scratch.data);
    memset(scratch.data, 0, sieve->zeros_size);
    if (selection->row_tiles > 0) status = pq_cpu_choose_rows(&job->crew, selection, error);
  }
  if (status == PQ_OK && sieve->is_in_place) {
    sieve->scratch = scratch;
    pq_sieve_publish_positions(job);
    job->work.filter_ns += pq_lap_ns(&clock);
    return PQ_OK;
  }
  if (status == PQ_OK)
    status = pq_parallel_for(&job->crew, selection->pick_tiles, measure_tile, selection, error);
  if (status == PQ_OK) status = pq_sieve_measure(job, error);
  if (status == PQ_OK)
    status =
        pq_job_take_output(job, &job->host, &pq_plain_memory, sieve->output_size, &output, error);
  if (status == PQ_OK) {
    pq_sieve_lay_out(job, output.data);
    place_tiles(selection);
    status = pq_parallel_for(&job->crew, selection->pick_tiles, gather_values, selection, error);
  }
  if (status == PQ_OK)
    status =
        pq_parallel_for(&job->crew, selection->pick_byte_tiles, gather_bytes, selection, error);
  pq_buffer_give(&job->host, &scratch);
  pq_buffer_give(&job->host, &job->output);
  job->output = output;
  if (status == PQ_OK) pq_sieve_publish(job, output.data);
  *pq_sieve_clock(job) += pq_lap_ns(&clock);
  return status;
}
