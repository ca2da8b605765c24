/* What a query does with each decoded batch: the back end reduces it to records, which are merged
 * into the query's groups, or with keeps_rows become the batch's product. */
#ifndef PQ_EXEC_SINK_H
#define PQ_EXEC_SINK_H

#include "exec/groups.h"
#include "plan/query.h"
#include "scan/batch.h"

typedef struct pq_query_sink {
  pq_sink base;
  const pq_query *query;
  const uint32_t *places; /* for each of the query's inputs: its place among the scan's columns */
  pq_fallback *fallback;
  pq_budget *budget;                    /* of the groups */
  pq_groups *groups;                    /* NULL with keeps_rows */
  unsigned batch_count, fallback_count; /* of those on the GPU; atomic */
  uint64_t merge_ns;                    /* atomic */
} pq_query_sink;

/* Set `base`, once the query is set. */
void pq_query_sink_init(pq_query_sink *self, const pq_settings *settings);

/* Some records and their strings, in one buffer of the batch's budget. A product is a list of them.
 */
typedef struct pq_record_block {
  struct pq_record_block *next;
  pq_account *account;
  pq_buffer buffer;
  size_t count;
  pq_cell records[];
} pq_record_block;

#endif
