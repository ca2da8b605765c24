/* A source of parquet_gpu_query. Its columns are settled when it is opened. Its text is compiled
 * again for each run, so that it follows the schema, the functions and the authorizer.
 *
 * But a plan that reads only paths depends on no schema. It serves until SQLite plans another
 * statement over the table, as a statement of SQLite's keeps its functions until then. */
#ifndef PQ_SQLITE_QUERY_QUERY_TABLE_H
#define PQ_SQLITE_QUERY_QUERY_TABLE_H

#include "sqlite/query/rewrite.h"

typedef struct pq_query_table {
  pq_scope scope;
  const char **headings; /* the names of its result's columns when it was opened */
} pq_query_table;

pq_status pq_query_table_open(pq_connection *connection, const char *text, const char *options,
                              pq_author author, pq_vtab_source **out, pq_error *error);

/* Compile it for a run. places[i] becomes the result column that serves the table's column i. The
 * caller frees *out also after a failure. */
pq_status pq_query_table_compile(pq_vtab_source *source, pq_rewrite *out, uint32_t *places,
                                 pq_error *error);

/* In xBestIndex. */
void pq_query_table_note_plan(pq_vtab_source *source);

/* The two below also look into the calls of parquet_gpu_query() in its text. */
bool pq_query_table_is_unchanged(const pq_query_table *self);

/* The user has just created it in `schema`: see pq_stored_remember(). */
pq_status pq_query_table_remember(const pq_query_table *self, const char *schema, pq_error *error);

/* Whether one of its paths has a column of this name. */
bool pq_query_table_reads_column(const pq_query_table *self, const char *name);

#endif
