/* The extension, which is loaded when the program opens its first connection. It is the file that
 * PARQUET_GPU_LIBRARY names, or else parquet_gpu.so beside this library. */
#ifndef PQ_PRELOAD_EXTENSION_H
#define PQ_PRELOAD_EXTENSION_H

#include "preload/callers.h"

/* Have the library load the extension into the connections that it opens from now on. If that
 * cannot be done, say why on standard error, once, and leave the program as it is. */
void pq_extension_register(const pq_library *library);

/* Whether the caller's statement should go to pq_extension_prepare(). */
bool pq_extension_serves(pq_caller caller);

/* parquet_gpu_prepare(). */
int pq_extension_prepare(sqlite3 *db, const char *sql, int size, unsigned flags, sqlite3_stmt **out,
                         const char **tail);

#endif
