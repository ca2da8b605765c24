/* The cursor methods of the virtual table. xFilter starts a scan; the others index into its rows.
 */
#ifndef PQ_SQLITE_CURSOR_H
#define PQ_SQLITE_CURSOR_H

#include "scan/stats.h"
#include "sqlite/api.h"

typedef struct pq_cursor pq_cursor;

int pq_cursor_open(sqlite3_vtab *base, sqlite3_vtab_cursor **out);
int pq_cursor_close(sqlite3_vtab_cursor *base);
int pq_cursor_filter(sqlite3_vtab_cursor *base, int plan_number, const char *plan_text, int count,
                     sqlite3_value **arguments);
int pq_cursor_next(sqlite3_vtab_cursor *base);
int pq_cursor_eof(sqlite3_vtab_cursor *base);
int pq_cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index);
int pq_cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *out);

/* What its open scan has done so far. */
void pq_cursor_stats(const pq_cursor *cursor, pq_stats *out);

#endif
