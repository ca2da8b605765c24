#include "exec/feed.h"

#include "base/memory.h"

void pq_feed_count(pq_stats *total, const pq_stats *part, uint64_t kept) {
  pq_stats before = *total;
  total->on_gpu |= part->on_gpu;
#define X(name) total->name += part->name;
  PQ_SCAN_COUNTERS(X)
#undef X
#define X(name) total->work.name += part->work.name;
  PQ_WORK_COUNTERS(X)
#undef X
#define X(name) total->work.name##_ns += part->work.name##_ns;
  PQ_STAGES(X)
#undef X
  total->files_skipped = part->files_skipped;
  total->peak_host_memory = PQ_MAX(before.peak_host_memory, part->peak_host_memory + kept);
  total->peak_gpu_memory = PQ_MAX(before.peak_gpu_memory, part->peak_gpu_memory);
}
