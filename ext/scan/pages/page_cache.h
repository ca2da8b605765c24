/* The lists of column chunks' pages in the host's cache. Each also tells when its chunk was last
 * read, which job/cached.h goes by. */
#ifndef PQ_SCAN_PAGES_PAGE_CACHE_H
#define PQ_SCAN_PAGES_PAGE_CACHE_H

#include "scan/pages/column_chunk.h"

/* In place of pq_column_chunk_list_pages(), if it gives true. */
bool pq_page_cache_find(const pq_cache_access *access, pq_column_chunk *chunk, bool skip_checksums);

bool pq_page_cache_has(const pq_cache_access *access, const pq_origin *origin, bool skip_checksums);

/* Offer a chunk that has just been listed. */
void pq_page_cache_add(const pq_cache_access *access, const pq_column_chunk *chunk,
                       bool skip_checksums);

#endif
