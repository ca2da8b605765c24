/* SQLite prepares the original first. That judges it, and shows whether it reads any table of ours,
 * so that most statements need nothing more. */
#include "sqlite/prepare/prepare.h"

#include <string.h>

#include "base/memory.h"
#include "parquet_gpu.h"
#include "sqlite/functions/functions.h"
#include "sqlite/prepare/results.h"
#include "sqlite/prepare/substitute.h"
#include "sqlite/query/nested.h"
#include "sqlite/statements.h"

#define REWRITE "parquet_gpu_rewrite"
#define ERROR_TABLE PQ_SLOT_PREFIX "error"

/* The arguments of sqlite3_prepare_v3(). */
typedef struct request {
  const char *sql;
  int size;
  unsigned flags;
  sqlite3_stmt **out;
  const char **tail;
} request;

static int prepare_original(sqlite3 *db, const request *asked) {
  return sqlite3_prepare_v3(db, asked->sql, asked->size, asked->flags, asked->out, asked->tail);
}

static bool may_lack_short_form(const char *message) {
  static const char missing[] = "no such table: ";
  return strncmp(message, missing, strlen(missing)) == 0 || strstr(message, "parquet_gpu");
}

/* Gives SQLite's code. The short forms are not bound meanwhile, since that reloads the schema.
 * Our tables take no terms, since to judge each costs statements of their own. So a statement that
 * may read Parquet must not be handed out. */
static int try_original(pq_connection *connection, const request *asked, bool *may_read_parquet) {
  pq_binding *binding = &connection->binding;
  uint64_t plan_count = connection->plan_count;
  bool was_paused = binding->is_paused, has_old_tables = binding->sql != NULL;
  bool was_on_trial = connection->is_on_trial;
  binding->is_paused = connection->is_on_trial = true;
  int code = prepare_original(connection->db, asked);
  connection->is_on_trial = was_on_trial;
  binding->is_paused = was_paused;
  *may_read_parquet = code == SQLITE_OK ? *asked->out && connection->plan_count != plan_count
                                        : (code & 0xFF) == SQLITE_ERROR &&
                                              (has_old_tables ||
                                               may_lack_short_form(sqlite3_errmsg(connection->db)));
  return code;
}

/* ---- In C */

typedef struct pq_refusal {
  const char *message;
  int code;
} pq_refusal;

static int refuse_connection(sqlite3 *db, void *data, int count, const char *const *arguments,
                             sqlite3_vtab **out, char **message) {
  (void)db, (void)count, (void)arguments, (void)out;
  const pq_refusal *refusal = ((pq_connection *)data)->refusal;
  if (!refusal) return SQLITE_ERROR;
  *message = sqlite3_mprintf("%s", refusal->message);
  return *message ? refusal->code : SQLITE_NOMEM;
}

/* SQLite has no call to set a connection's error, but takes one from a table that cannot connect.
 */
static int raise_error(pq_connection *connection, pq_status status, const pq_error *error) {
  static const sqlite3_module methods = {.xConnect = refuse_connection};
  sqlite3_stmt *none = NULL;
  pq_refusal refusal = {status == PQ_STOPPED ? "interrupted" : error->message,
                        pq_is_fatal(status) ? pq_sqlite_code(status) : SQLITE_ERROR};
  connection->refusal = &refusal;
  int code = sqlite3_create_module(connection->db, ERROR_TABLE, &methods, connection);
  if (code == SQLITE_OK) {
    code = sqlite3_prepare_v2(connection->db, PQ_MARK_STORED "SELECT 1 FROM \"" ERROR_TABLE "\"",
                              -1, &none, NULL);
  }
  (void)sqlite3_finalize(none);
  connection->refusal = NULL;
  return code == SQLITE_NOMEM ? code : refusal.code;
}

/* The original is prepared with the short forms bound, so that a mistake gets SQLite's message and
 * offset. Only where SQLite cannot get as far as the mistake is the message ours. */
static int fall_back(pq_connection *connection, const request *asked, pq_status status,
                     bool has_short_forms, const pq_error *error) {
  if (pq_is_fatal(status)) return raise_error(connection, status, error);
  int code = prepare_original(connection->db, asked);
  if ((code & 0xFF) != SQLITE_ERROR || status == PQ_DECLINED || !has_short_forms) return code;
  const char *message = sqlite3_errmsg(connection->db);
  return may_lack_short_form(message) && strcmp(message, error->message) != 0
             ? raise_error(connection, status, error)
             : code;
}

