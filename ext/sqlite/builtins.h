/* Which of a connection's functions are SQLite's own. */
#ifndef PQ_SQLITE_BUILTINS_H
#define PQ_SQLITE_BUILTINS_H

#include "sqlite/api.h"

/* Whether every function of this name is known to be built in. Ask in xConnect or xBestIndex: that
 * is when a statement takes its functions, and to prepare another while it runs may expire it.
 * `failure` is as for pq_sqlite_note_failure(). */
bool pq_function_is_builtin(sqlite3 *db, const char *name, int *failure);

/* Whether the application or an extension is known to have registered one. */
bool pq_function_is_added(sqlite3 *db, const char *name, int *failure);

/* Whether every module of virtual tables is SQLite's own or ours. Any other may give text in a
 * column that it declares as a number. */
bool pq_modules_are_known(sqlite3 *db, int *failure);

#endif
