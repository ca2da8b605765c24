#include "exec/stream.h"

#include "base/memory.h"
#include "cpu/exec/builder.h"

enum { MOST_ROWS = 32 << 10, MOST_SIZE = 2 << 20, USUAL_STRING = 256 };

typedef struct stream_share {
  pq_share base;
  uint64_t position; /* of its first row */
  pq_builder rows;
} stream_share;

static pq_status open_share(pq_cpu_sink *sink, pq_share *share, pq_error *error) {
  const pq_stream *self = (pq_stream *)sink;
  return pq_builder_open(&((stream_share *)share)->rows, sink->context, self->column_count,
                         self->capacity, self->text_capacity, error);
}

static void close_share(pq_share *share) { pq_builder_close(&((stream_share *)share)->rows); }

/* Until the last rows have come, the job can still be done again in halves. */
static pq_status place(const pq_stream *self, pq_chunk *chunk, pq_error *error) {
  pq_job *job = self->job;
  size_t size = pq_chunk_measure(chunk);
  if (PQ_ADD(job->output_size, size) - self->decoded > job->host.budget->limit / 4 &&
      job->may_split) {
    return PQ_SPLIT;
  }
  pq_buffer buffer;
  pq_status status = pq_buffer_take(&job->host, &pq_plain_memory, size, &buffer, error);
  if (status == PQ_OK) pq_chunk_own(chunk, &job->host, &buffer);
  return status;
}

/* The threads' chunks come nearly in order, so a list with the latest first is quick to keep. */
static void insert(pq_stream *self, pq_chunk *chunk) {
  pthread_mutex_lock(&self->sink.lock);
  pq_chunk **link = &self->chunks;
  while (*link && (*link)->position > chunk->position) link = &(*link)->next;
  chunk->next = *link;
  *link = chunk;
  pthread_mutex_unlock(&self->sink.lock);
}

static pq_status flush(pq_cpu_sink *sink, pq_share *share, pq_error *error) {
  pq_stream *self = (pq_stream *)sink;
  stream_share *own = (stream_share *)share;
  if (own->rows.count == 0) return PQ_OK;
  pq_chunk *chunk = pq_pack_describe(own->rows.columns, self->column_count, NULL, own->rows.count);
  pq_status status = chunk ? place(self, chunk, error) : pq_no_memory(error);
  if (status != PQ_OK) {
    pq_chunks_free(chunk);
    return status;
  }
  pq_pack_fill(own->rows.columns, NULL, chunk);
  chunk->position = own->position;
  insert(self, chunk);
  pq_builder_clear(&own->rows);
  return PQ_OK;
}

static pq_status add(pq_cpu_sink *sink, pq_share *share, const pq_output_rows *rows,
                     pq_error *error) {
  stream_share *own = (stream_share *)share;
  uint32_t count = rows->bench->count;
  pq_status status = pq_builder_is_full(&own->rows, count) ? flush(sink, share, error) : PQ_OK;
  if (status != PQ_OK) return status;
  if (own->rows.count == 0) own->position = rows->position;
  for (uint32_t k = 0; k < own->rows.column_count; k++)
    pq_builder_append(&own->rows, k, &rows->outputs[k], NULL, count);
  own->rows.count += count;
  return pq_builder_check(&own->rows, error);
}

void pq_stream_open(pq_stream *self, pq_context *context, pq_job *job, uint32_t column_count,
                    uint32_t row_count) {
  static const pq_sink_methods methods = {.share_size = sizeof(stream_share),
                                          .open = open_share,
                                          .close = close_share,
                                          .add = add,
                                          .flush = flush};
  size_t size = PQ_MIN(pq_context_working_size(context, 2), MOST_SIZE);
  size_t rows = PQ_MIN(size / (column_count * PQ_BUILDER_CELL_SIZE) + 1, MOST_ROWS);
  *self = (pq_stream){.job = job,
                      .column_count = column_count,
                      .capacity = (uint32_t)PQ_MIN(rows, row_count),
                      .text_capacity = PQ_MIN(size, (size_t)row_count * USUAL_STRING),
                      .decoded = job->output_size};
  pq_cpu_sink_init(&self->sink, &methods, context, PQ_MIN(self->capacity, PQ_CHUNK));
  self->sink.keeps_order = true;
}

pq_chunk *pq_stream_close(pq_stream *self) {
  pq_cpu_sink_close(&self->sink);
  pq_chunk *first = NULL;
  while (self->chunks) {
    pq_chunk *chunk = self->chunks;
    self->chunks = chunk->next;
    chunk->next = first;
    first = chunk;
  }
  return first;
}
