/* parquet_gpu_prepare(), and the same for hosts that can only run SQL:
 *
 *   SELECT parquet_gpu_rewrite('SELECT mode, count(*) FROM ''orders.parquet'' GROUP BY mode');
 *
 * gives the text to prepare in its place, as a blob of UTF-8. It gives NULL if the original will do
 * until the schema changes, and 0 if the original is to be tried this time. */
#ifndef PQ_SQLITE_PREPARE_PREPARE_H
#define PQ_SQLITE_PREPARE_PREPARE_H

#include "sqlite/connection.h"

int pq_prepare_register(pq_connection *connection);

#endif
