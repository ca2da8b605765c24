/* The result of a SELECT as an Arrow stream. */
#ifndef PQ_SQLITE_ARROW_QUERY_STREAM_H
#define PQ_SQLITE_ARROW_QUERY_STREAM_H

#include "arrow/stream.h"
#include "plan/shards/step.h"

/* As parquet_gpu_arrow_query(), or with `wants_gpu` as its device form. `step` is NULL
 * unless `db` is. */
pq_status pq_query_stream_open(struct sqlite3 *db, const parquet_gpu_select *select,
                               pq_shard_step *step, bool wants_gpu, pq_stream **out,
                               pq_error *error);

#endif
