/* Divides a scan's rows into batches of a wanted size. Small row groups share a batch, a large one
 * is cut between rows, and pruned rows are in no batch. One thread at a time may use a batcher. */
#ifndef PQ_SCAN_BATCH_BATCHER_H
#define PQ_SCAN_BATCH_BATCHER_H

#include "scan/batch/batch.h"
#include "scan/pages/read_ahead.h"
#include "scan/prune/cutoff.h"

/* The part of a table to scan. All zeros is the whole. */
typedef struct pq_range {
  const pq_input *input; /* the file to start in, from an earlier pass */
  uint64_t first_row;    /* in that file */
  bool is_one_row;
} pq_range;

/* From a row of a segment to the end of the table. */
static inline pq_range pq_range_from(const pq_segment *segment, uint32_t row) {
  return (pq_range){.input = segment->group->input,
                    .first_row = segment->group->info->first_row + segment->first_row + row};
}

typedef struct pq_batch_size {
  pq_need target;
  double stretch; /* a row group up to this many times the target is not cut */
  double budget;  /* the most that one batch can have, also as a multiple of the target */
} pq_batch_size;

typedef struct pq_batcher {
  pq_scan_state *scan_state;
  pq_inputs *inputs;
  pq_input *input;     /* the file whose row groups are being queued; NULL after the last */
  uint32_t next_group; /* the next row group of that file */
  uint64_t first_row;  /* in that row group: where the scan's range starts */
  uint8_t *prospects;  /* a pq_prospect for each of the file's row groups */
  size_t prospect_capacity;
  uint64_t file_bytes; /* estimated bytes of all the file's row groups that may be read */
  double seen_bytes;   /* those of all the files so far */
  uint32_t seen_count;
  uint64_t bytes_left;   /* estimated bytes of those that are not yet queued */
  pq_row_group *queue;   /* row groups with their pages listed */
  pq_read_ahead ahead;   /* of files at URLs: the row groups that come after those */
  bool is_cut;           /* part of the first queued row group's next span has been taken */
  unsigned least_groups; /* how many to queue at once; it grows while indexes rule them out */
  pq_pruner pruner;
  pq_cutoff cutoff;
  bool is_one_row;
  pq_status failure; /* reported once the queue is empty, in place of more rows */
  pq_error error;
} pq_batcher;

/* It prunes by `filter`, as pq_pruner_open() takes it. The caller closes it also after a failure.
 */
pq_status pq_batcher_open(pq_batcher *batcher, pq_scan_state *scan_state,
                          const pq_projection *projection, const pq_filter *filter,
                          const pq_range *range, pq_error *error);
void pq_batcher_close(pq_batcher *batcher);

/* Whether it has met a failure, which it may have yet to report. */
bool pq_batcher_has_failed(const pq_batcher *batcher);

/* Prune the rest by this filter, which has more conditions. It must not have failed, and `batches`
 * are all that it has filled. It gives false if the scan had better start again, since they hold
 * rows that the filter rules out. It can then only be closed. */
bool pq_batcher_narrow(pq_batcher *batcher, const pq_batch *batches, const pq_filter *filter);

/* Go on to the first file that has anything to decode, so that the estimate below is of some use.
 */
void pq_batcher_skip_files(pq_batcher *batcher, const pq_column_chunk_tools *tools);

/* Roughly how many bytes there are still to decode. */
uint64_t pq_batcher_bytes_left(const pq_batcher *batcher);

/* Add the next segments to a batch that has its back end but no segments yet. At the end of the
 * scan it gets none. A failure is reported only once all the rows before it have been planned. */
pq_status pq_batcher_fill(pq_batcher *batcher, const pq_batch_size *size,
                          const pq_column_chunk_tools *tools, pq_batch *batch, pq_error *error);

#endif
