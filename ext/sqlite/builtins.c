#include "sqlite/builtins.h"

#include <stddef.h>

/* PRAGMA case_sensitive_like also registers a like(), which cannot be told from an application's.
 */
bool pq_function_is_builtin(sqlite3 *db, const char *name, int *failure) {
  enum { NAME, BUILTIN };
  sqlite3_stmt *list = NULL;
  int code = sqlite3_prepare_v2(db, "PRAGMA function_list", -1, &list, NULL);
  bool is_listed = false;
  while (list && (code = sqlite3_step(list)) == SQLITE_ROW) {
    const char *listed = (const char *)sqlite3_column_text(list, NAME);
    if (listed && sqlite3_stricmp(listed, name) != 0) continue;
    if (!listed) code = SQLITE_NOMEM;
    if (!listed || !sqlite3_column_int(list, BUILTIN)) break;
    is_listed = true;
  }
  sqlite3_finalize(list);
  pq_sqlite_note_failure(code, failure);
  return is_listed && code == SQLITE_DONE;
}
