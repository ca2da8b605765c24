#include "sqlite/arrow/python_query.h"

#include "sqlite/arrow/query_stream.h"
#include "sqlite/functions/functions.h"

static _Thread_local pq_capsule_request *asked;

void pq_capsule_ask(pq_capsule_request *request) { asked = request; }

static pq_status open_stream(sqlite3 *db, pq_error *error) {
  pq_capsule_request *request = asked;
  asked = NULL;
  if (!request) {
    return pq_fail(error, PQ_INVALID,
                   "parquet_gpu_open_stream() serves only parquet_gpu.query() in Python, with the "
                   "copy of the extension that this connection has loaded");
  }
  pq_stream *stream = NULL;
  pq_status status = pq_query_stream_open(request->is_private ? NULL : db, &request->select,
                                          request->step, request->on_device, &stream, error);
  return status == PQ_OK ? pq_capsule_adopt(stream, request->on_device, &request->source, error)
                         : status;
}

static void open_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count, (void)arguments;
  pq_error error = {0};
  char *message = NULL;
  pq_status status = open_stream(sqlite3_context_db_handle(context), &error);
  int code = pq_sqlite_report(status, &error, &message);
  if (message) sqlite3_result_error(context, message, -1);
  if (code != SQLITE_OK) sqlite3_result_error_code(context, code);
  sqlite3_free(message);
}

int pq_python_query_register(pq_connection *connection) {
  static const pq_function function = {"parquet_gpu_open_stream", 0,
                                       SQLITE_UTF8 | SQLITE_DIRECTONLY, open_function,
                                       pq_connection_release};
  return pq_functions_add(connection, &function, 1);
}
