/* The rows of a scan, sorted or without their duplicates, as the engine gives them. */
#ifndef PQ_EXEC_ORDERED_SCAN_H
#define PQ_EXEC_ORDERED_SCAN_H

#include "exec/lookup/repeat.h"
#include "plan/scan_query.h"

/* Every row comes if it is asked for, but the work is sized for the first `expected`, which may be
 * PQ_NO_LIMIT. The vectors have PQ_RULE_CELLS, and may hold faults (see pq_query.defers_faults).
 * The request must have a snapshot. What it points to and `repeat`, which is charged for the scans,
 * must outlive *out. */
pq_status pq_ordered_scan_open(const pq_scan_request *request, const pq_scan_order *order,
                               uint64_t expected, pq_repeat *repeat, pq_feed **out,
                               pq_error *error);

/* Likewise for the rows from `first_rowid` on, in stored order and without most duplicates. */
pq_status pq_distinct_scan_open(const pq_scan_request *request, int64_t first_rowid,
                                pq_repeat *repeat, pq_feed **out, pq_error *error);

#endif
