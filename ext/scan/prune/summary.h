/* What a footer says of one column of a row group, as far as that can be trusted to be what reading
 * the rows would give. */
#ifndef PQ_SCAN_PRUNE_SUMMARY_H
#define PQ_SCAN_PRUNE_SUMMARY_H

#include "catalog/bounds.h"
#include "scan/input.h"

/* A row group that is not empty. */
typedef struct pq_footer_rows {
  const pq_projection *projection;
  const pq_input *input;
  const pq_row_group_info *info;
} pq_footer_rows;

/* It may point into itself, so it must not be copied. */
typedef struct pq_summary {
  int64_t value_count; /* of the rows that are not NULL, all of which can be read; -1 if unknown */
  int64_t null_count;  /* -1 if unknown. It lacks any NaN that the footer does not count */
  bool has_trusted_bounds;
  bool has_bounds;   /* it has those, and the number of values that are stored is known too */
  pq_bound min, max; /* a bound is PQ_EXACT only if some row has that value */
} pq_summary;

/* `column` is a number in the table, and the collation is BINARY or that column's own. */
void pq_summarize(const pq_footer_rows *rows, uint32_t column, pq_collation collation,
                  pq_summary *out);

#endif
