/* The kept rows that a lookup finds, in order. A correlated subquery with ORDER BY asks for that
 * once for each outer row, which is too often to start the engine. */
#ifndef PQ_EXEC_LOOKUP_ORDERED_LOOKUP_H
#define PQ_EXEC_LOOKUP_ORDERED_LOOKUP_H

#include "exec/lookup/repeat.h"
#include "plan/scan_query.h"

/* Uses up repeat->lookup, which has been started. *out stays NULL if the rows are too many for an
 * eighth of `host_memory`. The order has terms, and is the same in every call with this `repeat`,
 * which must outlive *out. */
pq_status pq_ordered_lookup_open(pq_repeat *repeat, const pq_scan_order *order,
                                 uint64_t host_memory, pq_feed **out, pq_error *error);

#endif
