#include "scan/engine.h"

#include "base/clock.h"
#include "base/memory.h"
#include "scan/runtime.h"

static uint64_t missed_ns;

uint64_t pq_engine_missed_ns(void) { return __atomic_load_n(&missed_ns, __ATOMIC_RELAXED); }

pq_status pq_engine_open_gpu(pq_engine *engine, pq_error *error) {
  pq_gpu_request request = {.index = engine->settings.gpu,
                            .threads = engine->settings.threads,
                            .piece_size = engine->piece_size,
                            .host = &engine->host};
  pq_status status = pq_gpu_backend(&request, &engine->gpu_backend, error);
  if (status != PQ_OK) return status;
  pq_runtime_gpu_opened();
  pq_gpu_info info;
  pq_gpu_describe(request.index, &info);
  engine->gpu.limit = PQ_MIN(engine->gpu.limit, PQ_MAX(info.memory / 2, PQ_MIN_BUDGET));
  return PQ_OK;
}

pq_status pq_engine_open(const pq_scan_request *request, pq_engine **out, pq_error *error) {
  pq_engine *engine = *out = pq_malloc(sizeof *engine);
  if (!engine) return pq_no_memory(error);
  pq_gpu_guard_exit();
  const pq_settings *settings = &request->settings;
  const pq_options *options = &request->table->options;
  *engine = (pq_engine){.references = 1,
                        .table = request->table,
                        .settings = *settings,
                        .fork_count = pq_fork_count(),
                        .length_limit = request->length_limit,
                        .sink = request->sink,
                        .opened_at = pq_now_ns(),
                        .host = {.pool = PQ_HOST_POOL, .limit = settings->host_memory},
                        .gpu = {.pool = PQ_GPU_POOL, .limit = settings->gpu_memory}};
  pthread_mutex_init(&engine->lock, NULL);
  if (options->has_device) engine->settings.device = options->device;

  /* Each thread may have two pieces in hand, and those are to take an eighth of the budget. */
  uint64_t piece_size = settings->host_memory / 16 / settings->threads;
  engine->piece_size = (uint32_t)PQ_MAX(PQ_MIN(piece_size, 1 << 20), 16 << 10);

  if (engine->settings.device != PQ_DEVICE_GPU) return PQ_OK;
  pq_status status = pq_engine_open_gpu(engine, error);
  if (status == PQ_GPU) {
    pq_error_prefix(error, "%s: device=gpu, but no GPU can be used: ", request->table->path);
  }
  engine->stats.on_gpu = status == PQ_OK;
  return status;
}

void pq_engine_close(pq_engine *engine) {
  if (engine->misses_gpu) PQ_ADD(missed_ns, engine->stats.work.wait_ns);
  if (engine->gpu_backend) engine->gpu_backend->close(engine->gpu_backend);
  pq_engine_release(engine);
}

pq_engine *pq_engine_retain(pq_engine *engine) {
  atomic_fetch_add(&engine->references, 1);
  return engine;
}

void pq_engine_release(pq_engine *engine) {
  if (atomic_fetch_sub(&engine->references, 1) > 1) return;
  pthread_mutex_destroy(&engine->lock);
  pq_free(engine);
}

void pq_engine_count(pq_engine *engine, const pq_stats *part) {
  pthread_mutex_lock(&engine->lock);
  engine->stats.on_gpu |= part->on_gpu;
#define X(name) engine->stats.name += part->name;
  PQ_SCAN_COUNTERS(X)
#undef X
  pq_work_add(&engine->stats.work, &part->work);
  pthread_mutex_unlock(&engine->lock);
}

void pq_engine_stats(pq_engine *engine, pq_stats *out) {
  pthread_mutex_lock(&engine->lock);
  *out = engine->stats;
  pthread_mutex_unlock(&engine->lock);
  out->work.allocate_ns = __atomic_load_n(&engine->host.allocate_ns, __ATOMIC_RELAXED) +
                          __atomic_load_n(&engine->gpu.allocate_ns, __ATOMIC_RELAXED);
  out->peak_host_memory = pq_budget_peak(&engine->host);
  out->peak_gpu_memory = pq_budget_peak(&engine->gpu);
}
