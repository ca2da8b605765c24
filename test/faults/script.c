#include "script.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "parquet_gpu.h"

static void append(outcome *out, const char *text, size_t size) {
  if (size > sizeof out->rows - out->size) abort();
  memcpy(out->rows + out->size, text, size);
  out->size += size;
}

static void fail(outcome *out, const char *message) {
  out->has_failed = true;
  (void)snprintf(out->error, sizeof out->error, "%s", message ? message : "no message");
}

/* Not sqlite3_exec(), which gives NULL for a number that it has no memory to write. */
static int keep_rows(sqlite3_stmt *statement, outcome *out) {
  int code = SQLITE_OK;
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
      char text[32];
      int type = sqlite3_column_type(statement, i);
      const char *value = text;
      if (type == SQLITE_INTEGER) {
        (void)snprintf(text, sizeof text, "%lld", sqlite3_column_int64(statement, i));
      } else if (type == SQLITE_FLOAT) {
        (void)snprintf(text, sizeof text, "%.17g", sqlite3_column_double(statement, i));
      } else {
        value = type == SQLITE_NULL ? "" : (const char *)sqlite3_column_text(statement, i);
      }
      if (!value) return SQLITE_NOMEM;
      append(out, value, strlen(value));
      append(out, "|", 1);
    }
    append(out, "\n", 1);
  }
  return code == SQLITE_DONE ? SQLITE_OK : code;
}

/* FAULTS_DATABASE is a file that all trials share, or "new" for one in the trial's own folder. */
static int open_database(sqlite3 **db) {
  const char *file = getenv("FAULTS_DATABASE");
  char own[PATH_MAX];
  if (!file || strcmp(file, "new") != 0) return sqlite3_open(file ? file : ":memory:", db);
  (void)snprintf(own, sizeof own, "%s/new.db", getenv("XDG_STATE_HOME"));
  return sqlite3_open(own, db);
}

static void run_sql(const char *script, sqlite3 **db, outcome *out) {
  if (!*db && open_database(db) != SQLITE_OK) {
    fail(out, sqlite3_errmsg(*db));
    sqlite3_close(*db);
    *db = NULL;
  }
  while (*script && !out->has_failed) {
    sqlite3_stmt *statement = NULL;
    int code = sqlite3_prepare_v2(*db, script, -1, &statement, &script);
    if (code == SQLITE_OK) code = keep_rows(statement, out);
    if (code != SQLITE_OK) fail(out, sqlite3_errmsg(*db));
    sqlite3_finalize(statement);
  }
}

/* The stand-in's device memory is the heap, so this reads a device batch too. */
static void keep_batch(struct ArrowArray *batch, outcome *out) {
  const struct ArrowArray *numbers = batch->children[0];
  const struct ArrowArray *strings = batch->children[1];
  for (int64_t row = 0; row < batch->length; row++) {
    char number[32];
    int64_t value = ((const int64_t *)numbers->buffers[1])[numbers->offset + row];
    const int32_t *ends = (const int32_t *)strings->buffers[1] + strings->offset + row;
    append(out, number, (size_t)snprintf(number, sizeof number, "%lld|", (long long)value));
    append(out, (const char *)strings->buffers[2] + ends[0], (size_t)(ends[1] - ends[0]));
    append(out, "|\n", 2);
  }
  batch->release(batch);
}

static void run_stream(const char *path, outcome *out) {
  struct ArrowArrayStream stream;
  struct ArrowSchema schema;
  struct ArrowArray batch;
  out->has_failed = parquet_gpu_arrow_stream(path, NULL, &stream, out->error, sizeof out->error);
  if (out->has_failed) return;
  int code = stream.get_schema(&stream, &schema);
  if (code == 0) schema.release(&schema);
  while (code == 0 && (code = stream.get_next(&stream, &batch)) == 0 && batch.release) {
    keep_batch(&batch, out);
  }
  if (code != 0) fail(out, stream.get_last_error(&stream));
  stream.release(&stream);
}

static void run_device_stream(const char *path, outcome *out) {
  struct ArrowDeviceArrayStream stream;
  struct ArrowSchema schema;
  struct ArrowDeviceArray batch;
  out->has_failed =
      parquet_gpu_arrow_device_stream(path, NULL, &stream, out->error, sizeof out->error);
  if (out->has_failed) return;
  int code = stream.get_schema(&stream, &schema);
  if (code == 0) schema.release(&schema);
  while (code == 0 && (code = stream.get_next(&stream, &batch)) == 0 && batch.array.release) {
    keep_batch(&batch.array, out);
  }
  if (code != 0) fail(out, stream.get_last_error(&stream));
  stream.release(&stream);
}

void script_run(const char *script, sqlite3 **db, outcome *out) {
  out->size = 0;
  out->has_failed = false;
  if (strncmp(script, "arrow ", 6) == 0) {
    run_stream(script + 6, out);
  } else if (strncmp(script, "arrow-device ", 13) == 0) {
    run_device_stream(script + 13, out);
  } else {
    run_sql(script, db, out);
  }
}
