/* The parquet_gpu module in its three forms:
 *
 *   CREATE VIRTUAL TABLE temp.orders USING parquet_gpu('orders.parquet', device=cpu);
 *   SELECT * FROM parquet_gpu('orders.parquet', 'device=cpu');
 *   SELECT * FROM 'orders.parquet';
 *
 * and parquet_gpu_query in its two:
 *
 *   CREATE VIRTUAL TABLE temp.n USING parquet_gpu_query(SELECT count(*) FROM 'orders.parquet');
 *   SELECT * FROM parquet_gpu_query('SELECT count(*) FROM ''orders.parquet''', 'device=cpu'); */
#ifndef PQ_SQLITE_VTAB_MODULE_H
#define PQ_SQLITE_VTAB_MODULE_H

#include "sqlite/connection.h"

int pq_module_register(pq_connection *connection);

#endif
