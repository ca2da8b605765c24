/* Dividing a scan's rows into batches of a wanted size. For one thread at a time.
 * Small row groups share a batch, a large one is cut between rows, and what is pruned is in none.
 */
#ifndef PQ_SCAN_PLANNER_H
#define PQ_SCAN_PLANNER_H

#include "scan/batch.h"
#include "scan/prune/prune.h"

/* The part of a table to scan. All zeros is the whole. */
typedef struct pq_range {
  const pq_input *input; /* the file to start in, from an earlier pass */
  uint64_t first_row;    /* in that file */
  bool is_one_row;
} pq_range;

typedef struct pq_batch_size {
  pq_need target;
  double stretch; /* a row group up to this many times the target is not cut */
  double budget;  /* the most that one batch can have, likewise */
} pq_batch_size;

typedef struct pq_planner {
  pq_engine *engine;
  pq_inputs *inputs;
  pq_input *input;     /* the file whose row groups are being queued; NULL after the last */
  uint32_t next_group; /* in it */
  uint64_t first_row;  /* in that row group: where the scan's range starts */
  uint8_t *prospects;  /* a pq_prospect for each of the file's row groups */
  size_t prospect_capacity;
  uint64_t file_bytes;   /* estimates: of all of it that may be read */
  uint64_t bytes_left;   /* and of its row groups not yet queued */
  pq_group *queue;       /* row groups with their pages listed */
  bool is_cut;           /* some of the next span of the first of them has been taken */
  unsigned least_groups; /* to queue at once: more while indexes are ruling them out */
  pq_pruner pruner;
  bool is_one_row;
  pq_status failure; /* what comes after the queue, if not more rows */
  pq_error error;
} pq_planner;

/* Close it also after a failure. */
pq_status pq_planner_open(pq_planner *planner, pq_engine *engine, const pq_projection *projection,
                          const pq_range *range, pq_error *error);
void pq_planner_close(pq_planner *planner);

/* Roughly how many bytes there are still to decode. */
uint64_t pq_planner_bytes_left(const pq_planner *planner);

/* Add the next segments to a batch that has its back end and none yet. It gets none at the end.
 * A failure comes only once all the rows before it have been planned. */
pq_status pq_planner_fill(pq_planner *planner, const pq_batch_size *size,
                          const pq_chunk_tools *tools, pq_batch *batch, pq_error *error);

#endif
