/* io/paths.h for URLs. */
#ifndef PQ_IO_REMOTE_LISTING_H
#define PQ_IO_REMOTE_LISTING_H

#include "io/path_list.h"
#include "io/search.h"

pq_status pq_listing_find(const pq_search *search, pq_paths *out, pq_error *error);

/* Free what only a list of URLs has. */
void pq_listing_free(pq_paths *paths);

#endif
