#include "sqlite/connection.h"

#include <pthread.h>
#include <string.h>

#include "base/memory.h"
#include "scan/runtime.h"
#include "scan/survey.h"
#include "sqlite/fallback.h"
#include "sqlite/statement_text.h"
#include "sqlite/statements.h"

/* Lets a second load find the first. */
static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static pq_connection *list;

pq_connection *pq_connection_find(const sqlite3 *db) {
  pthread_mutex_lock(&list_mutex);
  pq_connection *connection = list;
  while (connection && connection->db != db) connection = connection->next;
  pthread_mutex_unlock(&list_mutex);
  return connection;
}

pq_status pq_connection_open(sqlite3 *db, pq_connection **out, pq_error *error) {
  pq_connection *connection = pq_connection_find(db);
  if (!connection) {
    pq_settings settings;
    pq_status status = pq_settings_init(&settings, error);
    if (status != PQ_OK) return status;
    connection = pq_calloc(1, sizeof *connection);
    if (!connection) {
      pq_settings_free(&settings);
      return pq_no_memory(error);
    }
    connection->db = db;
    connection->settings = settings;
    pq_binding_init(&connection->binding, db);
    pq_runtime_hold();
    pq_gpu_guard_exit();
    pq_fallback_learn(db);

    pthread_mutex_lock(&list_mutex);
    connection->next = list;
    list = connection;
    pthread_mutex_unlock(&list_mutex);
  }
  *out = pq_connection_retain(connection);
  return PQ_OK;
}

pq_connection *pq_connection_retain(pq_connection *connection) {
  connection->references++;
  return connection;
}

void pq_connection_release(void *connection) {
  pq_connection *self = connection;
  if (--self->references > 0) return;
  pthread_mutex_lock(&list_mutex);
  pq_connection **link = &list;
  while (*link != self) link = &(*link)->next;
  *link = self->next;
  pthread_mutex_unlock(&list_mutex);

  if (self->results) self->free_results(self);
  if (self->readings) self->free_readings(self);
  if (self->slots) self->free_slots(self);
  pq_run_stats_clear(&self->last_stats);
  pq_binding_free(&self->binding);
  pq_views_free(&self->caution.views);
  pq_settings_free(&self->settings);
  pq_free(self);
  pq_runtime_release();
}

#define PROBE_SQL PQ_MARK_STORED "SELECT 1 AS parquet_gpu_interrupt_probe"

/* Some applications finalize every statement of the connection before they close it. */
static sqlite3_stmt *probe_of(pq_connection *connection) {
  sqlite3_stmt *at = connection->probe ? sqlite3_next_stmt(connection->db, NULL) : NULL;
  while (at && at != connection->probe) at = sqlite3_next_stmt(connection->db, at);
  const char *sql = at ? sqlite3_sql(at) : NULL;
  if (!sql || strcmp(sql, PROBE_SQL) != 0) connection->probe = NULL;
  return connection->probe;
}

static void drop_probe(pq_connection *connection) {
  if (connection->is_probing) return;
  (void)sqlite3_finalize(probe_of(connection));
  connection->probe = NULL;
}

/* Preparing anything while tables await disconnection would expire the running statement. For the
 * same reason this is the legacy prepare, which never prepares again by itself. */
static int make_probe(pq_connection *connection) {
  if (probe_of(connection) || connection->binding.left_tables) return SQLITE_OK;
  return sqlite3_prepare(connection->db, PROBE_SQL, -1, &connection->probe, NULL);
}

bool pq_connection_interrupted(void *connection) {
  pq_connection *self = connection;
  pq_interrupt_test test = pq_sqlite_interrupt_test();
  if (test) return test(self->db) != 0;

  if (self->is_probing) return false;
  int code = make_probe(self);
  if (self->probe) {
    self->is_probing = true;
    (void)sqlite3_step(self->probe);
    code = sqlite3_reset(self->probe);
    self->is_probing = false;
    if (code != SQLITE_OK && code != SQLITE_INTERRUPT) drop_probe(self);
    /* Every statement has expired already, so preparing another probe can do no more harm. */
    if (code == SQLITE_SCHEMA) self->binding.left_tables = false;
  }
  return code == SQLITE_INTERRUPT;
}

