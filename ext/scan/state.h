/* What one scan works with: its budgets, its back ends and its counters. */
#ifndef PQ_SCAN_STATE_H
#define PQ_SCAN_STATE_H

#include <pthread.h>

#include "backend.h"
#include "scan/request.h"

typedef struct pq_scan_state {
  atomic_uint references; /* its batches may outlast the scan, and still need the budgets */
  const pq_table *table;
  struct pq_file_set *files; /* the scan owns these files, and sets this pointer */
  pq_settings settings;      /* with the table's own device */
  uint64_t length_limit;
  pq_sink *sink;
  pq_footer_sink *footer_sink;
  pq_budget host, gpu;
  pq_account downloads; /* of `host`: see scan/pages/read_ahead.h */
  pq_cache_access host_cache;
  pq_leaf_cache gpu_cache; /* once there is a `gpu_backend` */
  uint32_t piece_size;
  unsigned fork_count; /* when it was opened */
  /* For the batcher: the first rowid of the last row group that it has considered. A pass that
   * starts again must not count a skipped row group twice. */
  int64_t counted_to;

  uint64_t opened_at;

  /* For scan/batch/choice.h. */
  pq_backend *gpu_backend;
  uint64_t whole_size; /* the most bytes that were ever left */
  bool is_unsuited;    /* the last batch did not suit the GPU */
  int64_t judged;      /* the first rowid of that batch's row group, if it had only one; else 0 */
  bool misses_gpu;     /* the scan would have used the GPU, had it been running */

  bool gpu_failed; /* atomic */
  bool keeps_many; /* atomic: a batch has kept many of its rows */

  pthread_mutex_t lock; /* guards `stats` */
  pq_stats stats;
} pq_scan_state;

/* With device=gpu this starts the GPU, or says why not. Close *out also after a failure, unless it
 * is NULL; closing releases the caller's reference. */
pq_status pq_scan_state_open(const pq_scan_request *request, pq_scan_state **out, pq_error *error);
void pq_scan_state_close(pq_scan_state *scan_state);

pq_scan_state *pq_scan_state_retain(pq_scan_state *scan_state);
void pq_scan_state_release(pq_scan_state *scan_state);

pq_status pq_scan_state_open_gpu(pq_scan_state *scan_state, pq_error *error);

/* How long this process has waited in finished scans that would have used a running GPU. Through
 * this total, many short queries start the GPU, as one long query does. */
uint64_t pq_scan_state_missed_ns(void);

void pq_scan_state_count(pq_scan_state *scan_state, const pq_stats *part);
void pq_scan_state_stats(pq_scan_state *scan_state, pq_stats *out);

#endif
