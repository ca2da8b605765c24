/* The result of a query as record batches, on the host or the device. One thread at a time may use
 * it. */
#ifndef PQ_ARROW_RESULT_H
#define PQ_ARROW_RESULT_H

#include "arrow/result_types.h"
#include "arrow/tree.h"
#include "column/chunk.h"
#include "scan/stats.h"

typedef struct pq_result_request {
  pq_result_column *columns; /* with their first three fields. They must outlive the exporter */
  uint32_t column_count;
  const pq_settings *settings;
  uint64_t gpu_memory; /* 0 unless the batches are to be on the GPU */
  pq_watch watch;

  /* One of these gives the rows, as pq_answer_next() or pq_answer_next_chunks() does. */
  pq_status (*next_cells)(void *context, const pq_cell **cells, size_t *count, pq_error *error);
  pq_status (*next_chunks)(void *context, bool on_host, pq_chunk **out, pq_error *error);
  void *context;
} pq_result_request;

typedef struct pq_result_exporter pq_result_exporter;

/* Close *out also after a failure. */
pq_status pq_result_exporter_open(const pq_result_request *request, pq_result_exporter **out,
                                  pq_error *error);

/* Choose the columns' types, once, and set a field for each. Where a forecast is a guess, this
 * reads the first rows. */
pq_status pq_result_exporter_settle(pq_result_exporter *self, pq_arrow_field *fields,
                                    pq_error *error);

/* After that: the next batch. *out stays zeros at the end and after a failure. */
pq_status pq_result_exporter_next(pq_result_exporter *self, struct ArrowArray *out,
                                  pq_error *error);

/* Set rows_returned, and add the work of making batches. */
void pq_result_exporter_count(const pq_result_exporter *self, pq_stats *stats);

/* Before the source of the rows is closed. Accepts NULL. */
void pq_result_exporter_close(pq_result_exporter *self);

#endif
