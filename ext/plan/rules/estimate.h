/* Guesses at what filters and keys do to the number of rows. They come from the footers' counts and
 * bounds (catalog/profile.h), and take columns to be independent. No result depends on them. */
#ifndef PQ_PLAN_RULES_ESTIMATE_H
#define PQ_PLAN_RULES_ESTIMATE_H

#include "plan/rel.h"

/* The values of some expressions, in the tables that they come from and before any filter. */
typedef struct pq_domain {
  double distinct, rows;
} pq_domain;

pq_domain pq_domain_of(pq_planner *self, uint32_t vertex);

/* That of two expressions together. All zeros is the domain of none. */
pq_domain pq_domain_with(pq_domain a, pq_domain b);

/* The share of all pairs of rows whose keys, of these domains, are equal. */
double pq_equality_share(pq_domain a, pq_domain b);

/* The share of rows that a filter keeps. */
double pq_filter_share(pq_planner *self, const pq_vertex_list *filter);

/* The rows that are left of so many, after the clauses that follow the filter. */
double pq_rows_after(pq_planner *self, const pq_clauses *clauses, double rows);

#endif
