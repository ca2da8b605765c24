/* What can be known beforehand of the columns of a statement that SQLite runs. */
#ifndef PQ_SQLITE_ARROW_ORIGINS_H
#define PQ_SQLITE_ARROW_ORIGINS_H

#include "arrow/result_types.h"
#include "sqlite/connection.h"

/* Set each column's forecast, with its type in the arena. All are guesses, since SQLite describes a
 * compound by one of its arms. */
pq_status pq_origins_forecast(pq_connection *connection, const char *sql, pq_arena *arena,
                              pq_result_column *columns, uint32_t count, pq_error *error);

#endif
