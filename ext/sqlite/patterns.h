/* What a text must hold to match a pattern of SQLite's own LIKE or GLOB. */
#ifndef PQ_SQLITE_PATTERNS_H
#define PQ_SQLITE_PATTERNS_H

#include <stdint.h>

#include "sqlite/api.h"

typedef struct pq_needle {
  const uint8_t *bytes;
  uint32_t size; /* 0 for none */
} pq_needle;

/* The two longest runs of bytes that every match holds, the longer first. They point into
 * `pattern`, which ends at its first NUL; that of a LIKE is put in lower case. */
void pq_pattern_needles(uint8_t *pattern, bool is_glob, pq_needle out[2]);

/* Whether the connection's like() or glob() is known to be the built-in one. Ask in xBestIndex:
 * that is when a statement takes its functions, and to prepare another while it runs may expire it.
 */
bool pq_pattern_is_builtin(sqlite3 *db, bool is_glob);

#endif
