/* What a scan did. The lists give each field its public name. */
#ifndef PQ_SCAN_STATS_H
#define PQ_SCAN_STATS_H

#include <stdbool.h>
#include <stdint.h>

#include "backend.h"

/* Counters of the scan itself; those of the back end are in PQ_WORK_COUNTERS. */
#define PQ_SCAN_COUNTERS(X) \
  X(files_read)             \
  X(files_skipped)          \
  X(files_pruned)           \
  X(row_groups_read)        \
  X(row_groups_skipped)     \
  X(row_groups_summarized)  \
  X(pages_skipped)          \
  X(bytes_read)             \
  X(rows_decoded)           \
  X(rows_returned)          \
  X(rows_ranked)            \
  X(scans)                  \
  X(cached_scans)           \
  X(early_scans)            \
  X(index_lookups)          \
  X(index_rows)             \
  X(rows_tested)            \
  X(bytes_spilled)          \
  X(restarts)               \
  X(batches)                \
  X(peak_host_memory)       \
  X(peak_gpu_memory)

typedef struct pq_stats {
  bool on_gpu; /* the GPU decoded a batch, or device=gpu found no page to decode */
#define X(name) uint64_t name;
  PQ_SCAN_COUNTERS(X)
#undef X
  pq_work work;
} pq_stats;

enum { PQ_STATS_JSON_SIZE = 2560 };

/* With `stats` NULL, there has been no scan. */
void pq_stats_to_json(const pq_stats *stats, char out[static PQ_STATS_JSON_SIZE]);

#endif
