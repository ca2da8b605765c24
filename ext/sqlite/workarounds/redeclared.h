/* SQLite keeps the columns that a table was first declared with, and ignores a later declaration.
 * One is made by each connection to a shared cache, and after a sqlite3_close() that was refused.
 * The file may have other columns by then. */
#ifndef PQ_SQLITE_WORKAROUNDS_REDECLARED_H
#define PQ_SQLITE_WORKAROUNDS_REDECLARED_H

#include "sqlite/vtab/vtab.h"

/* After each declaration of a created table: whether the process has given one of the same name and
 * arguments, which are `words`, other columns before. */
bool pq_redeclared_note(const pq_vtab *vtab, int count, const char *const *words);

/* In xBestIndex: fail if SQLite speaks of a column that the table lacks. */
pq_status pq_redeclared_check_plan(const pq_vtab *vtab, const sqlite3_index_info *info,
                                   pq_error *error);

/* In xOpen, since a statement that is run while another is compiled may free the schema: find how
 * many of SQLite's columns are the table's. Fails if SQLite cannot be asked. */
pq_status pq_redeclared_check(pq_vtab *vtab, pq_error *error);

/* For a use of any other column. Gives PQ_INVALID. */
pq_status pq_redeclared_refuse(const pq_vtab *vtab, pq_error *error);

#endif