void pq_connection_warn(void *connection, const char *message) {
  (void)connection;
  sqlite3_log(SQLITE_WARNING, "parquet_gpu: %s", message);
}

/* While a statement is compiled none may be running, and then stepping the probe would clear the
 * interrupt. So another is left running meanwhile. */
static bool opening_interrupted(void *connection) {
  pq_connection *self = connection;
  if (!pq_sqlite_interrupt_test() && !self->anchor && !self->binding.left_tables) {
    int code = sqlite3_prepare_v2(self->db, "SELECT 1", -1, &self->anchor, NULL);
    if (code == SQLITE_OK) code = sqlite3_step(self->anchor);
    if (code == SQLITE_INTERRUPT) return true;
  }
  return pq_connection_interrupted(self);
}

pq_status pq_connection_open_table(pq_connection *connection, const pq_settings *settings,
                                   const char *path, pq_options *options, pq_table **out,
                                   pq_error *error) {
  pq_watch watch = {.interrupted = opening_interrupted, .context = connection};
  pq_status status = pq_table_open(path, options, settings, &watch, out, error);
  if (connection->anchor) {
    (void)sqlite3_finalize(connection->anchor);
    connection->anchor = NULL;
    if (!connection->cursors) drop_probe(connection);
  }
  return status;
}

void pq_connection_table_connected(pq_connection *connection) {
  connection->table_count++;
  connection->binding.left_tables = false; /* the prepare began by disconnecting them */
}

/* sqlite3_close() disconnects the tables before it looks for statements that are left. */
void pq_connection_table_disconnected(pq_connection *connection) {
  if (--connection->table_count == 0) drop_probe(connection);
}

/* The probe stays for the statement's next run if it could not be made again then. */
void pq_connection_cursor_closed(pq_connection *connection) {
  const pq_binding *binding = &connection->binding;
  if (!connection->cursors && !binding->left_tables && !binding->sql) drop_probe(connection);
}

void pq_connection_clear_left_tables(pq_connection *connection) {
  if (!connection->binding.left_tables || !connection->has_preparing_query || connection->cursors ||
      connection->nesting.depth > 0 || !pq_sqlite_expires_on_disconnect()) {
    return;
  }
  pq_activity activity = pq_statements_activity(connection->db);
  if (activity.preparing > 0 || (activity.writing && !connection->is_statement_ending) ||
      pq_statements_running(connection->db) > 1) {
    return;
  }
  sqlite3_stmt *none = NULL;
  (void)sqlite3_prepare_v2(connection->db, "", -1, &none, NULL);
  connection->binding.left_tables = false;
  drop_probe(connection);
}

void pq_connection_follow(pq_connection *connection, const sqlite3_vtab_cursor *cursor,
                          pq_run_stats_reader read) {
  connection->last_cursor = cursor;
  connection->read_last_stats = read;
  connection->has_last_stats = cursor != NULL;
}

void pq_connection_unfollow(pq_connection *connection, const sqlite3_vtab_cursor *cursor) {
  if (connection->last_cursor != cursor) return;
  pq_run_stats_clear(&connection->last_stats);
  connection->read_last_stats(cursor, &connection->last_stats);
  connection->last_cursor = NULL;
}

void pq_connection_scan_started(pq_connection *connection, bool may_prepare) {
  pq_binding *binding = &connection->binding;
  if (!binding->sql) return;
  if (!pq_sqlite_interrupt_test() && !binding->left_tables) {
    drop_probe(connection); /* one that was kept has expired */
    (void)make_probe(connection);
  }
  if (!pq_binding_must_stay(binding, may_prepare)) pq_binding_release(binding, false);
}
