/* The first step of listing URLs: which of them are single objects, and which are folders or globs.
 */
#ifndef PQ_IO_REMOTE_KEY_SOURCES_H
#define PQ_IO_REMOTE_KEY_SOURCES_H

#include "io/remote/key_tree.h"
#include "io/search.h"

/* Make a tree with a source for each URL that the path spells, or with `is_literal` for the path as
 * it stands. Nothing is listed yet. The caller frees *out, also after a failure. */
pq_status pq_key_sources_find(const pq_search *search, bool is_literal, pq_key_tree **out,
                              pq_error *error);

/* Where a source's pattern starts in its URL. */
size_t pq_key_source_base(const pq_key_source *source);

/* Once the root of a glob is listed: if a key or a folder has the very name of its first part that
 * has wildcards, take that part as plain and forget the root. Returns whether it did. */
bool pq_key_source_settle(pq_key_source *source);

#endif
