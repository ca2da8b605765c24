/* Sifting a filled job. The host waits for the number and size of the rows kept, and then for the
 * rows; nothing else leaves the device. */
#include "base/memory.h"
#include "cuda/stages.cuh"

namespace {

void choose(pq_runner &runner, uint8_t *scratch) {
  pq_sieve *sieve = runner.job->sieve;
  uint8_t *rest = scratch + sieve->sealed_size;
  pq_sieve_place(runner.job, scratch, rest);
  pq_selection selection = pq_sieve_selection_at(sieve, scratch);
  runner.send(scratch, sieve->sealed.data, sieve->sealed_size);
  runner.mark(PQ_MARK_LAID_OUT);
  runner.zero(rest, sieve->zeros_size);

  if (selection.row_tiles > 0) pq_choose_rows(selection, runner);
  pq_measure_picks(selection, runner);
  runner.mark(PQ_MARK_FILLED);
  runner.fetch(sieve->sealed.data, scratch, sieve->descriptors_size);
  runner.wait();
  runner.add_time(PQ_MARK_FILLED, pq_sieve_clock(runner.job));
}

void gather(pq_runner &runner, uint8_t *scratch, uint8_t *output) {
  pq_job *job = runner.job;
  pq_sieve *sieve = job->sieve;
  pq_sieve_lay_out(job, output);
  runner.send(scratch, sieve->sealed.data, sieve->descriptors_size);
  runner.mark(PQ_MARK_FILLED);
  pq_gather_picks(pq_sieve_selection_at(sieve, scratch), runner);
  runner.mark(PQ_MARK_FINISHED);
  if (sieve->given) runner.fetch(sieve->sealed.data, scratch, sieve->descriptors_size);
  if (!job->stays_on_gpu) runner.fetch(job->output.data, output, sieve->output_size);
  runner.mark(PQ_MARK_COPIED);
  runner.wait();
  runner.add_time(PQ_MARK_FINISHED, pq_sieve_clock(job));
  if (!job->stays_on_gpu) runner.add_time(PQ_MARK_COPIED, &job->work.copy_out_ns);
}

}  // namespace

void pq_sift(pq_runner &runner) {
  pq_job *job = runner.job;
  pq_sieve *sieve = job->sieve;
  const pq_allocator *device = &runner.gpu->device_memory;
  const pq_allocator *pinned = &runner.gpu->pinned_memory;
  pq_status &status = runner.status;
  pq_error *error = runner.error;
  pq_buffer scratch = {};
  pq_buffer *output = &job->gpu_output;

  status = pq_sieve_plan(job, &PQ_GPU_TILING, pinned, error);
  if (runner.ok())
    status = pq_buffer_take(&job->gpu, device, sieve->sealed_size + sieve->scratch_size, &scratch,
                            error);
  if (runner.ok()) choose(runner, scratch.data);
  if (runner.ok() && sieve->is_in_place) {
    sieve->scratch = scratch;
    return pq_sieve_publish_positions(job);
  }
  if (runner.ok()) status = pq_sieve_measure(job, error);

  if (runner.ok() && !job->stays_on_gpu)
    status =
        pq_job_take_unplanned(job, &job->host, pinned, sieve->output_size, &job->output, error);
  if (runner.ok())
    status = pq_job_take_output(job, &job->gpu, device, sieve->output_size, output, error);
  if (runner.ok()) gather(runner, scratch.data, output->data);
  if (runner.ok()) pq_sieve_publish(job, job->stays_on_gpu ? output->data : job->output.data);
  runner.drain();
  pq_buffer_give(&job->gpu, &scratch);
  if (!job->stays_on_gpu) pq_buffer_give(&job->gpu, output);
}
