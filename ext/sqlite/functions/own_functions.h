/* The SQL functions that the engine also computes. The engine takes a call only while every
 * function of that name on the connection is one of these. */
#ifndef PQ_SQLITE_FUNCTIONS_OWN_FUNCTIONS_H
#define PQ_SQLITE_FUNCTIONS_OWN_FUNCTIONS_H

#include "sqlite/builtins.h"
#include "sqlite/connection.h"

/* Each is deterministic and innocuous. */
typedef struct pq_sql_function {
  const char *name;
  int argument_count;
  void (*call)(sqlite3_context *context, int count, sqlite3_value **arguments);
  unsigned code; /* tells the routines which function this is */
  bool is_utf16;

  /* For an aggregate, `call` is its step. With the last two it is a window function too. */
  void (*final)(sqlite3_context *context);
  void (*value)(sqlite3_context *context);
  void (*inverse)(sqlite3_context *context, int count, sqlite3_value **arguments);
} pq_sql_function;

/* What sqlite3_user_data() gives to the routines. */
typedef struct pq_own_function {
  const pq_sql_function *function;
  pq_connection *connection;
  struct pq_own_function *next;
} pq_own_function;

static inline unsigned pq_function_code(sqlite3_context *context) {
  return ((const pq_own_function *)sqlite3_user_data(context))->function->code;
}

/* Register the functions, which must be static, but none under a name that `taken` has from SQLite
 * or the application. */
int pq_own_functions_add(pq_connection *connection, const pq_function_list *taken,
                         const pq_sql_function *functions, size_t count);

/* How many functions of this name are ours. */
unsigned pq_own_function_count(const pq_connection *connection, const char *name);

#endif
