/* Finds the SELECT in a statement: all of it, or the source of an INSERT or of CREATE TABLE AS.
 * It works on tokens, and leaves mistakes for SQLite to find. */
#ifndef PQ_SQLITE_PREPARE_STATEMENT_H
#define PQ_SQLITE_PREPARE_STATEMENT_H

#include "sql/syntax.h"

/* What becomes of the SELECT's rows. */
typedef enum pq_destination { PQ_TO_CALLER, PQ_TO_INSERT, PQ_TO_NEW_TABLE } pq_destination;

/* The extents follow each other, and any but `select` may be empty. */
typedef struct pq_statement_parts {
  pq_destination destination;
  pq_extent start;  /* comments and EXPLAIN */
  pq_extent with;   /* the common tables before an INSERT */
  pq_extent target; /* INSERT INTO t(a, b), or CREATE TABLE t AS */
  pq_extent select;
  pq_extent rest;   /* ON CONFLICT and RETURNING */
  const char *tail; /* after the semicolon */

  /* Of an INSERT. */
  pq_token schema, table;
  uint32_t listed_columns; /* 0 if it has no list */
} pq_statement_parts;

/* For the first statement of the text. False if it is of any other kind. */
bool pq_statement_divide(const char *sql, pq_statement_parts *out);

#endif
