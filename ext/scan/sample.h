/* Where a file has no bounds for a decimal column, its first row group shows how large the values
 * are, and so whether the column must be exact text. */
#ifndef PQ_SCAN_SAMPLE_H
#define PQ_SCAN_SAMPLE_H

#include "catalog/table.h"

/* Add what is found to the types of the columns that have `unbounded_rows`. Damage is passed over:
 * the scan that needs those rows will report it. */
pq_status pq_sample_decimals(pq_table *table, const pq_settings *settings, const pq_watch *watch,
                             pq_error *error);

#endif
