/* The sink of a query that neither groups nor sorts: the rows of one batch, as chunks in stored
 * order. They are charged to the batch, and become its product. */
#ifndef PQ_EXEC_STREAM_H
#define PQ_EXEC_STREAM_H

#include "cpu/sink.h"

typedef struct pq_stream {
  pq_cpu_sink sink;
  pq_job *job;
  uint32_t column_count;
  size_t decoded; /* the job's output_size before any rows, which halving might not shrink */
  pq_chunk *chunks;
} pq_stream;

void pq_stream_open(pq_stream *self, pq_context *context, pq_job *job, uint32_t column_count);

/* Gives the chunks in order. The caller frees them. */
pq_chunk *pq_stream_close(pq_stream *self);

#endif
