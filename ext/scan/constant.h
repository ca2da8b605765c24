/* The value of a column that a file does not store: a Hive key's, or union_by_name's NULL. */
#ifndef PQ_SCAN_CONSTANT_H
#define PQ_SCAN_CONSTANT_H

#include "scan/request.h"

/* What the path alone says of a column, as a constant vector whose memory is in `arena`. If the
 * path has no such key, *out is left alone. For a column with `is_partition` this is the value of
 * all the file's rows, so the file need not be opened to learn it. */
pq_status pq_constant_from_path(const pq_table *table, uint32_t column, const char *path,
                                pq_arena *arena, pq_vector *out, pq_error *error);

pq_vector pq_constant_null(void);

#endif
