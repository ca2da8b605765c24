/* xBestIndex of parquet_gpu_query. SQLite checks every constraint itself; a plan only names those
 * equalities of a join by which the kept rows can be looked up:
 *
 *   idxNum  the input to run, or -1 for a call with no query
 *   idxStr  "all rows", or "indexed if repeated; #0 = ?; #2 IS ?", whose values are xFilter's last
 *           arguments */
#ifndef PQ_SQLITE_VTAB_QUERY_PLAN_H
#define PQ_SQLITE_VTAB_QUERY_PLAN_H

#include "sqlite/api.h"
#include "sqlite/vtab/query_index.h"

int pq_query_plan_choose(sqlite3_vtab *base, sqlite3_index_info *info);

pq_query_key pq_query_plan_read(const char *text);

#endif
