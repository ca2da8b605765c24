/* A minimum and a maximum as SQL values, where statistics can be trusted. They bound the stored
 * values: whether the mapping keeps their order is for the caller to judge. */
#ifndef PQ_CATALOG_BOUNDS_H
#define PQ_CATALOG_BOUNDS_H

#include "format/file.h"
#include "format/statistics.h"
#include "value/value.h"

typedef struct pq_bound {
  pq_value value; /* NULL if unknown. It may point into the statistics */
  pq_exactness exactness;
} pq_bound;

/* Convert the bounds in the statistics of a chunk or a page of `leaf`, whose values `rule`
 * reads. */
void pq_bounds_convert(const pq_file *file, const pq_node *leaf, const pq_rule *rule,
                       const pq_statistics *statistics, pq_bound *min, pq_bound *max);

/* Read the bounds of a column chunk of leaf number `leaf`, in the default mapping. */
void pq_bounds_read(const pq_file *file, const pq_column_chunk_info *chunk, uint32_t leaf,
                    pq_bound *min, pq_bound *max);

#endif
