#include "sqlite/builtins.h"

#include <stddef.h>

typedef enum origin { UNKNOWN, OF_SQLITE, ADDED } origin;

static origin origin_of(sqlite3 *db, const char *name, int *failure) {
  enum { NAME, BUILTIN };
  sqlite3_stmt *list = NULL;
  int code = sqlite3_prepare_v2(db, "PRAGMA function_list", -1, &list, NULL);
  origin found = UNKNOWN;
  while (list && found != ADDED && (code = sqlite3_step(list)) == SQLITE_ROW) {
    const char *listed = (const char *)sqlite3_column_text(list, NAME);
    if (!listed) {
      code = SQLITE_NOMEM;
      break;
    }
    if (sqlite3_stricmp(listed, name) == 0)
      found = sqlite3_column_int(list, BUILTIN) ? OF_SQLITE : ADDED;
  }
  sqlite3_finalize(list);
  pq_sqlite_note_failure(code, failure);
  return code == SQLITE_ROW || code == SQLITE_DONE ? found : UNKNOWN;
}

/* PRAGMA case_sensitive_like also adds a like(), which cannot be told from an application's. */
bool pq_function_is_builtin(sqlite3 *db, const char *name, int *failure) {
  return origin_of(db, name, failure) == OF_SQLITE;
}

bool pq_function_is_added(sqlite3 *db, const char *name, int *failure) {
  return origin_of(db, name, failure) == ADDED;
}

/* A module whose name is a path serves FROM 'path'. */
static bool is_known_module(const char *name) {
  static const char *const patterns[] = {
      "parquet_gpu*", "*[./]*",     "sqlite_*",    "pragma_*", "json_each",       "json_tree",
      "jsonb_each",   "jsonb_tree", "fts[345]*",   "rtree",    "rtree_i32",       "geopoly",
      "dbstat",       "bytecode",   "tables_used", "carray",   "generate_series", "completion",
      "fsdir",        "zipfile",    NULL};
  const char *const *pattern = patterns;
  while (*pattern && sqlite3_strglob(*pattern, name) != 0) pattern++;
  return *pattern != NULL;
}

/* The list always has our own, unless an authorizer has it ignored or SQLite lacks the pragma. */
bool pq_modules_are_known(sqlite3 *db, int *failure) {
  sqlite3_stmt *list = NULL;
  int code = sqlite3_prepare_v2(db, "PRAGMA module_list", -1, &list, NULL);
  int count = 0;
  for (; list && (code = sqlite3_step(list)) == SQLITE_ROW; count++) {
    const char *name = (const char *)sqlite3_column_text(list, 0);
    if (!name) code = SQLITE_NOMEM;
    if (!name || !is_known_module(name)) break;
  }
  sqlite3_finalize(list);
  pq_sqlite_note_failure(code, failure);
  return code == SQLITE_DONE && count > 0;
}
