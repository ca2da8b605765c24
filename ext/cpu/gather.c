/* Sifting a filled job: choosing its rows, then gathering them, a column to a task. */
#include "base/clock.h"
#include "base/memory.h"
#include "cpu/stages.h"
#include "job/sieve.h"

static pq_status measure_pick(void *context, size_t index, pq_error *error) {
  (void)error;
  const pq_selection *selection = context;
  pq_pick *pick = &selection->picks[index];
  uint32_t count = pick->from.offsets ? selection->parts[pick->part].kept : 0;
  uint64_t size = 0;
  for (uint32_t i = 0; i < count; i++) size += pq_pick_string(pick, i).size;
  pick->byte_count = size;
  return PQ_OK;
}

static void gather_strings(const pq_pick *pick, uint32_t count) {
  uint32_t size = 0;
  for (uint32_t i = 0; i < count; i++) {
    pq_span string = pq_pick_string(pick, i);
    pick->offsets[i] = size;
    memcpy(pick->bytes + size, string.at, string.size);
    size += string.size;
  }
  pick->offsets[count] = size;
}

static pq_status gather_pick(void *context, size_t index, pq_error *error) {
  (void)error;
  const pq_selection *selection = context;
  const pq_pick *pick = &selection->picks[index];
  uint32_t count = selection->parts[pick->part].kept;
  if (pick->offsets) {
    gather_strings(pick, count);
  } else if (pick->slots) {
    pq_cpu_gather(pick->from.values, pick->slots, count, pick->from.width, pick->values);
  } else {
    memcpy(pick->values, pick->from.values, (size_t)count * pick->from.width);
  }
  if (!pick->validity || !pick->slots) return PQ_OK;
  memset(pick->validity, 0, count / 8 + 4);
  for (uint32_t i = 0; i < count; i++) {
    pick->validity[i / 32] |= (uint32_t)pq_view_has(&pick->from, pick->slots[i]) << i % 32;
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
  if (status == PQ_OK)
    status = pq_parallel_for(&job->crew, selection->pick_count, measure_pick, selection, error);
  if (status == PQ_OK) status = pq_sieve_measure(job, error);
  if (status == PQ_OK)
    status =
        pq_job_take_output(job, &job->host, &pq_plain_memory, sieve->output_size, &output, error);
  if (status == PQ_OK) {
    pq_sieve_lay_out(job, output.data);
    status = pq_parallel_for(&job->crew, selection->pick_count, gather_pick, selection, error);
  }
  pq_buffer_give(&job->host, &scratch);
  pq_buffer_give(&job->host, &job->output);
  job->output = output;
  if (status == PQ_OK) pq_sieve_publish(job);
  job->work.filter_ns += pq_lap_ns(&clock);
  return status;
}
