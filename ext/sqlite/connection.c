#include "sqlite/connection.h"

#include <pthread.h>

#include "base/memory.h"
#include "scan/runtime.h"

/* Lets a second load find the first. */
static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static pq_connection *list;

static pq_connection *find(const sqlite3 *db) {
  pthread_mutex_lock(&list_mutex);
  pq_connection *connection = list;
  while (connection && connection->db != db) connection = connection->next;
  pthread_mutex_unlock(&list_mutex);
  return connection;
}

pq_status pq_connection_open(sqlite3 *db, pq_connection **out, pq_error *error) {
  pq_connection *connection = find(db);
  if (!connection) {
    pq_settings settings;
    pq_status status = pq_settings_init(&settings, error);
    if (status != PQ_OK) return status;
    connection = pq_calloc(1, sizeof *connection);
    if (!connection) return pq_no_memory(error);
    connection->db = db;
    connection->settings = settings;
    pq_binding_init(&connection->binding, db);
    pq_runtime_hold();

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

  pq_binding_free(&self->binding);
  pq_free(self);
  pq_runtime_release();
}

static void drop_probe(pq_connection *connection) {
  (void)sqlite3_finalize(connection->probe);
  connection->probe = NULL;
}

/* Preparing anything while tables await disconnection would expire the running statement. For the
 * same reason this is the legacy prepare, which never prepares again by itself. */
static int make_probe(pq_connection *connection) {
  if (connection->probe || connection->binding.left_tables) return SQLITE_OK;
  return sqlite3_prepare(connection->db, "SELECT 1", -1, &connection->probe, NULL);
}

bool pq_connection_interrupted(void *connection) {
  pq_connection *self = connection;
  pq_interrupt_test test = pq_sqlite_interrupt_test();
  if (test) return test(self->db) != 0;

  int code = make_probe(self);
  if (self->probe) {
    (void)sqlite3_step(self->probe);
    code = sqlite3_reset(self->probe);
    if (code != SQLITE_OK) drop_probe(self);
  }
  return code == SQLITE_INTERRUPT;
}

void pq_connection_cursor_closed(pq_connection *connection) {
  if (!connection->cursors) drop_probe(connection);
}

void pq_connection_scan_started(pq_connection *connection) {
  if (!connection->binding.sql || pq_binding_must_stay(&connection->binding)) return;
  if (!pq_sqlite_interrupt_test()) (void)make_probe(connection);
  pq_binding_release(&connection->binding, false);
}
