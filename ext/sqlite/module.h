/* The parquet_gpu module in its three forms:
 *
 *   CREATE VIRTUAL TABLE temp.orders USING parquet_gpu('orders.parquet', device=cpu);
 *   SELECT * FROM parquet_gpu('orders.parquet', 'device=cpu');
 *   SELECT * FROM 'orders.parquet'; */
#ifndef PQ_SQLITE_MODULE_H
#define PQ_SQLITE_MODULE_H

#include "sqlite/connection.h"

int pq_module_register(pq_connection *connection);

#endif
