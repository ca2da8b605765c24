/* SQLite itself, for what varies with its version or its build: it runs a step's SQL in a private
 * connection. */
#ifndef PQ_SQLITE_FALLBACK_H
#define PQ_SQLITE_FALLBACK_H

#include "job/fallback.h"

/* These are for any thread, between the two calls below. */
pq_fallback *pq_sqlite_fallback(void);
pq_status pq_sqlite_dialect(pq_dialect *out, pq_error *error);

/* The last release closes the private connections. */
void pq_fallback_retain(void);
void pq_fallback_release(void);

/* From an application's connection: that SQLite has mutexes, if it shows that. */
struct sqlite3;
void pq_fallback_learn(struct sqlite3 *db);

#endif
