/* A hash by which processes can tell that they have compiled a statement to the same plan. */
#ifndef PQ_PLAN_SHARDS_FINGERPRINT_H
#define PQ_PLAN_SHARDS_FINGERPRINT_H

#include "plan/query.h"

/* It covers the cautious plan too, and the names and types of the tables' columns. */
uint64_t pq_plan_fingerprint(const pq_query *root);

#endif
