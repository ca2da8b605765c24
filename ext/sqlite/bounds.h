/* A column chunk's minimum and maximum as SQL values, where its statistics can be trusted. */
#ifndef PQ_SQLITE_BOUNDS_H
#define PQ_SQLITE_BOUNDS_H

#include "format/file.h"
#include "format/statistics.h"
#include "value/value.h"

typedef struct pq_bound {
  pq_value value; /* in the default mapping; NULL if unknown. It may point into the file's footer */
  pq_exactness exactness;
} pq_bound;

/* `chunk` is one of leaf number `leaf`. */
void pq_bounds_read(const pq_file *file, const pq_chunk_info *chunk, uint32_t leaf, pq_bound *min,
                    pq_bound *max);

#endif
