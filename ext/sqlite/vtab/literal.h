/* SQLite's values as the literals of conditions, and the check that a comparison with one can mean
 * what was intended: see scan/filter/comparison.h. */
#ifndef PQ_SQLITE_VTAB_LITERAL_H
#define PQ_SQLITE_VTAB_LITERAL_H

#include "format/arena.h"
#include "scan/filter/condition.h"
#include "sqlite/vtab/vtab.h"

/* Strings are copied to the arena, with a NUL after them. False if memory is short. */
bool pq_literal_read(pq_arena *arena, sqlite3_value *value, pq_literal *out);

/* As pq_comparison_check() of an equality, for SQLite's column `index`, which may be the rowid.
 * Text is refused alike in a range. */
pq_status pq_check_value(const pq_vtab *vtab, int index, sqlite3_value *value, pq_error *error);

/* In xBestIndex: check each constraint whose value is known, also those that no plan will take.
 * Gives SQLite's result code. */
int pq_check_constraints(pq_vtab *vtab, sqlite3_index_info *info);

#endif
