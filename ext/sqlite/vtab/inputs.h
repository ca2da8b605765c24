/* A virtual table's inputs: opening the path or the query of each, choosing the one that a
 * statement reads, and closing them. */
#ifndef PQ_SQLITE_VTAB_INPUTS_H
#define PQ_SQLITE_VTAB_INPUTS_H

#include "sqlite/vtab/vtab.h"

/* Close the inputs and free the table. Accepts NULL. */
void pq_vtab_free(pq_vtab *vtab);

/* Find the input with this path or query and these options, opening it if it is new or its file has
 * changed. If its columns are not the table's, *index is -1. */
pq_status pq_vtab_input(pq_vtab *vtab, const char *text, const char *options, int *index,
                        pq_error *error);

/* In xBestIndex: which input the statement reads, or -1 if SQLite asks without a call's arguments.
 * Those become xFilter's first. Gives SQLite's result code. */
int pq_vtab_choose_input(pq_vtab *vtab, sqlite3_index_info *info, int *input);

#endif
