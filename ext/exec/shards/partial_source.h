/* In a final step: what the shards have written, in the place of a query's source and first stage.
 */
#ifndef PQ_EXEC_SHARDS_PARTIAL_SOURCE_H
#define PQ_EXEC_SHARDS_PARTIAL_SOURCE_H

#include "exec/stage.h"

/* If the stage has targets, the first call gives them everything. Otherwise the rows come shard by
 * shard. */
pq_status pq_partial_source_open(const pq_query *query, pq_stage_run *stage, pq_producer **out,
                                 pq_error *error);

#endif
