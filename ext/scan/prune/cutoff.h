/* Leaves out the row groups that have none of the first rows in a column's order (see pq_top_hint).
 * A row group that the conditions keep whole may show by its bounds that enough rows reach some
 * value, the cutoff. One whose rows all come after that value is not read. */
#ifndef PQ_SCAN_PRUNE_CUTOFF_H
#define PQ_SCAN_PRUNE_CUTOFF_H

#include "scan/prune/prune.h"

/* All zeros at first. It lasts from one file to the next. */
typedef struct pq_cutoff {
  pq_literal value; /* a sort key; its type is PQ_VALUE_NULL while there is none */
  int64_t rowid;    /* the first of the row group that gave it */
  uint8_t bytes[PQ_VALUE_TEXT_SIZE];
} pq_cutoff;

/* `prospects` has a pq_prospect for each of the file's row groups. Those that need not be read
 * become PQ_PROSPECT_SETTLED, and their number is given. */
uint32_t pq_cutoff_apply(pq_cutoff *self, const pq_pruner *pruner, const pq_input *input,
                         uint8_t *prospects);

#endif
