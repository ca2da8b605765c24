/* Adding derived columns and unnests (catalog/derived.h) to one mention of a Parquet table. The
 * first gives the mention a copy of the table, which lasts as long as the query. */
#ifndef PQ_PLAN_DERIVE_H
#define PQ_PLAN_DERIVE_H

#include "plan/rel.h"
#include "value/place.h"

/* The vertex that reads such a column. The steps are copied, but not their names. */
uint32_t pq_derive_column(pq_planner *self, pq_rel *table, pq_derived derived);

/* Gives the level of its elements. */
uint32_t pq_derive_unnest(pq_planner *self, pq_rel *table, pq_unnest unnest);

/* Another mention of the stored table, with nothing added to it. */
pq_rel *pq_derive_again(pq_planner *self, const pq_rel *table);

/* Where a path leads in the file that gave the column its type. False if only SQLite can tell. */
bool pq_derive_place(const pq_planner *self, const pq_table *table, const pq_nested_path *path,
                     pq_place *out);

#endif
