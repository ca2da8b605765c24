#include "scan/feed.h"

#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/paths.h"
#include "scan/mix.h"

void pq_feed_count(pq_stats *total, pq_scan *scan, uint64_t kept) {
  pq_stats part;
  pq_scan_stats(scan, &part);
  pq_stats before = *total;
  total->on_gpu |= part.on_gpu;
#define X(name) total->name += part.name;
  PQ_SCAN_COUNTERS(X)
#undef X
#define X(name) total->work.name += part.work.name;
  PQ_WORK_COUNTERS(X)
#undef X
#define X(name) total->work.name##_ns += part.work.name##_ns;
  PQ_STAGES(X)
#undef X
  total->files_skipped = part.files_skipped;
  total->peak_host_memory = PQ_MAX(before.peak_host_memory, part.peak_host_memory + kept);
  total->peak_gpu_memory = PQ_MAX(before.peak_gpu_memory, part.peak_gpu_memory);
}

pq_status pq_feed_version(const pq_scan_request *request, uint64_t *out, pq_error *error) {
  pq_watch watch = {.interrupted = request->interrupted, .context = request->context};
  pq_paths paths = {0};
  pq_status status =
      pq_paths_find(request->table->path, request->table->roots, &watch, &paths, error);
  *out = 0;
  for (uint32_t i = 0; status == PQ_OK && i < paths.count; i++) {
    struct stat file;
    *out = pq_mix_bytes(*out, paths.items[i], strlen(paths.items[i]));
    if (pq_roots_stat(request->table->roots, paths.items[i], &file) != 0)
      continue; /* the scan says why */
    uint64_t marks[] = {file.st_ino, (uint64_t)file.st_size, (uint64_t)file.st_mtim.tv_sec,
                        (uint64_t)file.st_mtim.tv_nsec};
    *out = pq_mix_bytes(*out, marks, sizeof marks);
  }
  pq_paths_free(&paths);
  return status;
}
