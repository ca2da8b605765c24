/* Decides whether a statement is to read its SELECT from a result, and writes that statement. */
#ifndef PQ_SQLITE_PREPARE_SUBSTITUTE_H
#define PQ_SQLITE_PREPARE_SUBSTITUTE_H

#include "sqlite/connection.h"

typedef struct pq_substitute {
  sqlite3_stmt *statement;
  size_t original_size; /* of the statement that it stands for, with its semicolon */
  bool has_short_forms; /* set also after a failure */
} pq_substitute;

/* For the first statement in `sql`. `original` is that as SQLite has prepared it, or NULL if SQLite
 * lacks a table. `flags` are for sqlite3_prepare_v3(). PQ_DECLINED if the original is as good. */
pq_status pq_substitute_prepare(pq_connection *connection, const char *sql, sqlite3_stmt *original,
                                unsigned flags, pq_substitute *out, pq_error *error);

#endif
