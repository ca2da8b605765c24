/* A cursor's state, and how the cells of its current rows reach SQLite. cursor.c finds the rows. */
#ifndef PQ_SQLITE_VTAB_CELLS_H
#define PQ_SQLITE_VTAB_CELLS_H

#include "sqlite/vtab/lease.h"
#include "sqlite/vtab/loops.h"

#define PQ_COLD __attribute__((cold, noinline))

typedef struct pq_cursor pq_cursor;
typedef struct pq_cell_source pq_cell_source;

/* Set the result to slot `slot` of the source. */
typedef int (*pq_cell_reader)(pq_cursor *cursor, sqlite3_context *context,
                              const pq_cell_source *source, size_t slot);

/* One of SQLite's columns, in the current run of rows. */
struct pq_cell_source {
  pq_cell_reader read;
  const uint8_t *values, *validity; /* the vector's, a load nearer */
  const pq_vector *vector;
  pq_cell_reader read_value; /* where `read` only looks ahead, or for a null */
  uint32_t column;           /* its number in the table */
  uint32_t least_size;       /* not 0 if its strings are mostly long, so that all are lent */
  bool wanted;
  uint8_t url_copy;   /* a pq_url_mode: the decoded copy that scans are asked for */
  uint8_t fault_type; /* see pq_fault_type(); PQ_CELL_NULL unless its cells may be faults */
};

struct pq_cursor {
  sqlite3_vtab_cursor base;
  uint32_t row;          /* in `rows` */
  unsigned fork_count;   /* when the scan began */
  uint32_t usable_count; /* the table's, a load nearer */
  pq_rows rows;
  uint32_t length_limit;
  bool is_guarded;       /* some text must not be served: see sqlite/vtab/guards.h */
  bool is_fetching;      /* the cell being served is in no run's batch */
  bool is_in_head;       /* of a DISTINCT: after it, the engine gives the rest */
  bool needs_duplicates; /* more is read of a row than its plan names, so they may differ */

  /* Where the rows come from: one of these, or none before the first row and after the last. */
  pq_scan *scan;
  pq_feed *feed;     /* rows that are sorted, or a query's */
  pq_lookup *lookup; /* this one stays after the last row */

  const pq_lookup *pointed; /* whose `shown` run the sources point at; else NULL */
  uint32_t first_row;       /* in `rows`: a lookup finds only a part of a run */
  pq_loops loops;
  pq_loop *loop;            /* of the plan being run */
  pq_group_member member;   /* if it belongs to a query's own statement */
  pq_lease *lease;          /* on `rows`, once a string of theirs is lent */
  pq_cursor *next;          /* in the connection's list */
  uint64_t rows_finished;   /* in the runs before this one */
  pq_conditions conditions; /* of the scan */
  pq_scan_request request;  /* likewise, without its columns */

  /* The columns to read: by SQLite's numbers, and the same by the table's. They outlast a scan, so
   * an inner loop finds the columns past PQ_PLAN_COLUMNS only once. */
  uint32_t *wanted, *wanted_columns;
  uint32_t wanted_count;
  uint32_t known_count; /* so many of the loop's columns are among them */

  pq_cell_source sources[]; /* by SQLite's column number */
};

static inline pq_vtab *pq_cursor_vtab(const pq_cursor *cursor) {
  return (pq_vtab *)cursor->base.pVtab;
}

static inline const pq_vtab_source *pq_cursor_input(const pq_cursor *cursor) {
  return pq_cursor_vtab(cursor)->inputs[cursor->loops.input];
}

typedef struct pq_string {
  const uint8_t *bytes;
  size_t size;
} pq_string;

/* The rowid and the file of the current row. */
void pq_cursor_locate(const pq_cursor *cursor, int64_t *rowid, const char **path);

/* These report the error and give SQLite's result code. The second adds which cell it is. */
PQ_COLD int pq_cursor_fail(pq_cursor *cursor, pq_status status, const pq_error *error);
PQ_COLD int pq_cursor_fail_cell(pq_cursor *cursor, const pq_cell_source *source, pq_status status,
                                pq_error *error);

/* Choose the routine that serves a vector. */
void pq_cell_source_point(pq_cell_source *source, const pq_vector *vector, bool is_of_scan);

/* A slot of the vector's percent-decoded copy. False if it has none. */
bool pq_read_url_copy(const pq_vector *vector, size_t slot, pq_string *out);

/* The destructor to give SQLite, exactly once, with a string of the current row. */
sqlite3_destructor_type pq_cursor_lend(pq_cursor *cursor, size_t size);

void pq_cursor_end_lease(pq_cursor *cursor); /* before its rows go */

#endif
