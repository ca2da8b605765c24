/* The first stage of a query, as the sink of its scan. Each decoded batch is run on the back end
 * that holds it. If the query neither groups nor sorts, the batch's product is a list of chunks. */
#ifndef PQ_EXEC_SCANNING_SINK_H
#define PQ_EXEC_SCANNING_SINK_H

#include "exec/stage.h"
#include "scan/batch/batch.h"

typedef struct pq_query_sink {
  pq_sink base;
  const pq_query *query;
  pq_stage_run *stage;
  const uint32_t *places; /* for each of the query's inputs: its place among the scan's columns */
  bool wants_host;
  unsigned batch_count,
      host_count; /* of those on the GPU, and those mostly left to the host; atomic */
} pq_query_sink;

void pq_query_sink_init(pq_query_sink *self, const pq_query *query, pq_stage_run *stage,
                        const uint32_t *places, pq_demand demand);

#endif
