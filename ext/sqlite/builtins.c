#include "sqlite/builtins.h"

#include <string.h>

static bool add_function(sqlite3_stmt *row, pq_arena *arena, pq_function_list *list) {
  enum { NAME, BUILTIN, TYPE, ENCODING, ARGUMENT_COUNT, FLAGS };
  const char *name = (const char *)sqlite3_column_text(row, NAME);
  const char *type = (const char *)sqlite3_column_text(row, TYPE);
  if (!type) return false;
  if (name) name = pq_arena_text(arena, name, strlen(name));
  pq_listed_function *function = name ? pq_arena_alloc(arena, 1, sizeof *function) : NULL;
  if (!function) return false;
  *function = (pq_listed_function){list->first,
                                   name,
                                   sqlite3_column_int(row, ARGUMENT_COUNT),
                                   sqlite3_column_int(row, FLAGS),
                                   sqlite3_column_int(row, BUILTIN) != 0,
                                   *type != 's'};
  list->first = function;
  return true;
}

void pq_function_list_read(sqlite3 *db, pq_arena *arena, pq_function_list *out, int *failure) {
  sqlite3_stmt *row = NULL;
  out->first = NULL;
  int code = sqlite3_prepare_v2(db, "PRAGMA function_list", -1, &row, NULL);
  while (row && code != SQLITE_NOMEM && (code = sqlite3_step(row)) == SQLITE_ROW) {
    if (!add_function(row, arena, out)) code = SQLITE_NOMEM;
  }
  sqlite3_finalize(row);
  pq_sqlite_note_failure(code, failure);
  if (code != SQLITE_DONE) out->first = NULL;
}

typedef enum origin { UNKNOWN, OF_SQLITE, ADDED } origin;

static origin origin_of(sqlite3 *db, const char *name, int *failure) {
  pq_arena arena = {0};
  pq_function_list list;
  pq_function_list_read(db, &arena, &list, failure);
  origin found = UNKNOWN;
  for (const pq_listed_function *at = list.first; at && found != ADDED; at = at->next) {
    if (sqlite3_stricmp(at->name, name) == 0) found = at->is_builtin ? OF_SQLITE : ADDED;
  }
  pq_arena_free(&arena);
  return found;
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

/* Whether some module passes the test, or SQLite will not tell. The list always has our own, unless
 * an authorizer has it ignored or SQLite lacks the pragma. */
static bool may_have_module(sqlite3 *db, bool (*test)(const void *context, const char *name),
                            const void *context, int *failure) {
  sqlite3_stmt *list = NULL;
  int code = sqlite3_prepare_v2(db, "PRAGMA module_list", -1, &list, NULL);
  int count = 0;
  for (; list && (code = sqlite3_step(list)) == SQLITE_ROW; count++) {
    const char *name = (const char *)sqlite3_column_text(list, 0);
    if (!name) code = SQLITE_NOMEM;
    if (!name || test(context, name)) break;
  }
  sqlite3_finalize(list);
  pq_sqlite_note_failure(code, failure);
  return code != SQLITE_DONE || count == 0;
}

static bool is_named(const void *wanted, const char *name) {
  return sqlite3_stricmp(wanted, name) == 0;
}

bool pq_module_names_have(pq_module_names list, const char *name) {
  for (size_t i = 0; i < list.count; i++) {
    if (is_named(list.names[i], name)) return true;
  }
  return false;
}

static bool is_foreign(const void *ours, const char *name) {
  return !is_known_module(name) && !pq_module_names_have(*(const pq_module_names *)ours, name);
}

bool pq_modules_are_known(sqlite3 *db, pq_module_names ours, int *failure) {
  return !may_have_module(db, is_foreign, &ours, failure);
}

/* SQLite registers some of its own only when they are first used. */
bool pq_module_may_exist(sqlite3 *db, const char *name, int *failure) {
  return is_known_module(name) || may_have_module(db, is_named, name, failure);
}
