/* The type of a Hive key, which follows from its values in all the paths. */
#ifndef PQ_CATALOG_KEY_TYPE_H
#define PQ_CATALOG_KEY_TYPE_H

#include "catalog/options.h"
#include "io/paths.h"
#include "value/type.h"

pq_status pq_key_type(const pq_paths *paths, const char *key, pq_hive hive, pq_type *out,
                      pq_error *error);

/* Whether the names of a sample's unlisted folders leave each key the type that the listed files
 * give it. Only then does it not matter if some of those folders turn out to hold no files. */
pq_status pq_key_types_are_sure(const pq_paths *sample, pq_hive hive, bool *out, pq_error *error);

#endif
