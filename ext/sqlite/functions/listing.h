/* Table-valued functions that list what is in the footers of files:
 *
 *   SELECT num_rows, created_by FROM parquet_gpu_files('data/orders.parquet');
 *
 * Their columns are fixed, so they are ordinary eponymous tables, and need no binding. One module
 * serves them all, and a pq_listing says what each shows: of each file, or of the table that the
 * files make. */
#ifndef PQ_SQLITE_FUNCTIONS_LISTING_H
#define PQ_SQLITE_FUNCTIONS_LISTING_H

#include <stdint.h>

#include "scan/description.h"
#include "sqlite/api.h"

typedef struct pq_listing {
  const char *name;
  const char *columns; /* its own, as in CREATE TABLE, each with a comma before it */
  uint64_t (*count_rows)(const pq_file *file);
  /* Set the result to a cell, or leave it NULL. Column 0 is the first of `columns`. */
  void (*read)(sqlite3_context *context, const pq_file *file, uint64_t row, int column);

  /* A listing of a table has this in place of those two, and options in place of file_name. */
  void (*describe)(sqlite3_context *context, const pq_table_column *column,
                   const pq_column_description *found, int id);
} pq_listing;

/* A listing names its columns once, as X(ID, "name TYPE"), for both of these. */
#define PQ_LISTING_ID(id, declaration) id,
#define PQ_LISTING_DECLARATION(id, declaration) "," declaration

extern const pq_listing pq_files_listing, pq_schema_listing, pq_metadata_listing,
    pq_describe_listing;

int pq_listings_register(sqlite3 *db);

/* The name of a leaf's physical type; NULL for a group, or if it is not known. */
const char *pq_listing_type(const pq_node *node);

void pq_result_logical_type(sqlite3_context *context, const pq_logical *logical);
void pq_result_literal(sqlite3_context *context, pq_literal value);

/* Set the result to a text that never changes or goes away. Accepts NULL. */
void pq_result_constant(sqlite3_context *context, const char *text);

/* Set the result to what has been built, or to its error, and free the builder. */
void pq_result_built(sqlite3_context *context, sqlite3_str *text);

#endif
