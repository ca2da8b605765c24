/* The GPU back end: one batch from its pieces to its arrays, on a stream of its own.
 * The host waits twice: for the pages' sizes, to lay out the arrays, and for the arrays. */
#include "base/clock.h"
#include "base/memory.h"
#include "cuda/exec/operators.cuh"
#include "cuda/stages.cuh"
#include "cuda/upload.cuh"
#include "job/cached.h"

namespace {

constexpr size_t ALIGNMENT = 256;

struct gpu_backend {
  pq_backend base;
  pq_gpu *gpu;
  pq_ring *ring;
  bool inflates_zstd; /* until a frame is refused, after which the rest are likely to be as well */
};

bool inflates_zstd(const gpu_backend *backend) {
  return __atomic_load_n(&backend->inflates_zstd, __ATOMIC_RELAXED);
}

class decoder : pq_runner {
 public:
  decoder(gpu_backend *owner, pq_job *work, pq_error *failure)
      : pq_runner{owner->gpu, work, failure}, backend(owner), scope(gpu->index) {}

  pq_status run() {
    check(scope.result);
    if (ok()) status = pq_lane_take(gpu, &lane, error);
    if (ok()) status = pq_job_seal(job, &gpu->pinned_memory, error);
    if (ok() && job->plan.page_count > 0) decode_pages();
    if (ok() && stays()) pq_job_use_cache(job, &output);
    if (ok() && job->selection) pq_select(*this);
    if (job->stays_on_gpu) {
      job->gpu_output = output;
    } else {
      pq_buffer_give(&job->gpu, &output);
      pq_job_leave_cache(job);
    }
    pq_lane_give(gpu, lane);
    return outcome();
  }

 private:
  gpu_backend *backend;
  pq_device_scope scope;

  /* The plan, then the pieces, the pages' scratch and zstd's. */
  pq_buffer workspace = {};
  size_t inputs_start = 0, scratch_start = 0, zstd_start = 0;
  pq_buffer output = {};
  bool has_zstd = false;

  bool stays() const { return job->selection || job->stays_on_gpu; }
  void send_plan() { send(workspace.data, job->sealed.data, job->sealed_size); }
  void fetch_plan() { fetch(job->sealed.data, workspace.data, job->sealed_size); }

  void decode_pages() {
    take_workspace();
    if (ok() && !size()) {
      /* The host's library decides whether the page is damaged, and words it. */
      __atomic_store_n(&backend->inflates_zstd, false, __ATOMIC_RELAXED);
      has_zstd = false;
      size();
    }
    if (ok()) status = pq_job_measure(job, PQ_GPU_TILING.bytes, error);
    if (ok()) fill();
    if (ok()) status = pq_job_check(job, error);
    drain();
    pq_buffer_give(&job->gpu, &workspace);
    if (!ok()) return;
    pq_job_publish(job, stays() ? output.data : job->output.data);
    count();
  }

  void count() {
    job->work.gpu_pages = job->plan.page_count;
    for (uint32_t i = 0; i < job->plan.leaf_count; i++) {
      const pq_leaf &leaf = job->plan.leaves[i];
      if (leaf.url_decode) job->work.url_decode_gpu_rows += leaf.row_count;
    }
  }

  static size_t room_for(const pq_piece &piece) { return pq_round_up(piece.size + PQ_PADDING, 16); }

  void take_workspace() {
    inputs_start = scratch_start = pq_round_up(job->sealed_size + PQ_PADDING, ALIGNMENT);
    for (uint32_t i = 0; i < job->piece_count; i++) scratch_start += room_for(job->pieces[i]);
    size_t size = zstd_start = pq_round_up(scratch_start + job->cost.scratch, ALIGNMENT);

    /* Where zstd's scratch would break the budget, the host inflates instead. */
    size_t more = inflates_zstd(backend) ? pq_zstd_scratch_size(job->plan) : 0;
    has_zstd = more > 0 && pq_account_reserve(&job->gpu, size + more + job->cost.output, false);
    if (has_zstd) size += more;
    status = pq_buffer_take(&job->gpu, &gpu->device_memory, size, &workspace, error);
  }

  void place() {
    pq_job_place(job, workspace.data + scratch_start);
    uint8_t *input = workspace.data + inputs_start;
    for (uint32_t i = 0; i < job->piece_count; i++) {
      pq_job_place_piece(job, &job->pieces[i], input);
      input += room_for(job->pieces[i]);
    }
    for (uint32_t i = 0; i < job->plan.page_count; i++) job->plan.pages[i].fault = PQ_FAULT_NONE;
  }

  template <class Test>
  bool any_page(Test test) const {
    for (uint32_t i = 0; i < job->plan.page_count; i++) {
      if (test(job->plan.pages[i])) return true;
    }
    return false;
  }

