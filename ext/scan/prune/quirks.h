/* Writer quirks: the writers that are known to have given some chunks false statistics. Most of
 * their statistics are right, so they may be shown, but nothing may be pruned by them.
 * docs/pruning.md lists the faults. */
#ifndef PQ_SCAN_PRUNE_QUIRKS_H
#define PQ_SCAN_PRUNE_QUIRKS_H

#include "format/file.h"

enum {
  PQ_QUIRK_CHUNK_BOUNDS = 1,
  PQ_QUIRK_PAGE_BOUNDS = 2,
  PQ_QUIRK_NO_NULLS = 4,  /* a null count of 0 */
  PQ_QUIRK_ALL_NULLS = 8, /* a null count that equals the number of rows */
  PQ_QUIRK_BLOOM = 16,
};

unsigned pq_quirks_of(const pq_file *file, const pq_node *leaf, const pq_column_chunk_info *chunk,
                      bool has_bounds);

#endif
