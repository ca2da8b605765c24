/* The methods of a result: see sqlite/prepare/results.h. Each run compiles the SELECT again, with
 * the schema, the functions, the authorizer, the files and the bound values of that moment, unless
 * sqlite/prepare/recent.h has a plan that is still right. */
#ifndef PQ_SQLITE_PREPARE_RESULT_CURSOR_H
#define PQ_SQLITE_PREPARE_RESULT_CURSOR_H

#include "sqlite/api.h"

extern const sqlite3_module pq_result_methods;

#endif
