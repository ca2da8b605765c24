/* Parsed footers in the cache. Files that are open at the same version share one. */
#ifndef PQ_FORMAT_FOOTER_CACHE_H
#define PQ_FORMAT_FOOTER_CACHE_H

#include "format/metadata.h"

/* For a file that has only its path and its source: give it its version, and if that is cached, all
 * the rest. `limit` is the size of the host's side of the cache. */
bool pq_footer_cache_find(pq_file *file, uint64_t limit);

/* For an object, whose version a listing gives. */
bool pq_footer_cache_has(const pq_version *version, uint64_t limit);

/* Offer the footer that has just been parsed. */
void pq_footer_cache_add(pq_file *file, uint64_t limit);

#endif
