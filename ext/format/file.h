/* An open Parquet file with its parsed footer. It never changes, so threads may share it. */
#ifndef PQ_FORMAT_FILE_H
#define PQ_FORMAT_FILE_H

#include "base/error.h"
#include "format/metadata.h"

/* Open path and parse its footer. The message of a failure starts with the path.
 * The caller gives *out back with pq_file_release(). */
pq_status pq_file_open(const char *path, const pq_roots *roots, pq_file **out, pq_error *error);

/* Open again, without parsing it, a file that is not shared and whose source has been closed.
 * Returns false unless its size and its footer are exactly as before; the file can then only be
 * released. */
bool pq_file_reopen(pq_file *file, const pq_roots *roots);

pq_file *pq_file_retain(pq_file *file);
void pq_file_release(pq_file *file); /* accepts NULL */

#endif
