/* What the CPU back end does with a job's leaves once they are filled, on its workers. */
#ifndef PQ_CPU_STAGES_H
#define PQ_CPU_STAGES_H

#include "cpu/cpu.h"
#include "decode/filter.h"
#include "job/job.h"

enum {
  PQ_CPU_TILE = 256 << 10,
  PQ_CPU_ROWS = 32 << 10
}; /* bytes of strings, and rows, to a task */

/* The strings that start in one tile of a leaf's bytes. */
typedef struct pq_cpu_tile {
  const pq_leaf *leaf;
  uint32_t index; /* in the leaf */
  uint32_t first_entry, end_entry;
} pq_cpu_tile;

static inline uint32_t pq_count_below(const uint32_t *sorted, uint32_t count, uint64_t value) {
  uint32_t low = 0;
  while (low < count) {
    uint32_t middle = low + (count - low) / 2;
    if (sorted[middle] < value) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

static inline pq_cpu_tile pq_cpu_tile_at(const pq_page_plan *plan, size_t tile) {
  const pq_leaf *leaf = &PQ_OWNER(plan->leaves, plan->leaf_count, first_tile, (uint32_t)tile);
  uint64_t index = tile - leaf->first_tile;
  return (pq_cpu_tile){leaf, (uint32_t)index,
                       pq_count_below(leaf->offsets, leaf->entry_count, index * PQ_CPU_TILE),
                       pq_count_below(leaf->offsets, leaf->entry_count, (index + 1) * PQ_CPU_TILE)};
}

/* The rest of the sizing of FSST pages, which must wait until their symbol tables are read. */
pq_status pq_cpu_measure_codes(pq_job *job, pq_error *error);

pq_status pq_cpu_decode_urls(pq_job *job, pq_error *error);

pq_task pq_cpu_test_strings; /* for each string tile of a pq_filter_pass */
pq_status pq_cpu_choose_rows(const pq_crew *crew, pq_filter_pass *pass, pq_error *error);

/* Put the rows that a published job's selection keeps in the place of all its rows. */
pq_status pq_cpu_select(pq_job *job, pq_error *error);

#endif
