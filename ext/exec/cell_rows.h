/* Chunks from rows that come one at a time: those of VALUES, or of an ordinary table. */
#ifndef PQ_EXEC_CELL_ROWS_H
#define PQ_EXEC_CELL_ROWS_H

#include "exec/plan_run.h"

/* The chunks have a column for each of the query's inputs but PQ_COLUMN_ROWID. Close *out also
 * after a failure. */
pq_status pq_cell_rows_open(pq_plan_run *run, const pq_query *query, pq_producer **out,
                            pq_error *error);

#endif