  /* False if it must be done again with zstd on the host. */
  bool size() {
    uint64_t clock = pq_now_ns();
    place();
    job->work.host_decompressed_pages = 0;
    status = pq_upload(backend->ring, job, !has_zstd, lane->stream, error);
    job->work.read_ns += pq_lap_ns(&clock);
    if (!ok()) return true;
    bool has_snappy = any_page(
        [](const pq_page &page) { return page.stored.codec == PQ_SNAPPY && !page.is_inflated; });

    pq_page_plan plan = pq_job_plan_at(job, workspace.data);
    send_plan();
    mark(PQ_MARK_SENT);
    if (has_snappy) pq_inflate_snappy(plan, *this);
    if (has_zstd) pq_inflate_zstd(plan, workspace.data + zstd_start, *this);
    mark(PQ_MARK_INFLATED);
    pq_size_pages(plan, *this);
    mark(PQ_MARK_SIZED);
    fetch_plan();
    wait();
    add_time(PQ_MARK_INFLATED, &job->work.decompress_ns);
    add_time(PQ_MARK_SIZED, &job->work.size_ns);
    return !ok() || !has_zstd || !any_page([](const pq_page &page) {
      return page.stored.codec == PQ_ZSTD && page.fault == PQ_FAULT_COMPRESSION;
    });
  }

  bool has_levels() const {
    for (uint32_t i = 0; i < job->plan.level_count; i++) {
      if (job->plan.levels[i].buffer) return true;
    }
    return false;
  }

  void fill() {
    status = pq_job_take(job, &job->gpu, &gpu->device_memory, job->output_size, job->cost.output,
                         &output, error);
    if (ok() && !stays()) {
      status = pq_job_take(job, &job->host, &gpu->pinned_memory, job->served_size, job->cost.output,
                           &job->output, error);
    }
    if (!ok()) return;
    pq_job_lay_out(job, output.data);
    uint32_t tile_count = pq_assign_string_tiles(&job->plan);

    pq_page_plan plan = pq_job_plan_at(job, workspace.data);
    send_plan();
    mark(PQ_MARK_LAID_OUT);
    zero(output.data, job->bitmaps_size);
    pq_fill_values(plan, *this);
    pq_rebase_pages(plan, *this);
    pq_fill_strings(plan, tile_count, *this);
    if (has_levels()) pq_fill_levels(plan, *this);
    mark(PQ_MARK_FILLED);
    if (plan.tile_count > 0) pq_decode_urls(plan, *this);
    mark(PQ_MARK_FINISHED);
    fetch_plan();
    if (!stays()) fetch(job->output.data, output.data, job->served_size);
    mark(PQ_MARK_COPIED);
    wait();
    add_time(PQ_MARK_FILLED, &job->work.fill_ns);
    if (plan.tile_count > 0) add_time(PQ_MARK_FINISHED, &job->work.url_decode_ns);
    if (!stays()) add_time(PQ_MARK_COPIED, &job->work.copy_out_ns);
  }
};

pq_status decode(pq_backend *base, pq_job *job, pq_error *error) {
  return decoder(reinterpret_cast<gpu_backend *>(base), job, error).run();
}

pq_status gather(pq_backend *base, pq_job *job, pq_error *error) {
  return pq_on_lane(reinterpret_cast<gpu_backend *>(base)->gpu, job, error, pq_select);
}

pq_need need(const pq_backend *base, const pq_cost *cost) {
  bool has_zstd = inflates_zstd(reinterpret_cast<const gpu_backend *>(base));
  return {cost->output + cost->descriptors + cost->huge,
          cost->stored + cost->scratch + cost->output + (has_zstd ? 3 * cost->zstd : 0)};
}

void close(pq_backend *base) {
  gpu_backend *backend = reinterpret_cast<gpu_backend *>(base);
  pq_ring_free(backend->ring);
  pq_free(backend);
}

}  // namespace

pq_status pq_gpu_backend(const pq_gpu_request *request, pq_backend **out, pq_error *error) {
  pq_gpu *gpu = nullptr;
  *out = nullptr;
  pq_status status = pq_gpu_get(request->index, &gpu, error);
  if (status != PQ_OK) return status;
  gpu_backend *backend = static_cast<gpu_backend *>(pq_calloc(1, sizeof(gpu_backend)));
  pq_ring *ring = backend ? pq_ring_create(gpu, request) : nullptr;
  if (!ring) {
    pq_free(backend);
    return pq_no_memory(error);
  }
  *backend = {{true, need, decode, gather, &pq_cuda_operators, close}, gpu, ring, true};
  *out = &backend->base;
  return PQ_OK;
}
