/* The forecasts of result columns: see plan/query.h. */
#ifndef PQ_PLAN_FORECAST_H
#define PQ_PLAN_FORECAST_H

#include "plan/query.h"

pq_forecast pq_forecast_of_type(const pq_type *type);
pq_forecast pq_forecast_of_declared(const char *declared); /* "" for no type */

struct pq_planner;
struct pq_subquery;

/* Set those of the query's columns, from the statement as it has just been bound. */
void pq_forecast_columns(struct pq_planner *planner, const struct pq_subquery *statement,
                         pq_query *query);

#endif
