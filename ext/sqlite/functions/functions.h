/* The SQL functions that describe and configure the extension. */
#ifndef PQ_SQLITE_FUNCTIONS_FUNCTIONS_H
#define PQ_SQLITE_FUNCTIONS_FUNCTIONS_H

#include "sqlite/connection.h"

typedef struct pq_function {
  const char *name;
  int argument_count, flags; /* the encoding among them */
  void (*call)(sqlite3_context *context, int count, sqlite3_value **arguments);
  void (*release)(void *connection); /* pq_connection_release(), or one that ends with it */
} pq_function;

/* Each function holds a reference to the connection's state until SQLite drops it. */
int pq_functions_add(pq_connection *connection, const pq_function *functions, size_t count);

void pq_function_fail(sqlite3_context *context, pq_status status, const pq_error *error);

int pq_functions_register(pq_connection *connection);

#endif
