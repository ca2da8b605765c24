/* The rows and the cost that xBestIndex reports, by which SQLite orders the tables of a join. */
#ifndef PQ_SQLITE_VTAB_ESTIMATE_H
#define PQ_SQLITE_VTAB_ESTIMATE_H

#include "sqlite/vtab/terms.h"

/* For a plan of this input that uses so many columns, and whose terms have just been taken. */
void pq_estimate(pq_vtab *vtab, int input, const pq_terms *terms, int column_count,
                 sqlite3_index_info *info);

#endif
