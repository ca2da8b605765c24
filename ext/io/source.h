/* An open file that many threads read at once. Messages from here do not name the path. */
#ifndef PQ_IO_SOURCE_H
#define PQ_IO_SOURCE_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "io/roots.h"

typedef struct pq_source {
  int descriptor; /* -1 when closed */
  uint64_t inode, size;
  int64_t modified; /* nanoseconds since 1970, when it was opened */
} pq_source;

/* Open a regular file. On failure the source is left closed. */
pq_status pq_source_open(const char *path, const pq_roots *roots, pq_source *source,
                         pq_error *error);

/* Read exactly `size` bytes. */
pq_status pq_source_read(const pq_source *source, uint64_t offset, size_t size, void *out,
                         pq_error *error);

/* Fail if the file has been written to since it was opened. */
pq_status pq_source_check(const pq_source *source, pq_error *error);

void pq_source_close(pq_source *source);

#endif
