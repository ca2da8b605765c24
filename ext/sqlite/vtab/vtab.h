/* A connected virtual table: the columns that SQLite was told of, and the files behind them. */
#ifndef PQ_SQLITE_VTAB_VTAB_H
#define PQ_SQLITE_VTAB_VTAB_H

#include <stdbool.h>
#include <stdint.h>

#include "sql/token.h"
#include "sqlite/vtab/source.h"

typedef enum pq_vtab_kind {
  PQ_VTAB_CREATED, /* CREATE VIRTUAL TABLE t USING parquet_gpu('path') */
  PQ_VTAB_CALL,    /* FROM parquet_gpu('path') */
  PQ_VTAB_FILE,    /* FROM 'path' */
  PQ_VTAB_SLOT,    /* within a query: see sqlite/query/slots.h */
} pq_vtab_kind;

/* SQLite's columns are the table's visible ones, these, and then the table's hidden ones.
 * Only a call has the arguments, which SQLite takes to be the first two hidden columns. A query has
 * its text for a path, and no file. */
typedef enum pq_extra { PQ_EXTRA_PATH, PQ_EXTRA_OPTIONS, PQ_EXTRA_FILE, PQ_EXTRA_NONE } pq_extra;

enum { PQ_PLAN_COLUMNS = 63 }; /* how many columns a plan of xBestIndex can name */

typedef struct pq_vtab {
  sqlite3_vtab base;
  pq_connection *connection;
  char *schema, *name;
  pq_vtab_kind kind;
  bool is_query;        /* its inputs are queries */
  bool has_arguments;   /* as hidden columns */
  struct pq_slot *slot; /* that it serves, if any */

  /* All with the same columns. Only a call has several, since SQLite makes one table of all the
   * calls in a statement. They are never removed, so a plan can name one by its place. */
  pq_vtab_source **inputs;
  size_t input_count, input_capacity;

  uint32_t visible_count, extra_count, column_count; /* of SQLite's columns */

  /* See sqlite/workarounds/redeclared.h. */
  bool is_new; /* xCreate made it */
  bool may_be_redeclared;
  uint32_t usable_count; /* SQLite's first so many columns are the table's */

  bool is_stored;          /* it is in a database that is not TEMP */
  bool is_found;           /* likewise, and the user is not creating it: see sqlite/vtab/stored.h */
  uint64_t joined_columns; /* see sqlite/vtab/estimate.c */
  unsigned open_cursors;
  char *failure; /* why there is no input: the table was connected only so it can be dropped */
} pq_vtab;

pq_vtab *pq_vtab_new(pq_connection *connection, pq_vtab_kind kind, bool is_query);

/* Count its columns, and write their declaration. sqlite3_free() *out. */
pq_status pq_vtab_describe(pq_vtab *vtab, char **out, pq_error *error);

/* In xConnect, tell SQLite the columns. */
pq_status pq_vtab_declare(pq_vtab *vtab, pq_error *error);

/* What SQLite's column `index` is. For PQ_EXTRA_NONE, *column is its number in the table. */
pq_extra pq_vtab_column(const pq_vtab *vtab, uint32_t index, uint32_t *column);

/* The column of the table or the query that SQLite's column `index` is; else NULL, as for -1. */
const pq_table_column *pq_vtab_own_column(const pq_vtab *vtab, int index);

/* Say that a call cannot be served `why`, and what to write. Gives PQ_INVALID. */
pq_status pq_vtab_advise_create(const pq_vtab *vtab, const char *why, pq_error *error);

/* Likewise for a call whose arguments are not one or two strings. `name` is the call's first token.
 */
pq_status pq_vtab_refuse_call(const pq_vtab *vtab, pq_token name, pq_error *error);

/* Likewise for FROM 'path', when the statement does not hold just that spelling. SQLite finds a
 * module in any letter case, but 'a.parquet' and 'A.parquet' are two files. */
pq_status pq_vtab_refuse_spelling(const char *path, pq_error *error);

/* For a slot that is named where no query has put it. */
pq_status pq_vtab_refuse_slot(const char *name, pq_error *error);

/* The reason for a call whose arguments are not in the statement's text. */
#define PQ_NOT_LITERAL "unless its arguments are string literals in the statement itself"

/* That for an xFilter whose plan has no input. */
#define PQ_NO_ARGUMENTS \
  "without its arguments, which older SQLite drops after RIGHT JOIN or FULL JOIN"

#endif
