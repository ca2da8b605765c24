/* Gives `FROM f('literal')` and `FROM 'literal'` columns that depend on the literal, which SQLite
 * has no interface for. It knows nothing of what the tables hold.
 *
 * 1. Between statements a module's xCreate differs from its xConnect, so it is not eponymous, and
 *    a statement that uses it as a table fails with "no such table".
 * 2. SQLite then locks each database to look for a change of schema. The lock hook finds the failed
 *    statement, keeps its text, makes the module eponymous and claims such a change.
 * 3. SQLite prepares again, and xConnect reads the literals from the kept text.
 * 4. Once the statement runs, or has failed again, the binding is released: the module is
 *    registered afresh, which makes SQLite forget the table's columns.
 *
 * While step 2 cannot happen the module stays eponymous, so that xConnect can say what to do.
 *
 * xCreate is switched in place, although SQLite asks that a registered module not change: the
 * switch is needed when a lock is dropped, during a rollback or a close, where SQLite cannot be
 * called. Either value serves CREATE VIRTUAL TABLE, if xConnect asks pq_statements_activity(). */
#ifndef PQ_SQLITE_BIND_BINDING_H
#define PQ_SQLITE_BIND_BINDING_H

#include <stdbool.h>
#include <stddef.h>

#include "sql/token.h"
#include "sqlite/api.h"
#include "sqlite/bind/lock_hook.h"
#include "sqlite/builtins.h"

#define PQ_HOOK_SCHEMA "parquet_gpu"

typedef struct pq_binding pq_binding;

/* One module. Its xCreate and xConnect get this as their client data. */
typedef struct pq_form {
  const char *function; /* the module's name; NULL if it takes the names that `claims` accepts */
  bool (*claims)(const void *context, const char *name,
                 char quote);    /* asked about quoted names of tables */
  const sqlite3_module *methods; /* with an xCreate that is not its xConnect */
  void *context;

  pq_binding *binding;   /* this and the rest are set by pq_binding_add() */
  sqlite3_module module; /* what is registered */
  bool mentioned;        /* the bound statement uses it, or may */
  bool connected;        /* SQLite holds an eponymous table of `function` */
  struct pq_form *next;
} pq_form;

struct pq_binding {
  sqlite3 *db;
  pq_lock_hook hook;
  pq_form *forms;
  char *sql;           /* the statement that is bound, or NULL */
  bool armed;          /* xConnect may take its literals from `sql` */
  bool is_paused;      /* a failed statement is not to be bound */
  bool expects_reload; /* the next lock is SQLite reading the schema that it thinks has changed */
  bool left_tables;    /* a release left tables for the next prepare to disconnect */
  bool has_query;      /* the bound statement reads a table of parquet_gpu_query */
  char **names;        /* the modules registered for claimed names */
  size_t name_count, name_capacity;
};

/* The binding and its forms must stay in place for as long as the connection is open. */
void pq_binding_init(pq_binding *binding, sqlite3 *db);
int pq_binding_add(pq_binding *binding, pq_form *form);
void pq_binding_free(pq_binding *binding);

static inline pq_module_names pq_binding_names(const pq_binding *binding) {
  return (pq_module_names){binding->names, binding->name_count};
}

/* Whether a claimed name can be used without hiding someone else's module, whose name is taken to
 * hold no dot and no slash. `failure` is as for pq_sqlite_note_failure(). */
bool pq_binding_may_take(const pq_binding *binding, const char *name, int *failure);

/* For an eponymous xConnect: the text to find the literals in, or NULL with the reason in *why. */
const char *pq_binding_text(const pq_binding *binding, const char **why);

/* An eponymous xConnect calls this last. */
void pq_binding_connected(pq_form *form, bool succeeded);

/* Whether the bound statement must keep its binding until its cursors close. Older SQLite expires
 * every statement at the first prepare after a release, and a running one that is expired aborts
 * when it next opens an ordinary table. `may_prepare` says that a query has statements of its own
 * yet to prepare or to run. */
bool pq_binding_must_stay(pq_binding *binding, bool may_prepare);

/* Forget the bound statement, unless a prepare that may be using its tables is under way.
 * `failing` says that the caller is part of a prepare which it is about to fail. */
void pq_binding_release(pq_binding *binding, bool failing);

#endif
