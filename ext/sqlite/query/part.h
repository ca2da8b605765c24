/* A SELECT that the engine runs whole: a statement, or a part of one that SQLite reads through a
 * slot. */
#ifndef PQ_SQLITE_QUERY_PART_H
#define PQ_SQLITE_QUERY_PART_H

#include "sqlite/query/host.h"

typedef struct pq_part {
  unsigned references;
  pq_host *host; /* which has its tables */
  pq_query *plan;
  pq_options options; /* of the statement: only the device counts */
} pq_part;

/* As pq_host_compile(). */
pq_status pq_part_compile(pq_host *host, const char *sql, bool is_part, pq_part **out,
                          pq_error *error);
pq_part *pq_part_retain(pq_part *self);
void pq_part_release(pq_part *self); /* accepts NULL */

/* Tell SQLite's planner of it. */
void pq_part_estimate(const pq_part *self, pq_vtab_source *source);

/* Add a line for each of its operators, indented by `depth` and more. False if memory is short. */
bool pq_part_outline(const pq_part *self, int depth, sqlite3_str *out);

#endif
