/* Folders in which a log says which files count: Delta, Iceberg and Hudi tables, and the output of
 * a Spark stream. Their files also hold rows that were deleted or never committed, so they are
 * refused. Nothing outside the `roots` setting is looked at. */
#ifndef PQ_IO_TABLE_LOG_H
#define PQ_IO_TABLE_LOG_H

#include <limits.h>
#include <stdbool.h>

#include "io/roots.h"

typedef struct pq_log_kind {
  const char *name; /* of the log's folder */
  const char *table;
  bool is_iceberg; /* that name alone is not enough */
} pq_log_kind;

extern const pq_log_kind pq_log_kinds[]; /* the last has no name */

/* What the names in a folder called "metadata" have shown so far. All zeros at first. */
typedef struct pq_iceberg_signs {
  bool has_json, has_other;
} pq_iceberg_signs;

/* Note one more name. Returns whether the folder is now known to be Iceberg's. */
bool pq_iceberg_note(pq_iceberg_signs *signs, const char *name);

pq_status pq_table_log_refuse(const char *asked, const char *folder, const pq_log_kind *kind,
                              pq_error *error);

/* The state of the checks for one listing. The caller sets the first three fields and zeroes the
 * rest. */
typedef struct pq_log_search {
  const char *asked; /* the path that the user wrote, for messages */
  const pq_roots *roots;
  pq_error *error;
  char cleared[PATH_MAX + 1]; /* a resolved folder that has no log in it or above it */
} pq_log_search;

/* Whether an entry of this name could be a log. */
bool pq_table_log_is_name(const char *name);

/* Fail if the folder has a log. Its path ends with a slash, or is empty for the working folder. */
pq_status pq_table_log_check_folder(pq_log_search *search, const char *folder);

/* Fail if any folder above the place that `path` leads to has a log. A path that ends with a slash
 * is a folder, and is checked too. */
pq_status pq_table_log_check_target(pq_log_search *search, const char *path);

/* As pq_table_log_check_target(), and also for the folders that hold the path's links. */
pq_status pq_table_log_check_path(pq_log_search *search, const char *path);

#endif
