/* The cursor methods of the virtual table. xFilter starts a scan, a lookup among kept rows
 * or a pass over the result of a query; the others index into its rows.
 */
#ifndef PQ_SQLITE_VTAB_CURSOR_H
#define PQ_SQLITE_VTAB_CURSOR_H

#include "decode/url.h"
#include "sqlite/vtab/cells.h"

int pq_cursor_open(sqlite3_vtab *base, sqlite3_vtab_cursor **out);
int pq_cursor_close(sqlite3_vtab_cursor *base);
int pq_cursor_filter(sqlite3_vtab_cursor *base, int plan_number, const char *plan_text, int count,
                     sqlite3_value **arguments);
int pq_cursor_next(sqlite3_vtab_cursor *base);
int pq_cursor_eof(sqlite3_vtab_cursor *base);
int pq_cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index);
int pq_cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *out);

/* If `encoded` equals a current cell of `first` or of a cursor after it in the connection's list,
 * and that cell's column is decoded in bulk, give that cursor and the decoded cell; else NULL. A
 * column is decoded in bulk from the first time that it is found here. */
pq_cursor *pq_cursor_find_decoded(pq_cursor *first, pq_string encoded, pq_url_mode mode,
                                  pq_string *out);

#endif
