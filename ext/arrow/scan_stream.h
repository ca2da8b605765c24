/* The stream of a scan, as parquet_gpu_arrow_stream() opens it. */
#ifndef PQ_ARROW_SCAN_STREAM_H
#define PQ_ARROW_SCAN_STREAM_H

#include "arrow/stream.h"
#include "plan/shards/step.h"

/* Gives an errno value, and *out is NULL after a failure. With no `out`, the caller has given no
 * stream. `step` may be NULL. */
int pq_scan_stream_open(const char *path, const char *options, pq_shard_step *step, bool wants_gpu,
                        pq_stream **out, char *message, size_t message_size);

#endif
