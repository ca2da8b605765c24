/* realpath() for the files of a listing, which resolves a folder once for all of its files. It does
 * not heed the roots, so its results are only for comparing paths that have passed them. */
#ifndef PQ_IO_RESOLVER_H
#define PQ_IO_RESOLVER_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "io/path_list.h"

typedef struct pq_resolver {
  bool has_folder_links, has_file_links;
  size_t shared_size;                      /* bytes of the folders that all the paths start with */
  char folder[PATH_MAX], target[PATH_MAX]; /* the last folder, as written and as resolved */
  bool was_link;                           /* the last file was itself a link */
} pq_resolver;

/* The listing must not be empty. */
void pq_resolver_init(pq_resolver *self, const pq_paths *paths);

/* On failure errno says why. */
bool pq_resolve(pq_resolver *self, const char *path, char out[static PATH_MAX]);

#endif
