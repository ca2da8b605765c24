/* Whether LIKE and GLOB have SQLite's own meaning. */
#ifndef PQ_SQLITE_PATTERNS_H
#define PQ_SQLITE_PATTERNS_H

#include <stdbool.h>

#include "sqlite/api.h"

/* Whether the connection's like() or glob() is known to be the built-in one. Ask in xBestIndex:
 * that is when a statement takes its functions, and to prepare another while it runs may expire it.
 */
bool pq_pattern_is_builtin(sqlite3 *db, bool is_glob);

#endif
