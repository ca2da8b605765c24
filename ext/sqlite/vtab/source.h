/* What a virtual table reads: a path or a query, with its options, opened. A query may read the
 * source of another table, so sources are counted by reference. */
#ifndef PQ_SQLITE_VTAB_SOURCE_H
#define PQ_SQLITE_VTAB_SOURCE_H

#include <sys/stat.h>

#include "catalog/table.h"
#include "sqlite/connection.h"

typedef struct pq_vtab_source {
  unsigned references;
  const char *text, *options; /* the path or the query, and the options, as written */
  const pq_table_column *columns;
  uint32_t column_count;

  /* For a path. */
  pq_table *table;
  struct stat stamp;        /* of the path, just before it was opened */
  struct pq_stored *stored; /* NULL if the path is the user's own: see sqlite/vtab/stored.h */
  unsigned reader_count;

  /* For a query, or a part of one, which has no `query`: see sqlite/query/query_table.h. */
  struct pq_query_table *query;
  struct pq_part *part; /* the plan to run, or NULL if it is to be compiled first */
  void (*close)(struct pq_vtab_source *self); /* frees those two */
  const char **collations; /* for each column: the name of its collation, or NULL for BINARY */
  bool is_like_table;      /* its values are as a table of those declared types would hold them */
  char *outline;           /* for EXPLAIN QUERY PLAN, from sqlite3_malloc(); or NULL */

  /* For SQLite's planner. */
  double row_count, rows_read;
  uint32_t file_count;

  pq_arena arena;
} pq_vtab_source;

/* One that has only its text and options. NULL if memory is short. */
pq_vtab_source *pq_vtab_source_new(const char *text, const char *options);

/* Open a path. `schema` is NULL, or the database that the path was found in. */
pq_status pq_vtab_source_open(pq_connection *connection, const char *path, const char *options,
                              const char *schema, pq_vtab_source **out, pq_error *error);

/* Fail with the problem, and then with how to write these two paths as one. */
pq_status pq_refuse_two_paths(const char *problem, const char *first, size_t first_size,
                              const char *second, size_t second_size, pq_error *error);

pq_vtab_source *pq_vtab_source_retain(pq_vtab_source *self);
void pq_vtab_source_release(pq_vtab_source *self); /* accepts NULL */

const char *pq_vtab_source_collation(const pq_vtab_source *self, uint32_t column);

/* What a message calls it. */
const char *pq_vtab_source_name(const pq_vtab_source *self);

/* Whether its path is the same file or folder as when it was opened. */
bool pq_vtab_source_is_unchanged(const pq_vtab_source *self);

/* Scans of a path lie between these two. The second follows only a success of the first. */
pq_status pq_vtab_source_enter(pq_vtab_source *self, pq_error *error);
void pq_vtab_source_leave(pq_vtab_source *self);

#endif
