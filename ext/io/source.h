/* An open file that many threads read at once. Messages from here do not name the path. */
#ifndef PQ_IO_SOURCE_H
#define PQ_IO_SOURCE_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "io/path_list.h"
#include "io/roots.h"
#include "io/version.h"

typedef struct pq_source {
  int descriptor; /* -1 when closed, and for a URL */
  /* For a URL, and else NULL. A hash of its version then stands for the inode. */
  struct pq_object *object;
  uint64_t inode, size;
  int64_t modified; /* nanoseconds since 1970, when it was opened */
  int64_t changed;  /* likewise: its inode's time of change, which no program can set */
  pq_version version;
} pq_source;

/* Open a regular file. On failure the source is left closed. */
pq_status pq_source_open(const char *path, const pq_roots *roots, pq_source *source,
                         pq_error *error);

/* Likewise for a file of a listing, which may be at a URL. */
pq_status pq_source_open_listed(const pq_paths *paths, uint32_t index, const pq_roots *roots,
                                pq_source *source, pq_error *error);

/* Read exactly `size` bytes. */
pq_status pq_source_read(const pq_source *source, uint64_t offset, size_t size, void *out,
                         pq_error *error);

/* Fail if the file has been written to since it was opened. */
pq_status pq_source_check(const pq_source *source, pq_error *error);

void pq_source_close(pq_source *source);

#endif
