/* The files that a path names: itself, those in a folder at any depth, or those that match a glob.
 * docs/sql.md has the rules. Links are followed, but never into a folder that is being searched,
 * and a file that they lead to twice is listed once. */
#ifndef PQ_IO_PATHS_H
#define PQ_IO_PATHS_H

#include "io/path_list.h"
#include "io/search.h"

/* List the files that a path names. It is an error to find none, or to be led outside the roots.
 * Messages name the path. The caller frees *out with pq_paths_free(), also after a failure. */
pq_status pq_paths_find(const pq_search *request, pq_paths *out, pq_error *error);

void pq_paths_free(pq_paths *paths);

/* Whether two paths may name the same file, as far as their text shows. */
bool pq_paths_may_overlap(const char *left, const char *right);

#endif
