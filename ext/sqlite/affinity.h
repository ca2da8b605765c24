/* Affinity for cells that SQLite never sees: a file may hold text in a column that the table
 * declares as a number, or the reverse. How a REAL is read and written in its last digit varies
 * with SQLite's version, so those are converted by the fallback. */
#ifndef PQ_SQLITE_AFFINITY_H
#define PQ_SQLITE_AFFINITY_H

#include "scan/filter/condition.h"
#include "sqlite/fallback.h"

/* A condition's `convert`. On any thread, while the fallback is retained. */
void pq_affinity_convert(pq_affinity affinity, pq_value *value);

/* How many conversions in this process have run out of memory, and left their value as it was. */
unsigned pq_affinity_failures(void);

#endif
