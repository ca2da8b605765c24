/* A table that was found in a database may be someone else's. Unless the `roots` setting decides,
 * it reads only beneath the database file's folder, or a path that this user has stored before
 * (io/allowed.h). The refusal gives the statement that allows the path:
 *
 *   SELECT parquet_gpu_allow('/srv/sales/orders.parquet'); */
#ifndef PQ_SQLITE_VTAB_STORED_H
#define PQ_SQLITE_VTAB_STORED_H

#include "sqlite/connection.h"

typedef struct pq_stored pq_stored;

/* The limits on one path of such a table. NULL if memory is short. */
pq_stored *pq_stored_new(pq_connection *connection, const char *schema);
void pq_stored_free(pq_stored *self); /* after its table is closed; accepts NULL */

/* The connection's settings, with roots that keep to the limits. */
const pq_settings *pq_stored_settings(const pq_stored *self);

/* Set the limits anew, since the path may have been allowed, or the working folder changed. No scan
 * of the table may be open. */
pq_status pq_stored_update(pq_stored *self, const char *path, pq_error *error);

/* The user has just created a table over this path in `schema`, which is not TEMP. */
pq_status pq_stored_remember(pq_connection *connection, const char *schema, const char *path,
                             pq_error *error);

/* Add parquet_gpu_allow(). */
int pq_stored_register(pq_connection *connection);

#endif
