/* One timed scan as JSON, with the statistics named as parquet_gpu_stats() names them. */
#ifndef PQ_BENCH_TIMED_RUN_H
#define PQ_BENCH_TIMED_RUN_H

#include <inttypes.h>
#include <stdio.h>

#include "scan/scan.h"

static inline void print_run(double seconds, const pq_stats *stats) {
  printf("{\"seconds\":%.6f,\"stats\":{\"device\":\"%s\"", seconds, stats->on_gpu ? "gpu" : "cpu");
#define X(name) printf(",\"" #name "\":%" PRIu64, stats->name);
  PQ_SCAN_COUNTERS(X)
#undef X
#define X(name) printf(",\"" #name "\":%" PRIu64, stats->work.name);
  PQ_WORK_COUNTERS(X)
#undef X
  const char *before = ",\"ms\":{";
#define X(name) \
  printf("%s\"" #name "\":%.6f", before, (double)stats->work.name##_ns / 1e6), before = ",";
  PQ_STAGES(X)
#undef X
  printf("}}}");
}

#endif
