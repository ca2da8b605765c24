/* What the extension keeps for one connection. SQLite's own mutex guards it. */
#ifndef PQ_SQLITE_CONNECTION_H
#define PQ_SQLITE_CONNECTION_H

#include <stdbool.h>

#include "catalog/settings.h"
#include "catalog/table.h"
#include "scan/stats.h"
#include "sqlite/api.h"
#include "sqlite/bind/binding.h"
#include "sqlite/workarounds/suspect_terms.h"

/* What a cursor's open scan has done so far. */
typedef void (*pq_stats_reader)(const sqlite3_vtab_cursor *cursor, pq_stats *out);

typedef struct pq_connection {
  sqlite3 *db;
  unsigned references; /* one for each SQL function and each connected table */
  pq_settings settings;

  pq_binding binding;
  pq_form call_form;  /* parquet_gpu(...), in FROM and in CREATE VIRTUAL TABLE */
  pq_form file_form;  /* FROM 'path' */
  pq_form query_form; /* parquet_gpu_query(...), in both places */
  bool registered;    /* a load has succeeded */
  pq_caution caution;
  bool has_own_url_decode; /* the application has not replaced it */

  const sqlite3_vtab_cursor *last_cursor; /* whose scan started last, while that scan is open */
  pq_stats_reader read_last_stats;
  pq_stats last_stats; /* of that scan, once it is closed */
  bool has_last_stats; /* there has been a scan, and the last one got its file open */

  struct pq_cursor *cursors;   /* those that are open, newest first */
  struct pq_reading *readings; /* see sqlite/vtab/reading.h */
  sqlite3_stmt *probe;         /* before SQLite 3.41, stepped to learn of an interrupt */
  sqlite3_stmt *anchor;        /* likewise: running while a table is opened */
  unsigned table_count;        /* those that are connected */
  bool has_unreadable_table;   /* one may be connected only so that it can be dropped */

  void (*free_readings)(struct pq_connection *self); /* set with the first of `readings` */

  struct pq_connection *next; /* in the process's list */
} pq_connection;

/* NULL unless this copy of the library has been loaded on `db`. */
pq_connection *pq_connection_find(const sqlite3 *db);

/* The state of `db`, made if this is the first load. Give it back with pq_connection_release(). */
pq_status pq_connection_open(sqlite3 *db, pq_connection **out, pq_error *error);

pq_connection *pq_connection_retain(pq_connection *connection);
void pq_connection_release(void *connection);

/* Once the cursor has left the list. */
void pq_connection_cursor_closed(pq_connection *connection);

/* A statement has begun to run, so its columns are settled and its binding can go. */
void pq_connection_scan_started(pq_connection *connection);

/* From now on parquet_gpu_stats() tells of this cursor's scan, or with NULL of none. */
void pq_connection_follow(pq_connection *connection, const sqlite3_vtab_cursor *cursor,
                          pq_stats_reader read);

/* Before a cursor's scan is closed. */
void pq_connection_unfollow(pq_connection *connection, const sqlite3_vtab_cursor *cursor);

/* Whether sqlite3_interrupt() has been called. Only while a cursor is open. */
bool pq_connection_interrupted(void *connection);

/* Pass a message to sqlite3_log(). */
void pq_connection_warn(void *connection, const char *message);

/* pq_table_open() in a way that sqlite3_interrupt() can end. */
pq_status pq_connection_open_table(pq_connection *connection, const pq_settings *settings,
                                   const char *path, pq_options *options, pq_table **out,
                                   pq_error *error);

/* Each virtual table that may ask for interrupts calls these, in xConnect and xDisconnect. */
void pq_connection_table_connected(pq_connection *connection);
void pq_connection_table_disconnected(pq_connection *connection);

#endif
