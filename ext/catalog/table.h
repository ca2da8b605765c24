/* A table: a path, its options, and the columns that its files had when the table was opened. */
#ifndef PQ_CATALOG_TABLE_H
#define PQ_CATALOG_TABLE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/watch.h"
#include "catalog/options.h"
#include "catalog/profile.h"
#include "format/file.h"
#include "value/type.h"

typedef struct pq_table_column {
  char *name; /* unique under SQLite's case folding; not empty; holds no NUL */
  pq_type type;
  const char *declared; /* a constant that follows from the type; "" for none */
  bool hidden;          /* hidden columns come last */
  const char *spelling; /* with `occurrence`, which field it was made from: see catalog/fields.h */
  uint32_t occurrence;
  bool is_inner;       /* a leaf of a struct */
  bool is_url_decoded; /* by the url_decode option */
  bool is_partition;   /* a Hive key: in a file whose path has it, the path gives the value */

  /* See catalog/column_type.h and scan/sample.h. */
  const char *origin; /* the path of the first file that has more than nulls in it */
  /* How many rows at the start of that file must be read to know the type, since they have no
   * bounds. */
  uint64_t unbounded_rows;
  struct pq_leaf_type *leaves; /* of a nested column */
  uint32_t leaf_count;
  bool is_provisional;       /* no file has had a value in it so far */
  bool has_provisional_leaf; /* likewise for a leaf of a nested column */

  pq_profile profile; /* of the column in `origin` */
} pq_table_column;

/* Whether one of the columns has this name, in any letter case. */
bool pq_table_columns_have(const pq_table_column *columns, uint32_t count, const char *name);

typedef struct pq_table {
  char *path;
  const pq_roots *roots; /* the folders that it may read; borrowed */
  pq_options options;
  pq_table_column *columns;
  uint32_t column_count;
  uint32_t file_count; /* when it was opened; only for SQLite's query planner */
  uint64_t row_count;  /* an estimate, also only for the query planner */
  pq_file **spare;     /* atomic: see pq_table_return_file() */
  pq_arena arena;      /* holds the path and the columns */
} pq_table;

/* As pq_file_open(), for one of the table's files; on any thread. */
pq_status pq_table_open_file(const pq_table *table, const char *path, pq_file **out,
                             pq_error *error);

/* Use this in place of pq_file_release() for a file that a scan is about to open again. The table
 * closes the file, but keeps one large footer, parsed, for the next pq_table_open_file(). Accepts
 * NULL. */
void pq_table_return_file(const pq_table *table, pq_file *file);

/* Whether bad_files leaves out a file for which pq_file_open() gave this status. */
bool pq_table_skips(const pq_table *table, pq_status status);

void pq_table_close(pq_table *table); /* accepts NULL */

#endif
