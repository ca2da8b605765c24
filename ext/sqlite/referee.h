/* SQLite itself, for what varies with its version or its build: it runs a step's SQL in a private
 * connection. */
#ifndef PQ_SQLITE_REFEREE_H
#define PQ_SQLITE_REFEREE_H

#include "job/referee.h"
#include "sqlite/affinity.h"

/* For any thread, between pq_affinity_retain() and pq_affinity_release(). */
pq_referee *pq_sqlite_referee(void);

#endif
