/* A scan's rows in the order of one column, for a caller who expects to want only the first few. */
#ifndef PQ_EXEC_ORDERED_H
#define PQ_EXEC_ORDERED_H

#include "exec/repeat.h"

/* request->top gives the order, and its count the size of the first round; every row comes if it
 * is asked for. That round takes its rows from `kept`, a lookup that has been started, or else
 * scans and charges `repeat`. Both must outlive *out, as must the table and the conditions. */
pq_status pq_ordered_open(const pq_scan_request *request, pq_repeat *repeat, pq_lookup *kept,
                          pq_feed **out, pq_error *error);

#endif
