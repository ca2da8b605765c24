/* The keywords of a connection's running statements, and of the views and triggers behind them. A
 * statement has no text until it runs, so xBestIndex cannot ask. */
#ifndef PQ_SQLITE_WORKAROUNDS_KEYWORDS_H
#define PQ_SQLITE_WORKAROUNDS_KEYWORDS_H

#include <stdint.h>

#include "format/arena.h"
#include "sqlite/api.h"
#include "sqlite/workarounds/keyword_text.h"

typedef struct pq_view {
  struct pq_view *next;
  const char *name; /* by which a statement reaches it: for a trigger, its table's */
  const char *sql;
  unsigned found;  /* the keywords in it, and in those that it reaches */
  bool is_visited; /* for sqlite/vtab/guards.c */
  bool has_column; /* likewise */
} pq_view;

/* A connection's TEMP views and triggers, since stored ones cannot use our tables. All zeros is
 * none. */
typedef struct pq_views {
  pq_view *first;
  uint64_t hash;   /* of their texts */
  pq_arena arena;  /* holds them */
  bool are_hidden; /* an authorizer does not let them be read */

  /* The last statement that was read, by its address. A trigger's cursors come and go for each row,
   * and its statement may be long. */
  const char *last_sql;
  unsigned last_found;
} pq_views;

/* In each xBestIndex. The views are read only if `is_needed`. Gives SQLite's result code. */
int pq_views_refresh(pq_views *self, sqlite3 *db, bool is_needed);
void pq_views_free(pq_views *self);

/* Those of all the running statements, and of the views and triggers that they may reach. */
unsigned pq_keywords_running(pq_views *views, sqlite3 *db);

#endif
