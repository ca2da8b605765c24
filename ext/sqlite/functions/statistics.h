/* Percentiles and variances, as aggregates and window functions that SQLite runs. The engine gives
 * the same bits: docs/statistics.md. */
#ifndef PQ_SQLITE_FUNCTIONS_STATISTICS_H
#define PQ_SQLITE_FUNCTIONS_STATISTICS_H

#include "sqlite/functions/own_functions.h"

int pq_statistics_register(pq_connection *connection, const pq_function_list *taken);

#endif
