/* What a cursor remembers between calls of xFilter, for each of its plans: an OR may have several.
 * It ends with the cursor, and so with the run of the statement. */
#ifndef PQ_SQLITE_VTAB_LOOPS_H
#define PQ_SQLITE_VTAB_LOOPS_H

#include "exec/repeat.h"
#include "sqlite/vtab/index_plan.h"
#include "sqlite/vtab/reading.h"
#include "sqlite/workarounds/suspect_terms.h"

typedef struct pq_loop pq_loop;

typedef struct pq_loops {
  pq_loop *first;
  pq_run_keywords keywords;
  pq_reading *reading; /* NULL before the first plan is started */
  uint64_t opened_at;  /* by pq_statements_clock(), if there was a cursor to inherit from */
} pq_loops;

/* On zeros, before the cursor is counted as open. */
void pq_loops_open(pq_loops *loops, const pq_vtab *vtab);

/* Start the plan, whose text is xFilter's own pointer, and give the request its snapshot. Either
 * *feed gives the rows, or it is NULL and the caller scans, and charges *repeat when that scan
 * ends. */
pq_status pq_loops_start(pq_loops *loops, const pq_vtab *vtab, const pq_index_plan *plan,
                         const char *text, pq_scan_request *request, pq_repeat **repeat,
                         pq_feed **feed, pq_error *error);

/* Older SQLite opens a new cursor for each run of a correlated subquery, and then closes the last.
 * So a closing cursor leaves its loops to `successor`, if not NULL: the newest on the same table,
 * if that was opened in the same step. */
void pq_loops_close(pq_loops *loops, pq_loops *successor);

#endif
