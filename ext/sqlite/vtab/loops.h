/* What a cursor remembers between calls of xFilter, for each of its plans: an OR may have several.
 * It ends with the cursor, and so with the run of the statement.
 *
 * A term whose value has been the same each time is steady. Once a loop keeps rows, they are those
 * that meet its steady terms, and only the other terms are turned into conditions again. */
#ifndef PQ_SQLITE_VTAB_LOOPS_H
#define PQ_SQLITE_VTAB_LOOPS_H

#include "exec/lookup/repeat.h"
#include "sqlite/vtab/conditions.h"
#include "sqlite/vtab/index_plan.h"
#include "sqlite/vtab/query_result.h"
#include "sqlite/vtab/reading.h"

typedef struct pq_loop {
  struct pq_loop *next;
  const char *text; /* the plan's, of which only the address is compared */
  pq_index_plan plan;
  uint64_t starts;
  pq_repeat repeat;     /* of a table of files */
  pq_conditions steady; /* that the kept rows meet */
  pq_conditions tests;  /* of the current lookup */

  /* Sets of the plan's terms, with a bit for each. */
  uint32_t changing;
  uint32_t long_lists; /* INs that SQLite checks again, and that lookups do without for now */

  pq_items values[PQ_MOST_TERMS]; /* of each term, at an early start */
  pq_arena arena;                 /* holds their bytes */

  /* SQLite's columns that scans read and kept rows have. A plan cannot name all that it uses, and
   * may name some that it does not, so others are added when SQLite asks for them. */
  bool has_new_columns; /* the kept rows lack some */
  uint32_t column_count;
  bool *has_column;
  uint32_t columns[];
} pq_loop;

typedef struct pq_loops {
  pq_loop *first;
  pq_run_keywords keywords;
  pq_guards guards;       /* of the statement's text */
  int input;              /* that `reading` and `result` are of */
  pq_vtab_source *source; /* that input; NULL before the first plan is started */
  pq_reading *reading;    /* of a path */
  pq_result *result;      /* of a query; all its plans share it */
  uint64_t opened_at;     /* by pq_statements_clock(), if there was a cursor to inherit from */
} pq_loops;

/* On zeros, before the cursor is counted as open. */
void pq_loops_open(pq_loops *loops, const pq_vtab *vtab);

/* The loop of a plan, whose text is xFilter's own pointer. NULL if memory is short. */
pq_loop *pq_loops_find(pq_loops *loops, const pq_vtab *vtab, int number, const char *text);

/* Before a loop of this input is started. A query is compiled here. */
pq_status pq_loops_hold(pq_loops *loops, const pq_vtab *vtab, int input, pq_error *error);

void pq_loop_add_column(pq_loop *loop, uint32_t index);

/* Start the loop with xFilter's arguments. A query's rows then come from *lookup or else from
 * *feed. Those of files come from *lookup, or else the caller scans, and charges loop->repeat. */
pq_status pq_loops_start(pq_loops *loops, pq_loop *loop, const pq_vtab *vtab,
                         sqlite3_value **arguments, pq_lookup **lookup, pq_feed **feed,
                         pq_error *error);

/* The request for that scan, without its columns. Its conditions are added to *conditions. */
pq_status pq_loops_request(pq_loops *loops, const pq_loop *loop, const pq_vtab *vtab,
                           sqlite3_value **arguments, pq_conditions *conditions,
                           pq_scan_request *out, pq_error *error);

/* Likewise for a scan that takes over from the current lookup, and starts with the row that has
 * this rowid. */
pq_status pq_loops_request_rest(pq_loops *loops, const pq_loop *loop, const pq_vtab *vtab,
                                int64_t rowid, pq_conditions *conditions, pq_scan_request *out,
                                pq_error *error);

/* Older SQLite opens a new cursor for each run of a correlated subquery, each side of an OR and the
 * end of a RIGHT JOIN, and then closes the last. So a closing cursor leaves its loops to
 * `successor`, if not NULL: the newest on the same table, if that was opened in the same step. */
bool pq_loops_has_heir(const pq_loops *loops, const pq_vtab *vtab, const pq_loops *successor);
void pq_loops_close(pq_loops *loops);

#endif
