/* An SQL function that times the preparing of a statement, with none of Python's work in it.
 *
 *   .load ./prepare_timer
 *   SELECT prepare_seconds('SELECT 1', 1000, is_ours);
 *
 * It prepares and finalizes the statement so many times on its own connection, by
 * parquet_gpu_prepare() or by SQLite's own call. A statement that comes back rewritten is an error.
 */
#include <dlfcn.h>
#include <sqlite3ext.h>
#include <string.h>
#include <time.h>

SQLITE_EXTENSION_INIT1

typedef int prepare_function(sqlite3 *db, const char *sql, int size, unsigned flags,
                             sqlite3_stmt **out, const char **tail);

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + ((double)time.tv_nsec * 1e-9);
}

static void prepare_seconds(sqlite3_context *context, int count, sqlite3_value **arguments) {
  sqlite3 *db = sqlite3_context_db_handle(context);
  const char *sql = (const char *)sqlite3_value_text(arguments[0]);
  int repeats = sqlite3_value_int(arguments[1]);
  prepare_function *prepare = sqlite3_api->prepare_v3;
  (void)count;

  if (sqlite3_value_int(arguments[2])) {
    void *address = dlsym(RTLD_DEFAULT, "parquet_gpu_prepare");
    memcpy((void *)&prepare, (const void *)&address, sizeof address);
  }
  if (!sql || !prepare) {
    sqlite3_result_error(context, "there is no statement, or parquet_gpu is not loaded", -1);
    return;
  }
  double start = now();
  for (int i = 0; i < repeats; i++) {
    sqlite3_stmt *statement = NULL;
    int code = prepare(db, sql, -1, 0, &statement, NULL);
    int is_untouched = statement && strcmp(sqlite3_sql(statement), sql) == 0;
    sqlite3_finalize(statement);
    if (!is_untouched) {
      sqlite3_result_error(context, code ? sqlite3_errmsg(db) : "the statement was rewritten", -1);
      return;
    }
  }
  sqlite3_result_double(context, now() - start);
}

__attribute__((visibility("default"))) int sqlite3_preparetimer_init(
    sqlite3 *db, char **error, const sqlite3_api_routines *api);

int sqlite3_preparetimer_init(sqlite3 *db, char **error, const sqlite3_api_routines *api) {
  (void)error;
  SQLITE_EXTENSION_INIT2(api)
  return sqlite3_create_function(db, "prepare_seconds", 3, SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL,
                                 prepare_seconds, NULL, NULL);
}
