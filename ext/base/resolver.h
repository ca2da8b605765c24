/* realpath() for the files of a listing, which resolves a folder once for all of its files. It does
 * not heed the roots, so its results are only for comparing paths that have passed them. */
#ifndef PQ_BASE_RESOLVER_H
#define PQ_BASE_RESOLVER_H

#include <limits.h>
#include <stdbool.h>

/* Start it with the first field and zeros. */
typedef struct pq_resolver {
  bool may_be_link;                        /* a file itself, as opposed to its folders */
  char folder[PATH_MAX], target[PATH_MAX]; /* the last folder, as written and as resolved */
} pq_resolver;

/* On failure errno says why. */
bool pq_resolve(pq_resolver *resolver, const char *path, char out[static PATH_MAX]);

#endif
