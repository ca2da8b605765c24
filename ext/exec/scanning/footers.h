/* Answers count(), min() and max() from footers, where a query has no GROUP BY and no other
 * aggregate. Each row group whose footer tells enough becomes one partial group. */
#ifndef PQ_EXEC_SCANNING_FOOTERS_H
#define PQ_EXEC_SCANNING_FOOTERS_H

#include "exec/stage.h"
#include "scan/request.h"

typedef struct pq_footers {
  pq_footer_sink base;
  const pq_query *query;
  const pq_stage_run *stage;
} pq_footers;

/* `stage` is the query's first. Gives NULL if footers can answer no part of the query. */
pq_footer_sink *pq_footers_init(pq_footers *self, const pq_query *query, const pq_stage_run *stage);

#endif
