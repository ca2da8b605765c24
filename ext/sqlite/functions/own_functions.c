#include "sqlite/functions/own_functions.h"

#include "base/memory.h"

unsigned pq_own_function_count(const pq_connection *connection, const char *name) {
  unsigned count = 0;
  for (const pq_own_function *at = connection->own_functions; at; at = at->next)
    count += sqlite3_stricmp(at->function->name, name) == 0;
  return count;
}

/* SQLite calls this also when the application replaces the function, or registering fails. */
static void release(void *data) {
  pq_own_function *self = data;
  pq_own_function **link = &self->connection->own_functions;
  while (*link != self) link = &(*link)->next;
  *link = self->next;
  pq_connection_release(self->connection);
  pq_free(self);
}

/* The list may have some of ours, from a load that failed. */
static bool is_taken(const pq_connection *connection, const pq_function_list *taken,
                     const char *name) {
  unsigned count = 0;
  for (const pq_listed_function *at = taken->first; at; at = at->next)
    count += sqlite3_stricmp(at->name, name) == 0;
  return count > pq_own_function_count(connection, name);
}

static int add(pq_connection *connection, const pq_sql_function *function) {
  pq_own_function *own = pq_malloc(sizeof *own);
  if (!own) return SQLITE_NOMEM;
  *own = (pq_own_function){function, pq_connection_retain(connection), connection->own_functions};
  connection->own_functions = own;
  int flags =
      (function->is_utf16 ? SQLITE_UTF16 : SQLITE_UTF8) | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS;
  if (!function->final) {
    return sqlite3_create_function_v2(connection->db, function->name, function->argument_count,
                                      flags, own, function->call, NULL, NULL, release);
  }
  return sqlite3_create_window_function(connection->db, function->name, function->argument_count,
                                        flags, own, function->call, function->final,
                                        function->value, function->inverse, release);
}

int pq_own_functions_add(pq_connection *connection, const pq_function_list *taken,
                         const pq_sql_function *functions, size_t count) {
  int code = SQLITE_OK;
  for (const pq_sql_function *at = functions; code == SQLITE_OK && at < functions + count; at++) {
    if (!is_taken(connection, taken, at->name)) code = add(connection, at);
  }
  return code;
}
