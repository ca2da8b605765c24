/* What the extension keeps for one connection. SQLite's own mutex guards it. */
#ifndef PQ_SQLITE_CONNECTION_H
#define PQ_SQLITE_CONNECTION_H

#include <stdbool.h>

#include "catalog/settings.h"
#include "catalog/table.h"
#include "job/fallback.h"
#include "sqlite/api.h"
#include "sqlite/bind/binding.h"
#include "sqlite/run_stats.h"
#include "sqlite/workarounds/suspect_terms.h"

/* The statements that queries run within the user's: see sqlite/query/nested.h. */
typedef struct pq_nesting {
  unsigned depth;         /* how many are being prepared or stepped */
  bool is_judging;        /* the innermost is being prepared, and will not be run */
  struct pq_vtab *judged; /* the last table that was asked for a plan for such a one */
  struct pq_probe *probe; /* see sqlite/query/probe.h */
  pq_cursor_group *group; /* for the cursors that the innermost opens */
} pq_nesting;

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
  struct pq_own_function *own_functions; /* see sqlite/functions/own_functions.h */

  const sqlite3_vtab_cursor *last_cursor; /* whose scan started last, while that scan is open */
  pq_run_stats_reader read_last_stats;
  pq_run_stats last_stats; /* of that scan, once it is closed */
  bool has_last_stats;     /* there has been a scan, and the last one got its file open */

  struct pq_cursor *cursors;   /* those that are open, newest first */
  struct pq_reading *readings; /* see sqlite/vtab/reading.h */
  sqlite3_stmt *probe;         /* before SQLite 3.41, stepped to learn of an interrupt */
  sqlite3_stmt *anchor;        /* likewise: running while a table is opened */
  bool is_probing;      /* the probe is running, and a trace callback may run other statements */
  unsigned table_count; /* those that are connected */
  bool has_unreadable_table; /* one may be connected only so that it can be dropped */

  pq_nesting nesting;
  struct pq_slot *slots; /* see sqlite/query/slots.h */
  const sqlite3_module *slot_methods;
  unsigned slot_number; /* the last that told two of one label apart */
  pq_dialect dialect;
  bool has_dialect, has_probe_table;
  bool is_statement_ending; /* a short form, which no trigger has, was closed after the last open */
  bool has_preparing_query; /* some query has had statements to prepare at each run */

  struct pq_results *results;       /* see sqlite/prepare/results.h */
  uint64_t plan_count;              /* how often SQLite has asked a table of ours for a plan */
  bool is_on_trial;                 /* the statement being prepared is dropped if it asks for one */
  const struct pq_refusal *refusal; /* see sqlite/prepare/prepare.c */

  void (*free_results)(struct pq_connection *self);  /* set with `results` */
  void (*free_slots)(struct pq_connection *self);    /* set with the first of `slots` */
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

/* When a cursor has been closed. If tables await disconnection, a query's own statements would
 * expire a later statement as it runs. So if the only running one is at its end, they are
 * disconnected now. */
void pq_connection_clear_left_tables(pq_connection *connection);

/* A statement has begun to run, so its columns are settled and its binding can go.
 * `may_prepare` is as for pq_binding_must_stay(). */
void pq_connection_scan_started(pq_connection *connection, bool may_prepare);

/* From now on parquet_gpu_stats() tells of this cursor's scan, or with NULL of none. */
void pq_connection_follow(pq_connection *connection, const sqlite3_vtab_cursor *cursor,
                          pq_run_stats_reader read);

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
