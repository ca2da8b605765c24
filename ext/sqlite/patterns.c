#include "sqlite/patterns.h"

#include <stddef.h>

/* PRAGMA case_sensitive_like also registers a like(), which cannot be told from an application's.
 */
bool pq_pattern_is_builtin(sqlite3 *db, bool is_glob) {
  enum { NAME, BUILTIN };
  sqlite3_stmt *list = NULL;
  if (sqlite3_prepare_v2(db, "PRAGMA function_list", -1, &list, NULL) != SQLITE_OK) return false;
  bool is_listed = false;
  int code = SQLITE_OK;
  while ((code = sqlite3_step(list)) == SQLITE_ROW) {
    const char *name = (const char *)sqlite3_column_text(list, NAME);
    if (name && sqlite3_stricmp(name, is_glob ? "glob" : "like") != 0) continue;
    if (!name || !sqlite3_column_int(list, BUILTIN)) break;
    is_listed = true;
  }
  sqlite3_finalize(list);
  return is_listed && code == SQLITE_DONE;
}
