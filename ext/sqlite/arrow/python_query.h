/* How the Python package opens the stream of a query. Python does not show a connection's handle.
 * So the package states what it wants through ctypes, and then on the same thread and the user's
 * connection runs `SELECT parquet_gpu_open_stream()`, which fails with the query's own error.
 * Like arrow/capsule.h, this is exported but is no public interface. */
#ifndef PQ_SQLITE_ARROW_PYTHON_QUERY_H
#define PQ_SQLITE_ARROW_PYTHON_QUERY_H

#include "arrow/capsule.h"
#include "sqlite/connection.h"

typedef struct pq_capsule_request {
  parquet_gpu_select select;
  bool on_device;
  bool is_private;           /* the stream is to have a connection of its own */
  pq_shard_step *step;       /* NULL unless it is private */
  pq_capsule_source *source; /* the outcome, which the caller closes */
} pq_capsule_request;

/* State this thread's request, or with NULL withdraw it. */
PARQUET_GPU_API void pq_capsule_ask(pq_capsule_request *request);

int pq_python_query_register(pq_connection *connection);

#endif
