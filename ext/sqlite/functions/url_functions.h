/* url_decode() and url_encode(). */
#ifndef PQ_SQLITE_FUNCTIONS_URL_FUNCTIONS_H
#define PQ_SQLITE_FUNCTIONS_URL_FUNCTIONS_H

#include "sqlite/connection.h"

/* Each function holds a reference to the connection's state until SQLite drops it. */
int pq_url_functions_register(pq_connection *connection);

#endif
