/* Which of a connection's functions are SQLite's own. */
#ifndef PQ_SQLITE_BUILTINS_H
#define PQ_SQLITE_BUILTINS_H

#include "format/arena.h"
#include "sqlite/api.h"

/* A row of PRAGMA function_list. */
typedef struct pq_listed_function {
  const struct pq_listed_function *next;
  const char *name;
  int argument_count, flags;
  bool is_builtin, is_aggregate;
} pq_listed_function;

typedef struct pq_function_list {
  const pq_listed_function *first; /* NULL if SQLite will not tell */
} pq_function_list;

/* *out is in the arena. `failure` is as for pq_sqlite_note_failure(). */
void pq_function_list_read(sqlite3 *db, pq_arena *arena, pq_function_list *out, int *failure);

/* Whether every function of this name is known to be built in. Ask in xConnect or xBestIndex: that
 * is when a statement takes its functions, and to prepare another while it runs may expire it.
 * `failure` is as for pq_sqlite_note_failure(). */
bool pq_function_is_builtin(sqlite3 *db, const char *name, int *failure);

/* Whether the application or an extension is known to have registered one. */
bool pq_function_is_added(sqlite3 *db, const char *name, int *failure);

typedef struct pq_module_names {
  char *const *names;
  size_t count;
} pq_module_names;

bool pq_module_names_have(pq_module_names list, const char *name); /* in any letter case */

/* Whether every module of virtual tables is SQLite's own or ours. Any other may give text in a
 * column that it declares as a number. */
bool pq_modules_are_known(sqlite3 *db, pq_module_names ours, int *failure);

/* Whether SQLite or the application may have a module of this name. */
bool pq_module_may_exist(sqlite3 *db, const char *name, int *failure);

#endif
