/* Where a plan is cut between its partial and final steps.
 *
 * Every row of the queries from the largest table's scan up to the cut stems from one row of that
 * table, so the shards make between them the rows that one process would. The cut is the first of
 * those queries that groups, sorts or limits its rows, or else the root. It is lower if a join
 * would lose an order that shows in the result. */
#ifndef PQ_PLAN_SHARDS_CUT_H
#define PQ_PLAN_SHARDS_CUT_H

#include "plan/query.h"

typedef struct pq_cut {
  pq_query *scan, *query;
} pq_cut;

/* The plan's tables have a manifest. PQ_DECLINED, with the reason, if it has no sound cut. */
pq_status pq_find_cut(const pq_query *root, pq_cut *out, pq_error *error);

/* The first query that reads this one, or NULL for the root. */
pq_query *pq_find_parent(const pq_query *root, const pq_query *child);

/* Whether the other query is a scan of the same path. */
bool pq_scan_same_files(const pq_query *scan, const pq_query *other);

#endif
