/* An open Parquet file with its parsed footer. It never changes, so threads may share it. */
#ifndef PQ_FORMAT_FILE_H
#define PQ_FORMAT_FILE_H

#include "base/error.h"
#include "format/metadata.h"

/* Open a file of a listing, and parse its footer or find it in a cache of `cache_size` bytes, which
 * may be 0. The message of a failure starts with the path. The caller gives *out back with
 * pq_file_release(). */
pq_status pq_file_open(const pq_paths *paths, uint32_t index, const pq_roots *roots,
                       uint64_t cache_size, pq_file **out, pq_error *error);

pq_file *pq_file_retain(pq_file *file);
void pq_file_release(pq_file *file); /* accepts NULL */

#endif
