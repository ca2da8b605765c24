/* The sink that turns a decoded batch into record batches, one for each of its segments. */
#ifndef PQ_ARROW_EXPORT_H
#define PQ_ARROW_EXPORT_H

#include "arrow/field.h"
#include "arrow/tree.h"
#include "scan/batch/batch.h"

typedef struct pq_exporter {
  pq_sink sink;
  pq_arrow_field root; /* a struct of the table's visible columns */
  pq_arena arena;
} pq_exporter;

/* columns.c: find the columns' types. Free the arena also after a failure. */
pq_status pq_exporter_describe(pq_exporter *self, const pq_table *table, pq_error *error);

pq_sink pq_export_sink(bool stays_on_gpu);

typedef struct pq_records {
  pq_backing *backing;
  bool uses_decoded;    /* some of their buffers are the decoder's own */
  uint32_t next, count; /* those before `next` have been moved out */
  struct ArrowArray items[];
} pq_records;

/* Take a batch's record batches, and with them its buffers, which no longer count against the
 * budgets. */
pq_records *pq_records_take(pq_batch *batch);
void pq_records_free(void *records); /* accepts NULL */

#endif
