/* A table that was found in a database may be someone else's. Unless the `roots` setting decides,
 * it reads only beneath the database file's folder, or a path that this user has stored before
 * (io/allowed.h). The refusal gives the statement that allows the path:
 *
 *   SELECT parquet_gpu_allow('/srv/sales/orders.parquet'); */
#ifndef PQ_SQLITE_VTAB_STORED_H
#define PQ_SQLITE_VTAB_STORED_H

#include "sqlite/vtab/vtab.h"

/* The limits on one such table. `schema` must outlive them. NULL if memory is short. */
pq_stored *pq_stored_new(pq_connection *connection, const char *schema);
void pq_stored_free(pq_stored *self); /* after its table is closed; accepts NULL */

/* Open the table of an input, within input->stored if that is set. Takes over *options. */
pq_status pq_stored_open_table(pq_connection *connection, pq_vtab_source *input, const char *path,
                               pq_options *options, pq_table **out, pq_error *error);

/* Set the limits anew, since the path may have been allowed, or the working folder changed. No scan
 * of the table may be open. */
pq_status pq_stored_update(pq_stored *self, const char *path, pq_error *error);

/* The user has just created a table over this path in `schema`, which is not TEMP. */
pq_status pq_stored_remember(pq_connection *connection, const char *schema, const char *path,
                             pq_error *error);

/* Add parquet_gpu_allow(). */
int pq_stored_register(pq_connection *connection);

#endif
