#include "exec/stream.h"

#include "base/memory.h"
#include "cpu/builder.h"

typedef struct stream_share {
  pq_share base;
  pq_builder rows;
} stream_share;

static pq_status open_share(pq_cpu_sink *sink, pq_share *share, pq_error *error) {
  return pq_builder_open(&((stream_share *)share)->rows, sink->context,
                         ((pq_stream *)sink)->column_count, sink->most_rows, 0, error);
}

static void close_share(pq_share *share) { pq_builder_close(&((stream_share *)share)->rows); }

/* Until the last rows have come, the batch can still be made again in halves. */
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

/* The threads' vectors come nearly in order, so a list with the latest first is quick to keep. */
static void insert(pq_stream *self, pq_chunk *chunk) {
  pthread_mutex_lock(&self->sink.lock);
  pq_chunk **link = &self->chunks;
  while (*link && (*link)->position > chunk->position) link = &(*link)->next;
  chunk->next = *link;
  *link = chunk;
  pthread_mutex_unlock(&self->sink.lock);
}

static pq_status add(pq_cpu_sink *sink, pq_share *share, const pq_output_rows *rows,
                     pq_error *error) {
  pq_stream *self = (pq_stream *)sink;
  pq_builder *own = &((stream_share *)share)->rows;
  uint32_t count = rows->bench->count;
  pq_builder_clear(own);
  for (uint32_t k = 0; k < self->column_count; k++)
    pq_builder_append(own, k, &rows->outputs[k], NULL, count);
  pq_chunk *chunk = pq_pack_describe(own->columns, self->column_count, NULL, count);
  pq_status status = chunk ? place(self, chunk, error) : pq_no_memory(error);
  if (status != PQ_OK) {
    pq_chunks_free(chunk);
    return status;
  }
  pq_pack_fill(own->columns, NULL, chunk);
  chunk->position = rows->position;
  insert(self, chunk);
  return PQ_OK;
}

void pq_stream_open(pq_stream *self, pq_context *context, pq_job *job, uint32_t column_count) {
  static const pq_sink_methods methods = {
      .share_size = sizeof(stream_share), .open = open_share, .close = close_share, .add = add};
  *self = (pq_stream){.job = job, .column_count = column_count, .decoded = job->output_size};
  size_t rows = pq_context_working_size(context, column_count * PQ_BUILDER_CELL_SIZE) + 1;
  pq_cpu_sink_init(&self->sink, &methods, context, (uint32_t)PQ_MIN(rows, PQ_CHUNK));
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
