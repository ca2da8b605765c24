/* The entry points. In the sqlite3 shell:
 *
 *   .load ./parquet_gpu
 *   SELECT part, price FROM parquet_gpu('data/orders.parquet') LIMIT 3; */
#include <pthread.h>
#include <stdlib.h>

#include "parquet_gpu.h"
#include "sqlite/api.h"
#include "sqlite/arrow/python_query.h"
#include "sqlite/builtins.h"
#include "sqlite/collations.h"
#include "sqlite/connection.h"
#include "sqlite/functions/functions.h"
#include "sqlite/functions/listing.h"
#include "sqlite/functions/statistics.h"
#include "sqlite/functions/text_functions.h"
#include "sqlite/functions/url_functions.h"
#include "sqlite/prepare/prepare.h"
#include "sqlite/vtab/module.h"

static pq_status wants_binding(bool *out, pq_error *error) {
  const char *text = getenv("PARQUET_GPU_BIND");
  *out = true;
  return text && *text ? pq_parse_switch("PARQUET_GPU_BIND", text, out, error) : PQ_OK;
}

/* The functions whose names SQLite or the application may have taken. */
static int register_free_names(pq_connection *connection) {
  pq_arena arena = {0};
  pq_function_list taken;
  int code = SQLITE_OK;
  pq_function_list_read(connection->db, &arena, &taken, &code);
  if (code == SQLITE_OK) code = pq_text_functions_register(connection, &taken);
  if (code == SQLITE_OK) code = pq_statistics_register(connection, &taken);
  pq_arena_free(&arena);
  return code;
}

/* The functions come first: they keep the connection's state alive for the modules and the hook. */
static int register_all(pq_connection *connection, bool bind) {
  if (!connection->registered) {
    int code = pq_functions_register(connection);
    if (code == SQLITE_OK) code = pq_url_functions_register(connection);
    if (code == SQLITE_OK) code = register_free_names(connection);
    if (code == SQLITE_OK) code = pq_python_query_register(connection);
    if (code == SQLITE_OK) code = pq_prepare_register(connection);
    if (code == SQLITE_OK) code = pq_collations_register(connection->db);
    if (code == SQLITE_OK) code = pq_listings_register(connection->db);
    if (code == SQLITE_OK) code = pq_module_register(connection);
    if (code != SQLITE_OK) return code;
    connection->registered = true;
  }
  return bind ? pq_lock_hook_attach(&connection->binding.hook, connection->db, PQ_HOOK_SCHEMA)
              : SQLITE_OK;
}

/* To replace that copy's functions would free its state under its hook, and lift its roots. */
static bool has_other_copy(sqlite3 *db, int *failure) {
  if (pq_connection_find(db)) return false;
  bool is_loaded = pq_function_is_added(db, "parquet_gpu_config", failure) &&
                   pq_function_is_added(db, "parquet_gpu_stats", failure);
  pq_sqlite_clear_error(db);
  return is_loaded;
}

/* SQLite takes the memory for a function or a collation from the connection's lookaside slots while
 * any are free, and every later statement would then have fewer. It has no call to prevent that.
 * But this statement has several hundred short strings, and so holds the slots until it is
 * finalized. It may be NULL. */
static sqlite3_stmt *occupy_lookaside(sqlite3 *db) {
  sqlite3_stmt *statement = NULL;
  (void)sqlite3_prepare_v2(db, "PRAGMA function_list", -1, &statement, NULL);
  pq_sqlite_clear_error(db);
  return statement;
}

static int load(sqlite3 *db, char **error, const sqlite3_api_routines *api) {
  if (!api) return SQLITE_MISUSE;
  /* Written once, since other threads' connections read it without a lock. */
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  if (!sqlite3_api) sqlite3_api = api;
  pthread_mutex_unlock(&lock);
  if (sqlite3_api != api) {
    *error = api->mprintf("parquet_gpu is in use by another copy of SQLite in this process");
    return SQLITE_ERROR;
  }
  if (sqlite3_libversion_number() < PQ_OLDEST_SQLITE) {
    *error =
        sqlite3_mprintf("parquet_gpu needs SQLite 3.37 or later, not %s", sqlite3_libversion());
    return SQLITE_ERROR;
  }

  int code = SQLITE_OK;
  if (has_other_copy(db, &code)) return SQLITE_OK;
  if (code == SQLITE_NOMEM) {
    *error = sqlite3_mprintf("%s", sqlite3_errstr(code));
    return code;
  }

  pq_error failure;
  pq_connection *connection = NULL;
  bool bind = true;
  pq_status status = wants_binding(&bind, &failure);
  if (status == PQ_OK) status = pq_connection_open(db, &connection, &failure);
  if (status != PQ_OK) return pq_sqlite_report(status, &failure, error);

  sqlite3_stmt *occupant = occupy_lookaside(db);
  code = register_all(connection, bind);
  if (code != SQLITE_OK)
    *error =
        sqlite3_mprintf("%s", code == SQLITE_NOMEM ? sqlite3_errstr(code) : sqlite3_errmsg(db));
  (void)sqlite3_finalize(occupant);
  pq_connection_release(connection);
  return code;
}

/* Neither entry point calls the other, whose name could resolve to another copy of the library. */
int sqlite3_parquetgpu_init(sqlite3 *db, char **error, const sqlite3_api_routines *api) {
  return load(db, error, api);
}

/* The name that SQLite tries first, so the file may be called anything. */
PARQUET_GPU_API int sqlite3_extension_init(sqlite3 *db, char **error,
                                           const sqlite3_api_routines *api);

int sqlite3_extension_init(sqlite3 *db, char **error, const sqlite3_api_routines *api) {
  return load(db, error, api);
}
