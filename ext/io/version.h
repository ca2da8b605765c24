/* The name of one version of one file: a hash of 128 bits, under which the cache keeps what it has
 * read from there. It is never stored or sent outside the process. */
#ifndef PQ_IO_VERSION_H
#define PQ_IO_VERSION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeros is none: nothing of such a file is cached. */
typedef struct pq_version {
  uint64_t words[2];
} pq_version;

static inline bool pq_version_is_known(const pq_version *version) { return version->words[0] != 0; }

/* Fold in one more fact. The version is then known. */
void pq_version_add(pq_version *version, const void *bytes, size_t size);

#endif
