/* The files of a statement's tables as one process found them, so that other processes read just
 * those. A file that has appeared since is not seen, and one that has changed is an error.
 *
 * It is one block of bytes that holds no addresses. It has an entry for each path that was listed:
 * a header, the path, a stamp for each file, and each file's name and listed ETag. */
#ifndef PQ_CATALOG_MANIFEST_H
#define PQ_CATALOG_MANIFEST_H

#include "catalog/table.h"

typedef struct pq_manifest {
  uint8_t *bytes;
  size_t size, capacity;
  bool is_recording; /* it starts empty, and takes each path that is listed. Free `bytes` then */
} pq_manifest;

/* Fail unless bytes that have come from elsewhere are whole entries. */
pq_status pq_manifest_check(const pq_manifest *self, pq_error *error);

/* As pq_paths_find(), by way of a manifest unless that is NULL. */
pq_status pq_manifest_find(pq_manifest *self, const pq_search *search, pq_paths *out,
                           pq_error *error);

/* The bytes of a listed file of a table that has a manifest; 0 if it could not be opened. */
uint64_t pq_manifest_file_size(const pq_table *table, uint32_t index);

/* Those of all its files. */
uint64_t pq_manifest_table_size(const pq_table *table);

/* Whether the open file is what its table's manifest, if there is one, has under this number. */
bool pq_manifest_matches(const pq_table *table, uint32_t index, const pq_source *source);

#endif
