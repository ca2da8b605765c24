/* A scan that is asked for again and again, as in a join's inner loop. Once the scans have cost
 * about as much as reading the whole table, the rows that meet the conditions which have never
 * changed are kept, and the other conditions are tried on those: through a hash index, if some
 * allow only single values. */
#ifndef PQ_EXEC_REPEAT_H
#define PQ_EXEC_REPEAT_H

#include "exec/feed.h"

typedef struct pq_repeat pq_repeat;

pq_repeat *pq_repeat_create(void); /* NULL if memory is short */
void pq_repeat_free(pq_repeat *self);

/* *out is NULL if the caller should scan, and then tell pq_repeat_charge(). Otherwise it gives
 * exactly the rows that the scan would, in the same order, until the next call here; it has the
 * columns that were asked for when the rows were kept. The conditions must last while it is used.
 * Every request must be for the same table and snapshot. */
pq_status pq_repeat_serve(pq_repeat *self, const pq_scan_request *request, pq_feed **out,
                          pq_error *error);

void pq_repeat_charge(pq_repeat *self, pq_scan *scan);

/* How many scans of the files there have been, those charged among them. */
uint64_t pq_repeat_scans(const pq_repeat *self);

#endif
