/* A row group as a scan reads it: the chunks of the leaves that it wants. */
#ifndef PQ_SCAN_PAGES_ROW_GROUP_H
#define PQ_SCAN_PAGES_ROW_GROUP_H

#include "scan/input.h"
#include "scan/pages/column_chunk.h"
#include "scan/prune/spans.h"

typedef struct pq_row_group {
  struct pq_row_group *next; /* in the batcher's queue */
  atomic_uint references;
  pq_input *input;
  const pq_row_group_info *info;
  struct pq_fetch *fetch; /* of a file at a URL: see scan/pages/read_ahead.h. May be NULL */

  /* Only the batcher uses these. */
  pq_spans rows;    /* those to read; it uses them up from the front */
  size_t next_span; /* the first that has rows left */
  bool is_indexed;  /* a Bloom filter or a page index may narrow them */
  bool is_new;      /* no earlier pass has counted what is skipped of it */
  bool is_started;  /* a segment has been made of it, perhaps by an earlier pass */
  bool is_cached;   /* whole, on the GPU: so its indexes are not read, nor its pages listed */
  bool lacks_pages; /* only those that hold `rows` are downloaded: see scan/pages/page_ranges.h */

  pq_column_chunk chunks[]; /* for each of the input's leaves; their pages are not yet listed */
} pq_row_group;

/* A run of rows of one row group. */
typedef struct pq_segment {
  pq_row_group *group;
  uint64_t first_row; /* in the group */
  uint32_t row_count;
  bool starts_group; /* no other segment of the group comes before it */

  /* Once decoded: how many rows meet the scan's conditions, and their positions. NULL positions
   * mean the first `kept` rows. */
  uint32_t kept;
  uint32_t *positions;
  bool needs_host; /* some condition is left for the residual filter */
} pq_segment;

static inline int64_t pq_rowid(uint32_t file, uint64_t row) {
  return (int64_t)(((uint64_t)file << 40) + row + 1);
}

static inline uint32_t pq_rowid_file(int64_t rowid) { return (uint32_t)((rowid - 1) >> 40); }

static inline int64_t pq_segment_first_rowid(const pq_segment *segment) {
  const pq_row_group *group = segment->group;
  return pq_rowid(group->input->index, group->info->first_row + segment->first_row);
}

enum { PQ_MAX_SEGMENT_ROWS = 1 << 30 };

pq_row_group *pq_row_group_create(pq_input *input, uint32_t index); /* NULL if memory is short */
pq_row_group *pq_row_group_retain(pq_row_group *group);
void pq_row_group_release(pq_row_group *group);

/* Whether it has leaves, and the cache has all of each. */
bool pq_row_group_is_cached(const pq_row_group *group, const pq_leaf_cache *cache);

/* Once its pages are listed: fill in the gaps in its rows that cost less to decode than to skip.
 * Gives the number of data pages, outside lists, that are then left out. */
uint64_t pq_row_group_settle_rows(pq_row_group *group);

/* What the footer alone suggests that a whole row group costs. */
pq_cost pq_row_group_estimate(const pq_input *input, const pq_row_group_info *info);

/* Add the cost of a segment to *cost. With a `cache`, the leaves that are there need no decoding.
 */
pq_status pq_segment_cost(const pq_segment *segment, const pq_column_chunk_tools *tools,
                          const pq_leaf_cache *cache, pq_cost *cost, pq_error *error);

#endif
