/* Folders in which a log says which files count: Delta, Iceberg and Hudi tables, and the output of
 * a Spark stream. Their files also hold rows that were deleted or never committed, so they are
 * refused. Nothing outside the `roots` setting is looked at. */
#ifndef PQ_IO_TABLE_LOG_H
#define PQ_IO_TABLE_LOG_H

#include <limits.h>
#include <stdbool.h>

#include "io/roots.h"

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
