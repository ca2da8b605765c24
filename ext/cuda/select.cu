/* Filtering a filled job. The host waits for the number and size of the rows kept, and then for the
 * rows; nothing else leaves the device. */
#include "base/memory.h"
#include "cuda/stages.cuh"

namespace {

void choose(pq_runner &runner, uint8_t *scratch) {
  pq_selection *selection = runner.job->selection;
  uint8_t *rest = scratch + selection->sealed_size;
  pq_selection_place(runner.job, scratch, rest);
  pq_filter_pass pass = pq_selection_pass_at(selection, scratch);
  runner.send(scratch, selection->sealed.data, selection->sealed_size);
  runner.mark(PQ_MARK_LAID_OUT);
  runner.zero(rest, selection->zeros_size);

  if (pass.row_tiles > 0) pq_choose_rows(pass, runner);
  pq_measure_gathers(pass, runner);
  runner.mark(PQ_MARK_FILLED);
  runner.fetch(selection->sealed.data, scratch, selection->descriptors_size);
  runner.wait();
  runner.add_time(PQ_MARK_FILLED, pq_selection_clock(runner.job));
}

void gather_rows(pq_runner &runner, uint8_t *scratch, uint8_t *output) {
  pq_job *job = runner.job;
  pq_selection *selection = job->selection;
  pq_selection_lay_out(job, output);
  runner.send(scratch, selection->sealed.data, selection->descriptors_size);
  runner.mark(PQ_MARK_FILLED);
  pq_run_gathers(pq_selection_pass_at(selection, scratch), runner);
  runner.mark(PQ_MARK_FINISHED);
  if (selection->given) runner.fetch(selection->sealed.data, scratch, selection->descriptors_size);
  if (!job->stays_on_gpu) runner.fetch(job->output.data, output, selection->output_size);
  runner.mark(PQ_MARK_COPIED);
  runner.wait();
  runner.add_time(PQ_MARK_FINISHED, pq_selection_clock(job));
  if (!job->stays_on_gpu) runner.add_time(PQ_MARK_COPIED, &job->work.copy_out_ns);
}

}  // namespace

void pq_select(pq_runner &runner) {
  pq_job *job = runner.job;
  pq_selection *selection = job->selection;
  const pq_allocator *device = &runner.gpu->device_memory;
  const pq_allocator *pinned = &runner.gpu->pinned_memory;
  pq_status &status = runner.status;
  pq_error *error = runner.error;
  pq_buffer scratch = {};
  pq_buffer *output = &job->gpu_output;

  status = pq_selection_plan(job, &PQ_GPU_TILING, pinned, error);
  if (runner.ok())
    status = pq_buffer_take(&job->gpu, device, selection->sealed_size + selection->scratch_size,
                            &scratch, error);
  if (runner.ok()) choose(runner, scratch.data);
  if (runner.ok() && selection->is_in_place) {
    selection->scratch = scratch;
    return pq_selection_publish_positions(job);
  }
  if (runner.ok()) status = pq_selection_measure(job, error);

  if (runner.ok() && !job->stays_on_gpu)
    status = pq_job_take(job, &job->host, pinned, selection->output_size, 0, &job->output, error);
  if (runner.ok())
    status = pq_job_take(job, &job->gpu, device, selection->output_size, job->cost.output, output,
                         error);
  if (runner.ok()) gather_rows(runner, scratch.data, output->data);
  if (runner.ok()) pq_selection_publish(job, job->stays_on_gpu ? output->data : job->output.data);
  runner.drain();
  pq_buffer_give(&job->gpu, &scratch);
  if (!job->stays_on_gpu) pq_buffer_give(&job->gpu, output);
}
