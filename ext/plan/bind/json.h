/* What json_calls.c and json_each.c share: an operand that is a nested column of a Parquet table,
 * or a part of one. */
#ifndef PQ_PLAN_BIND_JSON_H
#define PQ_PLAN_BIND_JSON_H

#include "plan/bind/binder.h"
#include "plan/derive.h"

enum { PQ_MOST_JSON_SUBQUERIES = 16 };

/* It must not move, since the path points to the steps. */
typedef struct pq_json_operand {
  pq_rel *table;
  pq_rel *subqueries[PQ_MOST_JSON_SUBQUERIES]; /* that it is seen through, the outermost first */
  uint32_t subquery_count;
  pq_nested_path path;
  pq_json_steps steps;
} pq_json_operand;

/* False if the vertex is anything else. */
bool pq_json_operand_of(pq_planner *self, uint32_t vertex, pq_json_operand *out);

/* Go on along the path that a vertex has, or with `may_abbreviate` along a label or an index. False
 * unless it is a constant that all versions of SQLite read alike. */
bool pq_json_operand_follow(pq_planner *self, pq_json_operand *operand, uint32_t path,
                            bool may_abbreviate);

/* What the operand's own query reads for a vertex of its table. */
uint32_t pq_json_operand_lift(pq_planner *self, const pq_json_operand *operand, uint32_t vertex);

/* A derived column of a table, whose path is known to lead to this place. */
uint32_t pq_json_column(pq_planner *self, pq_rel *table, pq_derived_kind kind,
                        const pq_nested_path *path, const pq_place *place);

#endif
