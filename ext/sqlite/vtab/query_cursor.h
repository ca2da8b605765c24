/* The cursor methods of parquet_gpu_query. */
#ifndef PQ_SQLITE_VTAB_QUERY_CURSOR_H
#define PQ_SQLITE_VTAB_QUERY_CURSOR_H

#include "sqlite/api.h"

int pq_query_cursor_open(sqlite3_vtab *base, sqlite3_vtab_cursor **out);
int pq_query_cursor_close(sqlite3_vtab_cursor *base);
int pq_query_cursor_filter(sqlite3_vtab_cursor *base, int input, const char *plan, int count,
                           sqlite3_value **arguments);
int pq_query_cursor_next(sqlite3_vtab_cursor *base);
int pq_query_cursor_eof(sqlite3_vtab_cursor *base);
int pq_query_cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index);
int pq_query_cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *out);

#endif
