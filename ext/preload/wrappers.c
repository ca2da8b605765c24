/* The routines that a program finds in place of SQLite's when this library is in LD_PRELOAD:
 *
 *   LD_PRELOAD=build/parquet_gpu_preload.so sqlite3
 *
 * Opening a connection loads the extension, and the program's statements go to its prepare. The
 * loader also sends SQLite's own calls here, and the extension's: those are passed straight on.
 * Nothing runs before the first call, so a program without SQLite pays only for the mapping.
 *
 * The legacy sqlite3_prepare() and sqlite3_prepare16() are not wrapped. Their statements report
 * errors in another way, which parquet_gpu_prepare() cannot give. */
#include <stddef.h>

#include "parquet_gpu.h"
#include "preload/callers.h"
#include "preload/exec.h"
#include "preload/extension.h"
#include "preload/utf16.h"

#define CALLER(db) pq_caller_at(__builtin_return_address(0), db)

/* Gives the library to open with. If there is none, the connection is set to NULL. */
static const pq_library *before_open(pq_caller caller, sqlite3 **out) {
  if (!caller.library) {
    if (out) *out = NULL;
    return NULL;
  }
  if (caller.is_application) pq_extension_register(caller.library);
  pq_caller_begin_open(caller.library);
  return caller.library;
}

static int after_open(const pq_library *library, int code, sqlite3 **out) {
  pq_caller_end_open(library, out ? *out : NULL);
  return code;
}

PARQUET_GPU_API int sqlite3_open(const char *filename, sqlite3 **ppDb) {
  const pq_library *library = before_open(CALLER(NULL), ppDb);
  return library ? after_open(library, library->open(filename, ppDb), ppDb) : SQLITE_CANTOPEN;
}

PARQUET_GPU_API int sqlite3_open16(const void *filename, sqlite3 **ppDb) {
  const pq_library *library = before_open(CALLER(NULL), ppDb);
  return library ? after_open(library, library->open16(filename, ppDb), ppDb) : SQLITE_CANTOPEN;
}

PARQUET_GPU_API int sqlite3_open_v2(const char *filename, sqlite3 **ppDb, int flags,
                                    const char *zVfs) {
  const pq_library *library = before_open(CALLER(NULL), ppDb);
  if (!library) return SQLITE_CANTOPEN;
  return after_open(library, library->open_v2(filename, ppDb, flags, zVfs), ppDb);
}

/* Misuse is left for SQLite to report. */
static bool is_ours(pq_caller caller, const sqlite3 *db, const void *sql) {
  return db && sql && pq_extension_serves(caller);
}

PARQUET_GPU_API int sqlite3_prepare_v2(sqlite3 *db, const char *zSql, int nByte,
                                       sqlite3_stmt **ppStmt, const char **pzTail) {
  pq_caller caller = CALLER(db);
  if (!caller.library) return SQLITE_MISUSE;
  if (is_ours(caller, db, zSql)) return pq_extension_prepare(db, zSql, nByte, 0, ppStmt, pzTail);
  return caller.library->prepare_v2(db, zSql, nByte, ppStmt, pzTail);
}

PARQUET_GPU_API int sqlite3_prepare_v3(sqlite3 *db, const char *zSql, int nByte, unsigned prepFlags,
                                       sqlite3_stmt **ppStmt, const char **pzTail) {
  pq_caller caller = CALLER(db);
  if (!caller.library) return SQLITE_MISUSE;
  if (is_ours(caller, db, zSql))
    return pq_extension_prepare(db, zSql, nByte, prepFlags, ppStmt, pzTail);
  return caller.library->prepare_v3(db, zSql, nByte, prepFlags, ppStmt, pzTail);
}

PARQUET_GPU_API int sqlite3_prepare16_v2(sqlite3 *db, const void *zSql, int nByte,
                                         sqlite3_stmt **ppStmt, const void **pzTail) {
  pq_caller caller = CALLER(db);
  if (!caller.library) return SQLITE_MISUSE;
  if (is_ours(caller, db, zSql))
    return pq_prepare_utf16(caller.library, db, zSql, nByte, 0, ppStmt, pzTail);
  return caller.library->prepare16_v2(db, zSql, nByte, ppStmt, pzTail);
}

PARQUET_GPU_API int sqlite3_prepare16_v3(sqlite3 *db, const void *zSql, int nByte,
                                         unsigned prepFlags, sqlite3_stmt **ppStmt,
                                         const void **pzTail) {
  pq_caller caller = CALLER(db);
  if (!caller.library) return SQLITE_MISUSE;
  if (is_ours(caller, db, zSql))
    return pq_prepare_utf16(caller.library, db, zSql, nByte, prepFlags, ppStmt, pzTail);
  return caller.library->prepare16_v3(db, zSql, nByte, prepFlags, ppStmt, pzTail);
}

/* Empty text only clears the connection's error, which SQLite alone can do. */
PARQUET_GPU_API int sqlite3_exec(sqlite3 *db, const char *sql, pq_row_callback callback,
                                 void *context, char **errmsg) {
  pq_caller caller = CALLER(db);
  if (!caller.library) return SQLITE_MISUSE;
  if (is_ours(caller, db, sql) && *sql)
    return pq_exec(caller.library, db, sql, callback, context, errmsg);
  return caller.library->exec(db, sql, callback, context, errmsg);
}
