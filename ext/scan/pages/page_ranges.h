/* For a file at a URL: the bytes to download of a row group. Where pruning has left few of its
 * rows, the offset indexes tell which pages hold them, and the others are not downloaded. */
#ifndef PQ_SCAN_PAGES_PAGE_RANGES_H
#define PQ_SCAN_PAGES_PAGE_RANGES_H

#include "io/byte_ranges.h"
#include "scan/pages/row_group.h"

/* Add the offset indexes that pq_page_ranges_choose() may read, as far as memory allows. */
void pq_page_ranges_list_indexes(const pq_row_group *group, pq_byte_ranges *ranges);

/* Once the group is pruned: give `locations` to those of its chunks that are not needed whole. */
void pq_page_ranges_choose(pq_row_group *group);

/* Add what is needed of one chunk. Returns false if memory is short. */
bool pq_page_ranges_add(const pq_row_group *group, uint32_t leaf, pq_byte_ranges *ranges);

static inline const pq_column_chunk_info *pq_row_group_chunk(const pq_row_group *group,
                                                             uint32_t leaf) {
  return &group->info->chunks[group->chunks[leaf].origin.node->first_leaf];
}

#endif
