/* Leaving out the files, row groups and rows that cannot meet a scan's conditions, without reading
 * their pages. It may keep too much, never too little: the rows that it keeps are still tested. */
#ifndef PQ_SCAN_PRUNE_PRUNE_H
#define PQ_SCAN_PRUNE_PRUNE_H

#include "io/byte_ranges.h"
#include "scan/filter/predicates.h"
#include "scan/pages/row_group.h"

/* Prune files by their paths and their rowids, before any is opened. */
pq_status pq_prune_files(pq_file_set *set, const pq_table *table, const pq_filter *filter,
                         pq_error *error);

/* Whether a constant column may meet a condition. One that cannot be read may. */
bool pq_constant_holds(const pq_condition *condition, const pq_vector *constant);

/* Whether each of these rowids, of which there is at least one, meets a condition on the rowid. */
bool pq_rowids_all_hold(const pq_condition *condition, int64_t first, uint64_t count);

/* Whether pruning alone finds exactly the matching rows, so that the first rows decoded are among
 * them. */
bool pq_prunes_exactly(const pq_filter *filter);

typedef struct pq_pruner {
  const pq_projection *projection;
  pthread_mutex_t lock; /* guards `filter` */
  pq_filter filter;     /* the scan's conditions, with predicates of its own */
} pq_pruner;

/* `filter` has the projection's conditions, and perhaps more that only prune. It may be NULL. */
void pq_pruner_open(pq_pruner *pruner, const pq_projection *projection, const pq_filter *filter);
void pq_pruner_close(pq_pruner *pruner);

typedef enum pq_prospect {
  PQ_PROSPECT_NONE,    /* no row meets the conditions */
  PQ_PROSPECT_SETTLED, /* some may, but the footer has shown that they need not be read */
  PQ_PROSPECT_SOME,    /* some may */
  PQ_PROSPECT_INDEXED, /* some may, and a Bloom filter or a page index may say more */
} pq_prospect;

/* Judge a row group, which is not empty, by the footer alone. */
pq_prospect pq_prune_by_footer(const pq_pruner *pruner, const pq_input *input,
                               const pq_row_group_info *info);

/* For one that is not PQ_PROSPECT_NONE: whether the footer shows that every row meets them. */
bool pq_prune_keeps_all(const pq_pruner *pruner, const pq_input *input,
                        const pq_row_group_info *info);

/* Add the bytes that pq_prune_rows() may read for a group, as far as memory allows. */
void pq_prune_list_indexes(const pq_pruner *pruner, const pq_row_group *group,
                           pq_byte_ranges *ranges);

/* Narrow a group's rows, perhaps to none, by their rowids, its Bloom filters and its page indexes.
 * Threads may do this for different groups at once. */
pq_status pq_prune_rows(pq_pruner *pruner, pq_row_group *group, pq_error *error);

#endif
