#include "scan/stats.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/cache.h"

#define X(name) #name "\"\":18446744073709551615,"
static_assert(sizeof(PQ_SCAN_COUNTERS(X) PQ_WORK_COUNTERS(X) PQ_STAGES(X)) + 128 <
                  PQ_STATS_JSON_SIZE,
              "room for the largest numbers");
#undef X

/* Only integers are formatted, since a decimal point would follow the locale. */
void pq_stats_to_json(const pq_stats *stats, char out[static PQ_STATS_JSON_SIZE]) {
  static const pq_stats none;
  char *end = out + PQ_STATS_JSON_SIZE;
#define PUT(...) out += snprintf(out, (size_t)(end - out), __VA_ARGS__);
  PUT("{\"device\":%s", !stats ? "null" : stats->on_gpu ? "\"gpu\"" : "\"cpu\"")
  if (!stats) stats = &none;
#define X(name) PUT(",\"" #name "\":%" PRIu64, stats->name)
  PQ_SCAN_COUNTERS(X)
#undef X
#define X(name) PUT(",\"" #name "\":%" PRIu64, stats->work.name)
  PQ_WORK_COUNTERS(X)
#undef X
  PUT(",\"cache_size\":%" PRIu64 ",\"ms\":{", pq_cache_measure(PQ_GPU_POOL).size)
#define X(name)                                                                    \
  PUT("\"" #name "\":%" PRIu64 ".%03" PRIu64 ",", stats->work.name##_ns / 1000000, \
      stats->work.name##_ns / 1000 % 1000)
  PQ_STAGES(X)
#undef X
  (void)snprintf(out - 1, 3, "}}");
#undef PUT
}
