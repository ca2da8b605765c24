/* All the columns that a table could have, gathered from its files and their paths. */
#ifndef PQ_CATALOG_CATALOG_H
#define PQ_CATALOG_CATALOG_H

#include "catalog/table.h"
#include "io/paths.h"

typedef struct pq_catalog {
  pq_table_column *columns; /* in the order they were met; struct leaves are `hidden` */
  uint32_t *owners;         /* for each of those: the place of its top-level column */
  uint32_t count, file_count;
  size_t column_capacity, owner_capacity;
  pq_arena *arena; /* for the names and the types */
} pq_catalog;

/* Update the columns' types from a file. If it is the first file, or with union_by_name, also add
 * its columns that are new. */
pq_status pq_catalog_add_file(pq_catalog *catalog, const pq_file *file, const pq_options *options,
                              pq_error *error);

/* Add the Hive keys that no file so far has as a column. Their types depend on all the paths. */
pq_status pq_catalog_add_keys(pq_catalog *catalog, const pq_paths *paths, uint32_t first,
                              const pq_options *options, pq_error *error);

void pq_catalog_free(pq_catalog *catalog);

/* The place of the column with this name in any letter case, or `count`. */
uint32_t pq_table_columns_find(const pq_table_column *columns, uint32_t count, const char *name);

/* Find the columns in `file`, by name, in any order or letter case. nodes[i] becomes the node of
 * column i, or NULL if the file has no such column. */
pq_status pq_table_columns_match(const pq_table_column *columns, uint32_t count,
                                 const pq_file *file, const pq_node **nodes, pq_error *error);

#endif
