/* What an aggregation is asked to do. Both back ends work from this. */
#ifndef PQ_JOB_GROUPING_H
#define PQ_JOB_GROUPING_H

#include "expr/column.h"

/* What a group keeps of one input. A SQL aggregate is made from one or more states: avg() from a
 * sum and a count. Every state ignores NULL, and comes out the same whatever the order of rows. */
typedef enum pq_state_kind {
  PQ_STATE_MIN,
  PQ_STATE_MAX,
  PQ_STATE_SUM,     /* exact; its input is NULL, an INTEGER or a REAL */
  PQ_STATE_SQUARES, /* likewise, the sum of their squares; none is infinite */
  PQ_STATE_COUNT,
  PQ_STATE_COUNT_REALS,
} pq_state_kind;

PQ_SHARED bool pq_state_is_sum(uint32_t kind) {
  return kind == PQ_STATE_SUM || kind == PQ_STATE_SQUARES;
}

/* The types of value that one of the two kinds of count takes. */
PQ_SHARED uint32_t pq_state_counted_types(uint32_t kind) {
  return kind == PQ_STATE_COUNT_REALS ? PQ_TYPE_BIT(PQ_CELL_REAL) : ~PQ_TYPE_BIT(PQ_CELL_NULL);
}

/* In place of an input: a count takes every row; or the state takes nothing from these rows,
 * because another grouping feeds it. */
#define PQ_EVERY_ROW UINT32_MAX
#define PQ_NO_ROW (UINT32_MAX - 1)

typedef struct pq_state {
  uint32_t kind;  /* a pq_state_kind */
  uint32_t input; /* an output of the program */
} pq_state;

/* How a program's rows are put into groups. Rows whose keys are equal share a group. With no keys
 * there is one group, also of no rows. It has at least one key or one state.
 *
 * Groups are held in chunks that have a column for each key and then one for each state. Several
 * groupings may have one target, if their keys and states agree in number and kind. */
typedef struct pq_grouping {
  const uint32_t *keys; /* outputs of the program */
  const pq_state *states;
  uint32_t key_count, state_count;
  uint32_t target; /* the stage of the query that reads the finished groups */
} pq_grouping;

/* Percentiles are taken from *counted values*: groups whose last key is a number or NULL, and whose
 * one state says how often that number counts, which is never for NULL. Ranking gives each these
 * two columns more. Among the values that agree in all the other keys, they hold the sum of the
 * counts of the lesser ones, and that of all. */
enum { PQ_RANK_OF_VALUE, PQ_TOTAL_OF_GROUP, PQ_RANK_COLUMNS };

#endif
