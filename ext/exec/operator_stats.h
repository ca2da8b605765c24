/* What one query of a plan has done so far. */
#ifndef PQ_EXEC_OPERATOR_STATS_H
#define PQ_EXEC_OPERATOR_STATS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pq_operator_stats {
  const char *description; /* the query's own, which lasts as long as the plan */
  uint64_t rows_in;        /* that a scan decoded, that a join's two sides gave, and so on */
  uint64_t rows_out;
  uint64_t ns; /* that the calling thread spent in it, but not in its children */
  bool on_gpu;
} pq_operator_stats;

#endif
