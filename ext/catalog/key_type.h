/* The type of a Hive key, which follows from its values in all the paths. */
#ifndef PQ_CATALOG_KEY_TYPE_H
#define PQ_CATALOG_KEY_TYPE_H

#include "catalog/options.h"
#include "io/paths.h"
#include "value/type.h"

pq_status pq_key_type(const pq_paths *paths, const char *key, pq_hive hive, pq_type *out,
                      pq_error *error);

#endif
