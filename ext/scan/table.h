/* A table: a path, its options, and the columns that the file had when the table was opened. */
#ifndef PQ_SCAN_TABLE_H
#define PQ_SCAN_TABLE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "format/file.h"
#include "scan/options.h"
#include "value/value.h"

typedef struct pq_column {
  char *name;           /* unique under SQLite's case folding; not empty; holds no NUL */
  const char *declared; /* a constant; "" for none */
  bool hidden;          /* hidden columns come last */
  const char *spelling; /* with `occurrence`, which field it was made from: see scan/fields.h */
  uint32_t occurrence;
  bool is_inner;       /* a leaf of a struct */
  bool is_url_decoded; /* by the url_decode option */
} pq_column;

typedef struct pq_table {
  char *path;
  pq_options options;
  pq_column *columns;
  uint32_t column_count;
  uint64_t row_count; /* when it was opened: for the planner only */
  pq_arena arena;     /* holds the path and the columns */
} pq_table;

/* Read the footer for the columns. No file stays open. The table takes over *options, also when
 * this fails. The caller frees *out with pq_table_close(). */
pq_status pq_table_open(const char *path, pq_options *options, pq_table **out, pq_error *error);

void pq_table_close(pq_table *table); /* accepts NULL */

/* Find the table's columns in `file`, by name, in any order or letter case. nodes[i] becomes the
 * node of column i, or NULL if the file has no such column. */
pq_status pq_table_match(const pq_table *table, const pq_file *file, const pq_node **nodes,
                         pq_error *error);

#endif
