/* The sink of a stage that neither groups nor sorts: the rows of one reduction, as chunks in order.
 * They are charged to its job. */
#ifndef PQ_EXEC_STREAM_H
#define PQ_EXEC_STREAM_H

#include "cpu/exec/sink.h"

typedef struct pq_stream {
  pq_cpu_sink sink;
  pq_job *job;
  uint32_t column_count;
  uint32_t capacity; /* of a chunk, in rows */
  size_t text_capacity;
  size_t decoded; /* the job's output_size before any rows, which halving might not shrink */
  pq_chunk *chunks;
} pq_stream;

void pq_stream_open(pq_stream *self, pq_context *context, pq_job *job, uint32_t column_count,
                    uint32_t row_count);

/* Gives the chunks in order. The caller frees them. */
pq_chunk *pq_stream_close(pq_stream *self);

#endif
