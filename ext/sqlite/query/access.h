/* How one run of a query reads its tables, as plan/host.h describes it. */
#ifndef PQ_SQLITE_QUERY_ACCESS_H
#define PQ_SQLITE_QUERY_ACCESS_H

#include "sqlite/query/host.h"

/* All zeros but the connection at first. */
typedef struct pq_access {
  pq_connection *connection;
  struct pq_held_source *held;
} pq_access;

/* From now on the run sees one version of the source's files. */
pq_status pq_access_hold(pq_access *self, pq_vtab_source *source, pq_error *error);

pq_table_access pq_access_methods(pq_access *self);

/* Once the run's scans are closed. */
void pq_access_close(pq_access *self);

#endif
