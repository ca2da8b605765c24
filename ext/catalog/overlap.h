/* Two snapshots of one statement may hold the same file: under two spellings of a path, or alone
 * and in its folder. They then share its mark, so that a scan of either fails if it has changed. */
#ifndef PQ_CATALOG_OVERLAP_H
#define PQ_CATALOG_OVERLAP_H

#include "catalog/snapshot.h"

/* Let two snapshots share the marks of the files that they have in common, and set *count to the
 * number of those. Both must be listed, and `later` not yet scanned. If they have any in common,
 * `earlier` must outlive `later`. Fails if both list one folder or glob and found different
 * files. */
pq_status pq_overlap_share(pq_snapshot *later, const char *later_path, pq_snapshot *earlier,
                           const char *earlier_path, uint32_t *count, pq_error *error);

#endif
