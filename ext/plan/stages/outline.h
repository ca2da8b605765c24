/* From the clauses of one query to its stages, which are programs and the sinks of their rows. */
#ifndef PQ_PLAN_STAGES_OUTLINE_H
#define PQ_PLAN_STAGES_OUTLINE_H

#include "expr/dates.h"
#include "plan/clauses.h"
#include "plan/query.h"

/* A leaf of the clauses, and the column of the query's source that gives it. */
typedef struct pq_source_column {
  uint32_t vertex, column;

  /* NULL, or the type of its values. A time that comes from another query is then as a rule an
   * INTEGER, a count of ticks, and is otherwise its text. */
  const pq_type *type;
} pq_source_column;

typedef struct pq_outline {
  pq_graph *graph; /* that of the clauses. The query's parts go in its `arena` */
  const pq_query_host *host;
  const pq_clauses *clauses;
  const pq_source_column *sources;
  uint32_t source_count;
  const pq_type *const
      *output_times; /* NULL, or for each output: NULL, or the type of such a time */
  bool is_root;
  bool is_cautious; /* see pq_query.cautious_plan */
  bool ends_early;  /* it gives all its rows before the statement gives one */
} pq_outline;

/* The unit in which times of this type are counted. It accepts NULL. */
static inline pq_tick pq_tick_of(const pq_type *type) {
  if (type && type->kind == PQ_TYPE_DATE) return PQ_TICK_DAYS;
  if (!type || type->kind != PQ_TYPE_TIMESTAMP) return PQ_TICK_NONE;
  return type->scale <= 3 ? PQ_TICK_MILLIS : type->scale <= 6 ? PQ_TICK_MICROS : PQ_TICK_NANOS;
}

/* The query has its source and `keeps_order`. Gives whether the stages take risks. Failures go to
 * the graph's report. */
bool pq_make_stages(const pq_outline *outline, pq_query *query);

#endif
