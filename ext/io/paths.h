/* The files that a path names: itself, those in a folder at any depth, or those that match a glob.
 * docs/sql.md has the rules. Links are followed, but never into a folder that is being searched,
 * and a file that they lead to twice is listed once. */
#ifndef PQ_IO_PATHS_H
#define PQ_IO_PATHS_H

#include <stdint.h>

#include "base/watch.h"
#include "io/path_list.h"
#include "io/roots.h"

enum { PQ_MAX_FILES = 1 << 23 }; /* a rowid has 23 bits for the file */

/* What to do with files that belong to a Delta table or the like: see io/table_log.h. */
typedef enum pq_table_log { PQ_TABLE_LOG_ERROR, PQ_TABLE_LOG_IGNORE } pq_table_log;

/* List the files that `path` names. It is an error to find none, or to be led outside the roots.
 * Messages name the path. The caller frees *out with pq_paths_free(), also after a failure. */
pq_status pq_paths_find(const char *path, const pq_roots *roots, pq_table_log table_log,
                        const pq_watch *watch, pq_paths *out, pq_error *error);

void pq_paths_free(pq_paths *paths);

#endif
