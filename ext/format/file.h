/* An open Parquet file with its parsed footer. It never changes, so threads may share it. */
#ifndef PQ_FORMAT_FILE_H
#define PQ_FORMAT_FILE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/source.h"
#include "format/schema.h"

/* Where a column chunk lies. A fault here fails only the queries that use the column. */
typedef struct pq_chunk_info {
  uint64_t offset;            /* of its first page, the dictionary if it has one */
  uint64_t size;              /* stored bytes, page headers included; within the file */
  uint64_t slack;             /* further bytes that the last page may run into; within the file */
  uint64_t uncompressed_size; /* as the footer claims; only a hint */
  uint64_t value_count;       /* nulls included */
  int32_t codec;              /* a pq_codec, or a number that we do not know */
  const char *problem;        /* a constant text if it cannot be read (encrypted, elsewhere, out of
                                 the file), else NULL */
} pq_chunk_info;

typedef struct pq_row_group {
  uint64_t first_row; /* in the file, from 0 */
  uint64_t row_count;
  pq_chunk_info *chunks; /* one for each leaf */
} pq_row_group;

typedef struct pq_file {
  char *path;
  pq_source source;
  pq_schema schema;
  pq_row_group *row_groups;
  uint32_t row_group_count;
  uint64_t row_count;     /* the sum over the row groups; below 2^40 */
  const char *created_by; /* "" if the file does not say */
  bool ignores_v2_flag;   /* its writer compressed V2 pages that it marked as not compressed */
  atomic_uint references;
} pq_file;

/* Open path and parse its footer. The message of a failure starts with the path.
 * The caller gives *out back with pq_file_release(). */
pq_status pq_file_open(const char *path, pq_file **out, pq_error *error);

pq_file *pq_file_retain(pq_file *file);
void pq_file_release(pq_file *file); /* accepts NULL */

#endif
