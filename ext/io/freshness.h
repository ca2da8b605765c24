/* Whether a file has changed since something was cached from it. Its times tell, but for writes in
 * the same tick of the clock and some writes through a memory mapping. */
#ifndef PQ_IO_FRESHNESS_H
#define PQ_IO_FRESHNESS_H

#include <stdbool.h>

#include "io/source.h"

/* The version to look for in the cache. It is unknown if nothing there can be trusted. */
pq_version pq_freshness_version(const pq_source *source);

/* Whether any change from now on will give the file another version. Ask before reading it. */
bool pq_freshness_is_settled(const pq_source *source);

/* Stop watching files. Those that were watched get new versions. */
void pq_freshness_clear(void);

#endif