static int prepare_substitute(pq_connection *connection, const request *asked) {
  pq_error error;
  pq_substitute ours = {0};
  size_t size = asked->size < 0 ? 0 : strnlen(asked->sql, (size_t)asked->size);
  bool has_nul = asked->size < 0 || size < (size_t)asked->size;
  char *copy = has_nul ? NULL : pq_strndup(asked->sql, size);
  pq_results_trim(connection, 0);
  pq_status status = has_nul || copy
                         ? pq_substitute_prepare(connection, has_nul ? asked->sql : copy,
                                                 *asked->out, asked->flags, &ours, &error)
                         : pq_no_memory(&error);
  pq_free(copy);
  (void)sqlite3_finalize(*asked->out);
  *asked->out = ours.statement;
  if (status != PQ_OK) return fall_back(connection, asked, status, ours.has_short_forms, &error);
  if (asked->tail) *asked->tail = asked->sql + ours.original_size;
  pq_sqlite_clear_error(connection->db);
  return SQLITE_OK;
}

/* A library that wraps sqlite3_prepare_v3() sends our own statements here too. */
static bool is_ours(const pq_connection *connection, const request *asked) {
  return connection->nesting.is_judging ||
         ((asked->size < 0 || (size_t)asked->size >= sizeof PQ_MARK_STORED) &&
          asked->sql[0] == '/' && pq_text_is_nested(asked->sql));
}

int parquet_gpu_prepare(sqlite3 *db, const char *sql, int size, unsigned flags, sqlite3_stmt **out,
                        const char **tail) {
  if (!sqlite3_api) {
    if (out) *out = NULL;
    return SQLITE_MISUSE;
  }
  request asked = {sql, size, flags, out, tail};
  pq_connection *connection = pq_connection_find(db);
  if (!connection || !sql || !out || flags & SQLITE_PREPARE_NO_VTAB)
    return prepare_original(db, &asked);

  sqlite3_mutex *mutex = sqlite3_db_mutex(db);
  if (mutex) sqlite3_mutex_enter(mutex);
  bool may_read_parquet = false;
  int code = connection->registered && !is_ours(connection, &asked)
                 ? try_original(connection, &asked, &may_read_parquet)
                 : prepare_original(db, &asked);
  if (may_read_parquet) code = prepare_substitute(connection, &asked);
  if (mutex) sqlite3_mutex_leave(mutex);
  return code;
}

/* ---- In SQL */

static pq_status rewrite(pq_connection *connection, const char *sql, sqlite3_context *context,
                         pq_error *error) {
  /* Merely to prepare a statement of another kind, such as a PRAGMA, can have an effect. */
  pq_statement_parts parts;
  if (!pq_statement_divide(sql, &parts)) return PQ_OK;
  sqlite3_stmt *original = NULL;
  bool may_read_parquet = false;
  pq_substitute ours = {0};
  int code = try_original(connection, &(request){sql, -1, 0, &original, NULL}, &may_read_parquet);
  pq_status status = PQ_DECLINED;
  if (may_read_parquet) {
    pq_results_trim(connection, 1);
    status = pq_substitute_prepare(connection, sql, original, 0, &ours, error);
  } else if (code == SQLITE_NOMEM || code == SQLITE_INTERRUPT) {
    status = pq_sqlite_failure_status(code, error);
  }
  (void)sqlite3_finalize(original);
  if (status == PQ_OK) {
    char *text = sqlite3_mprintf("%s%s", sqlite3_sql(ours.statement), sql + ours.original_size);
    (void)sqlite3_finalize(ours.statement);
    if (!text) return pq_no_memory(error);
    pq_results_recent(connection)->asker = pq_witness_take(connection->db, REWRITE);
    sqlite3_result_blob64(context, text, strlen(text), sqlite3_free);
    return PQ_OK;
  }
  if (code != SQLITE_OK || ours.has_short_forms) sqlite3_result_int(context, 0);
  bool is_mistake = status == PQ_IO ? error->system_code >= -SQLITE_ERROR : status != PQ_DECLINED;
  return pq_is_fatal(status) || (is_mistake && ours.has_short_forms) ? status : PQ_OK;
}

static void rewrite_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  pq_connection *connection = sqlite3_user_data(context);
  pq_error error;
  if (connection->results) pq_results_recent(connection)->asker = (pq_witness){0};
  if (sqlite3_value_type(arguments[0]) != SQLITE_TEXT) return;
  const char *sql = (const char *)sqlite3_value_text(arguments[0]);
  pq_status status = sql ? PQ_OK : pq_no_memory(&error);
  /* Some versions of SQLite overlook DIRECTONLY in a CHECK constraint. */
  if (status == PQ_OK && !pq_statements_name(connection->db, REWRITE))
    status = pq_fail(&error, PQ_INVALID, "unsafe use of parquet_gpu_rewrite()");
  if (status == PQ_OK && strlen(sql) == (size_t)sqlite3_value_bytes(arguments[0]))
    status = rewrite(connection, sql, context, &error);
  if (status != PQ_OK) pq_function_fail(context, status, &error);
}

int pq_prepare_register(pq_connection *connection) {
  static const pq_function function = {REWRITE, 1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                       rewrite_function, pq_connection_release};
  int code = pq_parameters_register(connection);
  return code == SQLITE_OK ? pq_functions_add(connection, &function, 1) : code;
}
