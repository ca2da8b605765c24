/* SQLite itself, for what varies with its version or its build: it runs a step's SQL in a private
 * connection. */
#ifndef PQ_SQLITE_REFEREE_H
#define PQ_SQLITE_REFEREE_H

#include "job/referee.h"

/* These are for any thread, between the two calls below. */
pq_referee *pq_sqlite_referee(void);
pq_status pq_sqlite_dialect(pq_dialect *out, pq_error *error);

/* The last release closes the private connections. */
void pq_affinity_retain(void);
void pq_affinity_release(void);

#endif
