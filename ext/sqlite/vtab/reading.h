/* One run of a statement reads one version of its files, however often it scans them: for each
 * side of an OR, each outer row of a join, each round of an ORDER BY, each mention under any
 * spelling, and each firing of a trigger.
 *
 * SQLite does not say whose a cursor is. Cursors share a reading where they are known to be of one
 * statement. Where they only may be, each lists its files and the readings are compared, so doubt
 * can give an error but never old rows. */
#ifndef PQ_SQLITE_VTAB_READING_H
#define PQ_SQLITE_VTAB_READING_H

#include "catalog/snapshot.h"
#include "sqlite/connection.h"

/* Who is running, when a reading is made. The statements are only compared. */
typedef struct pq_reader {
  const sqlite3_stmt *statement; /* NULL if it could be one of several */
  const sqlite3_stmt *writer;    /* one that writes and is in mid-step, or NULL */
  int writer_steps;              /* its count of steps, which grows only when a run ends */
} pq_reader;

typedef struct pq_reading {
  pq_snapshot snapshot;
  pq_connection *connection;
  const pq_roots *roots; /* with `table_log`, the rules that the files were listed under */
  pq_table_log table_log;
  pq_reader reader;

  /* It is in the connection's list while cursors hold it. A trigger's cursors close after each
   * firing, so a writer's reading stays there until another statement is seen. */
  unsigned cursor_count;
  bool should_stay;
  bool has_seen_trigger;
  struct pq_reading *next;

  unsigned references;         /* the list's, and those of later readings */
  struct pq_reading **earlier; /* those whose marks it shares */
  size_t earlier_count, earlier_capacity;
  pq_version secrets; /* of a URL */
  char path[];
} pq_reading;

/* Make *held a reading of the table's path, unless it is one. */
pq_status pq_reading_hold(pq_connection *connection, const pq_table *table, pq_reading **held,
                          pq_error *error);

/* Once its scans are closed. Accepts NULL. */
void pq_reading_release(pq_reading *self);

/* Whether nothing that is running can see a rowid, or compare those of two scans. */
bool pq_reading_hides_rowids(const pq_connection *connection);

/* In xBestIndex, since the new statement may get the address of one that has ended. */
void pq_readings_note_plan(pq_connection *connection);

#endif
