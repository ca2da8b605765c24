/* What a connection is in the middle of, as far as its list of statements shows. */
#ifndef PQ_SQLITE_STATEMENTS_H
#define PQ_SQLITE_STATEMENTS_H

#include <stdbool.h>
#include <stdint.h>

#include "sqlite/api.h"

typedef struct pq_activity {
  int preparing; /* statements being compiled; they nest when a module prepares its own */
  bool running;  /* one has been stepped and has not finished */
  bool writing;  /* such a one changes the database */
  bool creating; /* such a one is CREATE VIRTUAL TABLE */
} pq_activity;

pq_activity pq_statements_activity(sqlite3 *db);

/* The next that is running and has a text, as sqlite3_next_stmt() gives the next of all. */
sqlite3_stmt *pq_statements_next(sqlite3 *db, sqlite3_stmt *at);

/* How many have been stepped and have not finished. */
unsigned pq_statements_running(sqlite3 *db);

/* A number that changes whenever sqlite3_step() returns on the connection, and not during a step.
 */
uint64_t pq_statements_clock(sqlite3 *db);

/* Likewise, but the steps of our own statements do not count. */
uint64_t pq_statements_user_clock(sqlite3 *db);

/* Whether the statement that is being stepped can be run again from its start, unnoticed: it has
 * given no row, and an error now undoes all that it has written. `failure` is as for
 * pq_sqlite_note_failure(). */
bool pq_statements_can_restart(sqlite3 *db, int *failure);

/* Whether no database has journal_mode OFF, so that a statement which fails is undone. */
bool pq_statements_have_journals(sqlite3 *db, int *failure);

/* A query's own statement that is in its first step, and how many others are running. All zeros is
 * none. */
typedef struct pq_stepping {
  const sqlite3_stmt *statement;
  unsigned others;
} pq_stepping;

/* Whether that is the one being stepped. It only reads, so it can start again by itself. */
bool pq_stepping_can_restart(pq_stepping self, sqlite3 *db);

/* In xBestIndex: whether this may be the third compiling of a statement, in a version of SQLite
 * where the routine above says no to any statement that has run before. */
bool pq_statements_may_miss_restart(sqlite3 *db);

/* One of the application's statements, in one of its runs. SQLite expires every statement when a
 * function, a collation or the authorizer is replaced, so any statement can tell of that later. All
 * zeros is none. */
typedef struct pq_witness {
  const sqlite3_stmt *statement; /* only compared */
} pq_witness;

/* A running statement that has this word in its text, or none. It is marked by setting its count of
 * runs to 0. */
pq_witness pq_witness_take(sqlite3 *db, const char *word);

/* Whether it is still there, and has neither run again nor expired. */
bool pq_witness_is_unexpired(pq_witness self, sqlite3 *db);

/* The text of the CREATE VIRTUAL TABLE that is running, or NULL. */
const char *pq_statements_creating(sqlite3 *db);

/* Whether the text of some running statement has this name in it, or that of a TEMP view or
 * trigger. */
bool pq_statements_name(sqlite3 *db, const char *name);

/* Fail if a stored full-text table is reading this table as its content, though no running
 * statement names one. It reads with a statement of its own, by which a stored view or trigger
 * would get round DIRECTONLY. An eponymous table answers to any schema, and has NULL here. */
pq_status pq_statements_check_reader(sqlite3 *db, const char *schema, const char *table,
                                     pq_error *error);

/* Whether SQLite is running a query of its own to read a schema or its statistics. */
bool pq_statements_loading_schema(sqlite3 *db);

/* Whether this could be a statement whose prepare has just failed, and that SQLite is about to
 * throw away. One that writes and has never been run looks the same. */
bool pq_statement_may_have_failed(sqlite3_stmt *statement);

/* Whether pq_mentions_spell() holds for some running statement. */
pq_status pq_statements_spell(sqlite3 *db, const char *name, bool *out, pq_error *error);

#endif
