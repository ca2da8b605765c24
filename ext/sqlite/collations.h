/* The collations that columns of times and of digits are declared with: see expr/collation.h.
 *
 *   SELECT '2024-02-29T12:00+02:00' = '2024-02-29 10:00:00' COLLATE parquet_timestamp;  -- 1 */
#ifndef PQ_SQLITE_COLLATIONS_H
#define PQ_SQLITE_COLLATIONS_H

#include "catalog/table.h"
#include "scan/filter/condition.h"
#include "sqlite/api.h"

/* Gives SQLite's result code. */
int pq_collations_register(sqlite3 *db);

/* Append what follows the column's name in its declaration: its type, HIDDEN and COLLATE. */
void pq_table_column_declare(const pq_table_column *column, const char *collation,
                             sqlite3_str *sql);

/* The affinity of a declared type, by SQLite's rules, as one of the types "INTEGER", "TEXT", "",
 * "REAL" and "NUMERIC". */
const char *pq_type_affinity(const char *declared);

/* A type for a virtual table's column that stands for one of any table's. It is that one, unless
 * that would mean something else in the declaration. */
const char *pq_plain_type(const char *declared);

/* The type that SQLite then shows for it. */
const char *pq_table_column_type(const pq_table_column *column);

/* Whether SQLite means this collation by the name. */
bool pq_collation_is_named(pq_collation collation, const char *name);

/* The folding that stands for the collation of this name, or PQ_FOLD_NONE. */
pq_folding pq_folding_named(const char *name);
const char *pq_folding_name(pq_folding folding);

/* Whether the connection's collation compares as its folding assumes. Some applications replace
 * NOCASE with one that knows Unicode. `failure` is as for pq_sqlite_note_failure(). */
bool pq_folding_is_sound(sqlite3 *db, pq_folding folding, int *failure);

/* Likewise for BINARY, NOCASE, RTRIM or one of ours, by its name. False for any other. */
bool pq_collation_is_unreplaced(sqlite3 *db, const char *name, int *failure);

#endif
