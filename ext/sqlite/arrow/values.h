/* The parameters of parquet_gpu_arrow_query(), as SQLite's values. */
#ifndef PQ_SQLITE_ARROW_VALUES_H
#define PQ_SQLITE_ARROW_VALUES_H

#include "parquet_gpu.h"
#include "sqlite/prepare/parameters.h"

/* A value for each number that the text's parameters have. Each must be given one. The caller frees
 * *out also after a failure. */
pq_status pq_values_bind(pq_connection *connection, const parquet_gpu_select *select,
                         pq_parameters *out, pq_error *error);

#endif
