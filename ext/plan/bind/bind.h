/* From the syntax of a statement to its relational plan, with names resolved by SQLite's rules. */
#ifndef PQ_PLAN_BIND_BIND_H
#define PQ_PLAN_BIND_BIND_H

#include "plan/query.h"
#include "plan/rel.h"

/* Gives the statement's rows, and sets the query's columns. */
pq_subquery *pq_bind_statement(pq_planner *self, const char *sql, pq_query *query);

#endif
