/* The columns that a table of parquet_gpu_query is declared with. */
#ifndef PQ_SQLITE_QUERY_COLUMNS_H
#define PQ_SQLITE_QUERY_COLUMNS_H

#include "sqlite/query/rewrite.h"

/* Give the source the names, types and collations of the statement's result. */
pq_status pq_columns_settle(pq_vtab_source *source, const pq_rewrite *rewrite, pq_error *error);

#endif
