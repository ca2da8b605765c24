/* The statements that a query runs on the user's connection, inside one of the user's own. Each
 * text starts with one of the marks of sqlite/statement_text.h. */
#ifndef PQ_SQLITE_QUERY_NESTED_H
#define PQ_SQLITE_QUERY_NESTED_H

#include "expr/cell.h"
#include "sqlite/connection.h"
#include "sqlite/statement_text.h"

/* Fails if query tables lie too deep within each other, as in a circle. */
pq_status pq_nested_check_depth(const pq_connection *connection, pq_error *error);

/* A failure has SQLite's own message, and pq_sqlite_report() gives SQLite's code for it. */
pq_status pq_nested_prepare(pq_connection *connection, const char *sql, sqlite3_stmt **out,
                            pq_error *error);

/* Likewise for a statement that will not be run, so that our tables need not plan their scans. */
pq_status pq_nested_judge(pq_connection *connection, const char *sql, sqlite3_stmt **out,
                          pq_error *error);

/* Either, for a text that they take over: from sqlite3_mprintf(), and NULL if memory was short. */
pq_status pq_nested_prepare_owned(pq_connection *connection, char *sql, sqlite3_stmt **out,
                                  pq_error *error);
pq_status pq_nested_judge_owned(pq_connection *connection, char *sql, sqlite3_stmt **out,
                                pq_error *error);

pq_status pq_nested_step(pq_connection *connection, sqlite3_stmt *statement, bool *has_row,
                         pq_error *error);

/* Its bytes last as long as the value, and have no padding. False if memory is short. */
bool pq_value_to_cell(sqlite3_value *value, pq_cell *out);

/* Likewise for a value of the current row. */
static inline bool pq_nested_cell(sqlite3_stmt *statement, int column, pq_cell *out) {
  return pq_value_to_cell(sqlite3_column_value(statement, column), out);
}

/* Accepts NULL, and a statement that the application has found and finalized. */
void pq_nested_finalize(pq_connection *connection, sqlite3_stmt *statement);

/* Whether SQLite has found a mistake, as against an authorizer's denial or a lock. */
static inline bool pq_is_mistake(pq_status status, const pq_error *error) {
  return status == PQ_IO && error->system_code == -SQLITE_ERROR;
}

/* Whether a failure says nothing about the statement, so that no other way should be tried. */
static inline bool pq_is_fatal(pq_status status) {
  return status == PQ_NO_MEMORY || status == PQ_STOPPED;
}

#endif
