/* A table: a path, its options, and the columns that its files had when the table was opened. */
#ifndef PQ_CATALOG_TABLE_H
#define PQ_CATALOG_TABLE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/watch.h"
#include "catalog/derived.h"
#include "catalog/options.h"
#include "catalog/profile.h"
#include "format/file.h"
#include "io/search.h"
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
  bool is_from_json;   /* a derived column that may hold numbers and text, whatever its type */
  bool is_partition;   /* a Hive key: in a file whose path has it, the path gives the value */

  /* See catalog/column_type.h and scan/sample.h. */
  const char *origin; /* the path of the first file that has more than nulls in it */
  /* How many rows at the start of that file must be read to know the type, since they have no
   * bounds. */
  uint64_t unbounded_rows;
  const pq_node *schema;       /* of a nested column: a copy of its nodes in `origin`; else NULL */
  struct pq_leaf_type *leaves; /* of a nested column */
  uint32_t leaf_count;
  bool is_provisional;       /* no file has had a value in it so far */
  bool has_provisional_leaf; /* likewise for a leaf of a nested column */

  pq_profile profile; /* of the column in `origin` */
} pq_table_column;

/* Whether one of the columns has this name, in any letter case. */
bool pq_table_columns_have(const pq_table_column *columns, uint32_t count, const char *name);

typedef struct pq_table {
  char *path; /* with the next two, a pq_locator; only this one may be shown */
  const char *user, *query;
  const pq_roots *roots;        /* the folders that it may read; borrowed */
  struct pq_manifest *manifest; /* NULL, or what gives its files; borrowed */
  uint64_t cache_size;          /* of the host's cache, by the settings when it was opened */
  pq_options options;
  pq_table_column *columns;
  uint32_t column_count;
  uint32_t tail_size;      /* at a URL: enough of a file's end for its footer, or 0 if not known */
  bool can_prune_folders;  /* it is in S3, and no path has a key twice: see scan/prune/folders.h */
  uint32_t file_count;     /* when it was opened; only for SQLite's query planner */
  uint64_t row_count;      /* an estimate, also only for the query planner */
  pq_arena arena;          /* holds the path and the columns */
  pq_derivations *derived; /* NULL but in a query's own copy */
} pq_table;

/* NULL for a stored column, the rowid or the file. */
static inline const pq_derived *pq_table_derived(const pq_table *table, uint32_t column) {
  const pq_derivations *all = table->derived;
  bool is_derived = all && column >= all->stored_count && column < table->column_count;
  return is_derived ? &all->columns[column - all->stored_count] : NULL;
}

/* Whether a row of its files may give any number of rows. It accepts NULL. */
static inline bool pq_table_is_unnested(const pq_table *table) {
  return table && table->derived && table->derived->unnest_count > 0;
}

/* What pq_paths_find() needs to list the table's files. */
static inline pq_search pq_table_search(const pq_table *table, const pq_watch *watch) {
  return (pq_search){.locator = {table->path, table->user, table->query},
                     .roots = table->roots,
                     .table_log = table->options.table_log,
                     .watch = watch,
                     .tail_size = table->tail_size};
}

/* Whether bad_files leaves out a file for which pq_file_open() gave this status. */
bool pq_table_skips(const pq_table *table, pq_status status);

void pq_table_close(pq_table *table); /* accepts NULL */

#endif
