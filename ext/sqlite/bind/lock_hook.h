/* An empty attached database that tells its owner when SQLite locks it, and that can claim a change
 * of schema at that moment. SQLite checks every database for such a change after a prepare has
 * failed for want of a table or column, and prepares once more if it finds one. */
#ifndef PQ_SQLITE_BIND_LOCK_HOOK_H
#define PQ_SQLITE_BIND_LOCK_HOOK_H

#include <stdbool.h>

#include "sqlite/api.h"

typedef struct pq_lock_hook {
  /* First, so that the file's pointer to its methods also points to the hook. */
  sqlite3_io_methods methods;
  const sqlite3_io_methods *inner; /* the file's own; NULL while nothing is attached */
  bool locked;
  bool is_short_of_memory; /* set by before_lock, to make the lock fail with SQLITE_NOMEM */

  /* Called before the database goes from unlocked to locked. True claims a change of schema. */
  bool (*before_lock)(void *context);
  /* Called when `inner` or `locked` has changed. SQLite may be closing: it must not be called. */
  void (*changed)(void *context);
  void *context;
} pq_lock_hook;

/* Attach the database as `name`, if SQLite allows. The caller has set the last three fields, and
 * keeps the hook in place until the connection is closed or `inner` is NULL again. Gives SQLITE_OK,
 * or SQLITE_NOMEM if that has left the connection unusable. */
int pq_lock_hook_attach(pq_lock_hook *hook, sqlite3 *db, const char *name);

#endif
