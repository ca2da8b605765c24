/* The engine's host, as plan/host.h describes it, for one statement and all its parts. It finds
 * each table once, and takes only tables and functions that the authorizer leaves as they are. */
#ifndef PQ_SQLITE_QUERY_HOST_H
#define PQ_SQLITE_QUERY_HOST_H

#include "plan/query.h"
#include "sqlite/builtins.h"
#include "sqlite/query/schema.h"
#include "sqlite/query/scope.h"

/* The handle of a pq_base_table. */
typedef struct pq_base {
  struct pq_base *next;
  pq_base_table table;
  pq_vtab_source *source;     /* of one of our tables */
  pq_object object;           /* of any but a path or a call */
  const char *quoted;         /* how SQLite reads an ordinary table */
  const char *rowid;          /* what an ordinary table calls it */
  const struct pq_base *view; /* whose text names it */
} pq_base;

/* The plans that are compiled here hold references to it. */
typedef struct pq_host {
  unsigned references;
  pq_connection *connection;
  pq_base *bases;
  struct pq_lookup *lookups; /* the names that it has looked for in the schema, newest first */
  bool may_hold_time; /* a constant may rest on the clock or the time zone, so no plan is kept */
  pq_arena arena;

  /* These serve only while the statement is compiled. */
  pq_scope *scope;
  pq_slots *slots;
  const char *text; /* the whole statement's */
  pq_function_list functions;
  struct pq_verdict *verdicts; /* on the functions and collations that have been asked about */
  bool has_functions, is_utf16;
  bool wants_only_names; /* as in pq_query_host */
  int failure; /* SQLITE_NOMEM or SQLITE_INTERRUPT, which spoils what the compiler was told */
} pq_host;

pq_status pq_host_open(pq_scope *scope, pq_slots *slots, const char *text, pq_host **out,
                       pq_error *error);
pq_host *pq_host_retain(pq_host *self);
void pq_host_release(pq_host *self); /* accepts NULL */

/* Whether each of its tables is a virtual table over a path. */
bool pq_host_reads_only_virtual_tables(const pq_host *self);

/* For such a host, at any later time: whether each name still stands for the same table. */
pq_status pq_host_check_names(const pq_host *self, bool *are_same, pq_error *error);

/* The connection's functions. */
pq_status pq_host_functions(pq_host *self, const pq_function_list **out, pq_error *error);

#define PQ_READS_NO_PARQUET "a SELECT that reads no Parquet"

/* As pq_query_compile(), for the statement or a part of it. It also declines a query that SQLite is
 * likely to finish sooner. The caller has retained the fallback. */
pq_status pq_host_compile(pq_host *self, const char *sql, bool is_part, pq_query **out,
                          pq_error *error);

/* What a plan reads. */
typedef struct pq_plan_size {
  double parquet_rows, filtered_rows; /* before and after the conditions */
  double ordinary_rows;
  uint32_t file_count, scan_count;
} pq_plan_size;

pq_plan_size pq_plan_measure(const pq_query *plan);

#endif
