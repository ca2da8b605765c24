#include "scan/state.h"

#include "base/clock.h"
#include "base/exit.h"
#include "base/memory.h"

static uint64_t missed_ns;

uint64_t pq_scan_state_missed_ns(void) { return __atomic_load_n(&missed_ns, __ATOMIC_RELAXED); }

pq_status pq_scan_state_open_gpu(pq_scan_state *scan_state, pq_error *error) {
  pq_gpu_request request = {.index = scan_state->settings.gpu,
                            .threads = scan_state->settings.threads,
                            .piece_size = scan_state->piece_size,
                            .host = &scan_state->host};
  pq_status status = pq_gpu_backend(&request, &scan_state->gpu_backend, error);
  if (status != PQ_OK) return status;
  pq_exit_note_gpu();
  pq_gpu_info info;
  pq_gpu_describe(request.index, &info);
  scan_state->gpu.limit = pq_settings_gpu_budget(&scan_state->settings, info.memory);
  /* A sink that takes the arrays for its own cannot share them. */
  bool shares = !scan_state->sink || !scan_state->sink->takes_leaves;
  scan_state->gpu_cache = (pq_leaf_cache){
      .access = {shares ? pq_settings_gpu_cache(&scan_state->settings, scan_state->gpu.limit) : 0,
                 &scan_state->gpu, scan_state->host_cache.now},
      .gpu = (uint8_t)request.index,
      .skips_checksums = scan_state->table->options.skip_checksums};
  return PQ_OK;
}

pq_status pq_scan_state_open(const pq_scan_request *request, pq_scan_state **out, pq_error *error) {
  pq_scan_state *scan_state = *out = pq_malloc(sizeof *scan_state);
  if (!scan_state) return pq_no_memory(error);
  pq_gpu_guard_exit();
  const pq_settings *settings = &request->settings;
  const pq_options *options = &request->table->options;
  *scan_state = (pq_scan_state){
      .references = 1,
      .table = request->table,
      .settings = *settings,
      .fork_count = pq_fork_count(),
      .length_limit = request->length_limit,
      .sink = request->sink,
      .footer_sink = request->footer_sink,
      .opened_at = pq_now_ns(),
      .host = {.pool = PQ_HOST_POOL, .limit = settings->host_memory, .whole = request->host_budget},
      .gpu = {.pool = PQ_GPU_POOL, .limit = settings->gpu_memory, .whole = request->gpu_budget},
      .host_cache = {.limit = pq_settings_host_cache(settings), .now = pq_cache_tick()},
      .gpu_failed = request->avoids_gpu};
  scan_state->downloads.budget = &scan_state->host;
  pthread_mutex_init(&scan_state->lock, NULL);
  if (options->has_device) scan_state->settings.device = options->device;

  /* Each thread may have two pieces in hand, and those are to take an eighth of the budget. */
  uint64_t piece_size = settings->host_memory / 16 / settings->threads;
  scan_state->piece_size = (uint32_t)PQ_MAX(PQ_MIN(piece_size, 1 << 20), 16 << 10);

  if (scan_state->settings.device != PQ_DEVICE_GPU) return PQ_OK;
  pq_status status = pq_scan_state_open_gpu(scan_state, error);
  if (status == PQ_GPU) {
    pq_error_prefix(error, "%s: device=gpu, but no GPU can be used: ", request->table->path);
  }
  scan_state->stats.on_gpu = status == PQ_OK;
  return status;
}

void pq_scan_state_close(pq_scan_state *scan_state) {
  if (scan_state->misses_gpu) PQ_ADD(missed_ns, scan_state->stats.work.wait_ns);
  if (scan_state->gpu_backend) scan_state->gpu_backend->close(scan_state->gpu_backend);
  pq_scan_state_release(scan_state);
}

pq_scan_state *pq_scan_state_retain(pq_scan_state *scan_state) {
  atomic_fetch_add(&scan_state->references, 1);
  return scan_state;
}

void pq_scan_state_release(pq_scan_state *scan_state) {
  if (atomic_fetch_sub(&scan_state->references, 1) > 1) return;
  pthread_mutex_destroy(&scan_state->lock);
  pq_free(scan_state);
}

void pq_scan_state_count(pq_scan_state *scan_state, const pq_stats *part) {
  pthread_mutex_lock(&scan_state->lock);
  scan_state->stats.on_gpu |= part->on_gpu;
#define X(name) scan_state->stats.name += part->name;
  PQ_SCAN_COUNTERS(X)
#undef X
  pq_work_add(&scan_state->stats.work, &part->work);
  pthread_mutex_unlock(&scan_state->lock);
}

void pq_scan_state_stats(pq_scan_state *scan_state, pq_stats *out) {
  pthread_mutex_lock(&scan_state->lock);
  *out = scan_state->stats;
  pthread_mutex_unlock(&scan_state->lock);
  out->work.allocate_ns = __atomic_load_n(&scan_state->host.allocate_ns, __ATOMIC_RELAXED) +
                          __atomic_load_n(&scan_state->gpu.allocate_ns, __ATOMIC_RELAXED);
  out->peak_host_memory = pq_budget_peak(&scan_state->host);
  out->peak_gpu_memory = pq_budget_peak(&scan_state->gpu);
}
