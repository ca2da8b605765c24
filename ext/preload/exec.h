/* sqlite3_exec() over our prepare. Many builds of SQLite bind its own call of prepare inside the
 * library, where no wrapper sees it. */
#ifndef PQ_PRELOAD_EXEC_H
#define PQ_PRELOAD_EXEC_H

#include "preload/callers.h"

typedef int (*pq_row_callback)(void *context, int count, char **values, char **names);

int pq_exec(const pq_library *library, sqlite3 *db, const char *sql, pq_row_callback callback,
            void *context, char **message);

#endif
