/* For a listing of URLs: asking for the footers of files before pq_file_open() wants them. */
#ifndef PQ_FORMAT_FOOTERS_AHEAD_H
#define PQ_FORMAT_FOOTERS_AHEAD_H

#include "io/path_list.h"
#include "io/roots.h"

/* How many footers to be ahead by. That is none for local files, and none until a first footer has
 * shown how large they are. */
uint32_t pq_footers_ahead_count(const pq_paths *paths, uint64_t host_memory);

/* Ask for one, unless the cache has it. A failure is left for pq_file_open() to meet. */
void pq_footers_ahead_ask(const pq_paths *paths, uint32_t index, const pq_roots *roots,
                          uint64_t cache_size);

/* For a caller that opens every file in turn, and `next` next. *asked starts as 0. */
void pq_footers_ahead_advance(const pq_paths *paths, uint32_t next, const pq_roots *roots,
                              uint64_t host_memory, uint64_t cache_size, uint32_t *asked);

#endif
