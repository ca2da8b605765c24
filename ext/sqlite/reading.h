/* One run of a statement reads one version of a path's files, however often it scans them: for each
 * side of an OR, each outer row of a join, each round of an ORDER BY and each mention. */
#ifndef PQ_SQLITE_READING_H
#define PQ_SQLITE_READING_H

#include "scan/snapshot.h"
#include "sqlite/connection.h"

typedef struct pq_reading {
  pq_snapshot snapshot;
  pq_connection *connection;
  const pq_roots *roots; /* with `table_log`, the rules that the files were listed under */
  pq_table_log table_log;
  unsigned references;
  struct pq_reading *next; /* in the connection's list */
  char path[];
} pq_reading;

/* Make *held a reading of the table's path, unless it is one. SQLite does not say whose a cursor
 * is, so cursors share one only while no other statement is running. */
pq_status pq_reading_hold(pq_connection *connection, const pq_table *table, pq_reading **held,
                          pq_error *error);

/* Once its scans are closed. Accepts NULL. */
void pq_reading_release(pq_reading *self);

#endif
