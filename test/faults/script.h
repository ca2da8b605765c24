/* Runs a scenario, and keeps what it gave. */
#ifndef PQ_FAULTS_SCRIPT_H
#define PQ_FAULTS_SCRIPT_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct outcome {
  char rows[1 << 20]; /* a line for each, with a "|" after each value and nothing for a NULL */
  size_t size;
  bool has_failed;
  char error[4096];
} outcome;

/* `script` is SQL, or "prepare SQL" for parquet_gpu_prepare(), or "arrow PATH" or "arrow-device
 * PATH". A SELECT may stand for the path: a `?` in it is the empty text, and its device stream has
 * a connection of its own. Of a stream only the first two columns are kept, which must be 64-bit
 * integers and strings, with no NULL. "arrow-shards SELECT" takes the steps of a sharded query. *db
 * is opened if need be. */
void script_run(const char *script, sqlite3 **db, outcome *out);

#endif
