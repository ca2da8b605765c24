#include "scan/batch/choice.h"

#include "base/clock.h"
#include "base/memory.h"
#include "scan/batch/batch_run.h"

#define START_NS UINT64_C(500000000) /* the time to start CUDA, and to stop it at exit */
#define CPU_NS_A_BYTE 2              /* what one thread takes to read, decode and test */
/* The bytes left for each thread that make a running GPU worth using. */
#define WORTH_SENDING ((uint64_t)384 << 10)
/* A smaller batch, as tiny files make, stays on the CPU. */
#define LEAST_BATCH ((uint64_t)256 << 10)
#define LARGE_PAGE ((uint64_t)2 << 20) /* twice what writers aim for */

static bool may_send(const pq_scan_state *scan_state, const pq_outlook *outlook) {
  return (outlook->is_bulk || outlook->is_wanted) &&
         !__atomic_load_n(&scan_state->gpu_failed, __ATOMIC_RELAXED);
}

static bool is_large(const pq_scan_state *scan_state) {
  return scan_state->whole_size / scan_state->settings.threads >= WORTH_SENDING;
}

/* A smaller scan is worth trying too, if what it reads could be in the cache. */
static bool is_worth_sending(const pq_scan_state *scan_state, const pq_outlook *outlook) {
  bool may_be_cached =
      scan_state->sink && scan_state->settings.cache > 0 && scan_state->whole_size >= LEAST_BATCH;
  return may_send(scan_state, outlook) && (is_large(scan_state) || may_be_cached);
}

pq_backend *pq_choose_backend(pq_scan_state *scan_state, const pq_outlook *outlook) {
  scan_state->whole_size = PQ_MAX(scan_state->whole_size, outlook->bytes_left);
  if (scan_state->settings.device == PQ_DEVICE_GPU) return scan_state->gpu_backend;
  if (scan_state->settings.device == PQ_DEVICE_CPU || !is_worth_sending(scan_state, outlook) ||
      scan_state->is_unsuited)
    return pq_cpu_backend();
  pq_error ignored;
  if (!scan_state->gpu_backend && pq_gpu_poll(scan_state->settings.gpu, false) == PQ_GPU_READY &&
      pq_scan_state_open_gpu(scan_state, &ignored) != PQ_OK) {
    __atomic_store_n(&scan_state->gpu_failed, true, __ATOMIC_RELAXED);
  }
  return scan_state->gpu_backend ? scan_state->gpu_backend : pq_cpu_backend();
}

/* Whether the batch is in the cache; or has been read before and fits there, so that the GPU has to
 * decode it only once, however slowly. */
static bool is_familiar(const pq_batch *batch) {
  const pq_scan_state *scan_state = batch->scan_state;
  bool fits = scan_state->whole_size <= scan_state->gpu_cache.access.limit / 2;
  for (uint32_t i = 0; i < batch->segment_count; i++) {
    const pq_row_group *group = batch->segments[i].group;
    for (uint32_t k = 0; !group->is_cached && k < group->input->leaf_count; k++) {
      if (!fits || group->chunks[k].origin.read_at == 0) return false;
    }
  }
  return pq_batch_cache(batch) != NULL;
}

/* Whether the GPU would decode a batch sooner. It would not if the host had to decompress most of
 * it anyway, or if its pages are few and large: a block of GPU threads is no faster over one page
 * than a CPU thread is. */
static bool suits_gpu(const pq_batch *batch) {
  uint64_t all = 0;
  uint64_t on_host = 0;
  uint64_t in_large_pages = 0;
  uint64_t large =
      PQ_MAX(batch->scan_state->whole_size / batch->scan_state->settings.threads / 2, LARGE_PAGE);
  for (uint32_t i = 0; i < batch->segment_count; i++) {
    const pq_row_group *group = batch->segments[i].group;
    if (group->is_cached) all += pq_row_group_estimate(group->input, group->info).output;
    for (const pq_column_chunk *chunk = group->chunks;
         chunk < group->chunks + group->input->leaf_count; chunk++) {
      for (uint32_t k = 0; k < chunk->page_count; k++) {
        const pq_stored_page *page = &chunk->pages[k].stored;
        all += page->body_size;
        on_host += pq_gpu_takes_as_stored(page) ? 0 : page->body_size;
        in_large_pages += page->body_size > large ? page->body_size : 0;
      }
    }
  }
  return is_large(batch->scan_state) && all >= LEAST_BATCH && on_host < all / 2 &&
         in_large_pages < all / 4;
}

void pq_confirm_backend(pq_batch *batch, const pq_outlook *outlook) {
  pq_scan_state *scan_state = batch->scan_state;
  if (scan_state->settings.device != PQ_DEVICE_AUTO || !is_worth_sending(scan_state, outlook))
    return;
  /* A row group that is cut into many batches has its pages judged only once. */
  const pq_row_group *group = batch->segments[0].group;
  int64_t sole =
      batch->segment_count == 1 ? pq_rowid(group->input->index, group->info->first_row) : 0;
  if (!sole || sole != scan_state->judged)
    scan_state->is_unsuited = !is_familiar(batch) && !suits_gpu(batch);
  scan_state->judged = sole;
  if (scan_state->is_unsuited) batch->backend = pq_cpu_backend();
  if (scan_state->is_unsuited || scan_state->gpu_backend) return;

  /* If the cursor seldom has to wait for rows, the GPU would not speed up the query. */
  pq_stats stats;
  pq_scan_state_stats(scan_state, &stats);
  if (!outlook->is_bulk &&
      (stats.batches < 3 || stats.work.wait_ns < (pq_now_ns() - scan_state->opened_at) / 3))
    return;
  uint64_t ahead = outlook->bytes_left / scan_state->settings.threads * CPU_NS_A_BYTE;
  scan_state->misses_gpu = true;
  if (pq_scan_state_missed_ns() + ahead >= START_NS) pq_gpu_poll(scan_state->settings.gpu, true);
}

bool pq_choice_falls_back(pq_scan_state *scan_state, pq_status status) {
  if (scan_state->settings.device != PQ_DEVICE_AUTO) return false;
  if (status != PQ_GPU && status != PQ_NO_MEMORY) return false;
  __atomic_store_n(&scan_state->gpu_failed, true, __ATOMIC_RELAXED);
  return true;
}
