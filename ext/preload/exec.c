#include "preload/exec.h"

#include <ctype.h>
#include <stdlib.h>

#include "preload/extension.h"

/* Pass the current row to the callback. Gives SQLITE_OK, SQLITE_ABORT or SQLITE_NOMEM. */
static int deliver_row(const pq_library *library, sqlite3_stmt *statement, pq_row_callback callback,
                       void *context) {
  int count = library->column_count(statement);
  char **names = calloc(2 * (size_t)count + 1, sizeof *names);
  if (!names) return SQLITE_NOMEM;
  char **values = names + count;
  int code = SQLITE_OK;
  for (int i = 0; i < count; i++) {
    bool is_null = library->column_type(statement, i) == SQLITE_NULL;
    names[i] = (char *)library->column_name(statement, i);
    values[i] = (char *)library->column_text(statement, i);
    if (!names[i] || (!values[i] && !is_null)) code = SQLITE_NOMEM;
  }
  if (code == SQLITE_OK && callback(context, count, values, names)) code = SQLITE_ABORT;
  free(names);
  return code;
}

int pq_exec(const pq_library *library, sqlite3 *db, const char *sql, pq_row_callback callback,
            void *context, char **message) {
  int code = SQLITE_OK;    /* SQLite's, whose message the connection has */
  int stopped = SQLITE_OK; /* from deliver_row() */
  library->mutex_enter(library->db_mutex(db));
  while (code == SQLITE_OK && stopped == SQLITE_OK && *sql) {
    sqlite3_stmt *statement = NULL;
    code = pq_extension_prepare(db, sql, -1, 0, &statement, &sql);
    if (!statement) continue;
    while (stopped == SQLITE_OK && library->step(statement) == SQLITE_ROW) {
      if (callback) stopped = deliver_row(library, statement, callback, context);
    }
    code = library->finalize(statement);
    while (isspace((unsigned char)*sql)) sql++; /* or a trace would show it with the next */
  }
  const char *text = NULL;
  if (stopped != SQLITE_OK) {
    code = stopped;
    text = library->errstr(code);
  } else if (code != SQLITE_OK) {
    text = library->errmsg(db);
  }
  if (message) *message = text ? library->mprintf("%s", text) : NULL;
  library->mutex_leave(library->db_mutex(db));
  return message && text && !*message ? SQLITE_NOMEM : code;
}
