#include "script.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "parquet_gpu.h"
#include "sqlite/arrow/query_stream.h"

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

/* The value of a parameter such as $v(text) is that text. */
static int bind_to_name(sqlite3_stmt *statement, int number) {
  const char *value = strchr(sqlite3_bind_parameter_name(statement, number), '(') + 1;
  return sqlite3_bind_text(statement, number, value, (int)strlen(value) - 1, SQLITE_TRANSIENT);
}

static void run_sql(const char *script, bool is_ours, sqlite3 **db, outcome *out) {
  if (!*db && open_database(db) != SQLITE_OK) {
    fail(out, sqlite3_errmsg(*db));
    sqlite3_close(*db);
    *db = NULL;
  }
  while (*script && !out->has_failed) {
    sqlite3_stmt *statement = NULL;
    int code = is_ours ? parquet_gpu_prepare(*db, script, -1, 0, &statement, &script)
                       : sqlite3_prepare_v2(*db, script, -1, &statement, &script);
    for (int i = 1; is_ours && code == SQLITE_OK && i <= sqlite3_bind_parameter_count(statement);
         i++)
      code = bind_to_name(statement, i);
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

static bool is_select(const char *text) { return strncmp(text, "SELECT ", 7) == 0; }

static parquet_gpu_select select_of(const char *sql) {
  static const parquet_gpu_parameter empty = {.type = SQLITE_TEXT};
  return (parquet_gpu_select){sql, NULL, &empty, strchr(sql, '?') != NULL};
}

static void keep_stream(struct ArrowArrayStream *stream, outcome *out) {
  struct ArrowSchema schema;
  struct ArrowArray batch;
  int code = stream->get_schema(stream, &schema);
  if (code == 0) schema.release(&schema);
  while (code == 0 && (code = stream->get_next(stream, &batch)) == 0 && batch.release) {
    keep_batch(&batch, out);
  }
  if (code != 0) fail(out, stream->get_last_error(stream));
  stream->release(stream);
}

static void run_stream(const char *path, sqlite3 *db, outcome *out) {
  parquet_gpu_select select = select_of(path);
  struct ArrowArrayStream stream;
  out->has_failed =
      is_select(path)
          ? parquet_gpu_arrow_query(db, &select, &stream, out->error, sizeof out->error)
          : parquet_gpu_arrow_stream(path, NULL, &stream, out->error, sizeof out->error);
  if (!out->has_failed) keep_stream(&stream, out);
}

static void take_step(const char *sql, pq_shard_step *step, outcome *out) {
  if (out->has_failed) return;
  parquet_gpu_select select = select_of(sql);
  pq_stream *source = NULL;
  pq_error error = {0};
  if (pq_query_stream_open(NULL, &select, step, false, &source, &error) != PQ_OK) {
    fail(out, error.message);
  } else if (step->kind == PQ_STEP_PLAN) {
    source->close(source);
  } else {
    struct ArrowArrayStream stream;
    pq_stream_export(source, &stream);
    keep_stream(&stream, out);
  }
}

/* The first file is one shard, and the rest are another. */
static void run_shards(const char *sql, outcome *out) {
  pq_shard_step plan = {.kind = PQ_STEP_PLAN};
  take_step(sql, &plan, out);
  pq_shard_step next = {PQ_STEP_PARTIAL, plan.manifest, plan.fingerprint, .end_file = 1};
  next.manifest.is_recording = false;
  pq_shard_step shards[2] = {next, next};
  shards[1].number = shards[1].first_file = 1;
  shards[1].end_file = plan.file_count;
  shards[1].is_last = true;
  for (int i = 0; i < 2; i++) take_step(sql, &shards[i], out);
  pq_partial partials[] = {shards[0].output, shards[1].output};
  next.kind = PQ_STEP_FINAL;
  next.partials = partials;
  next.partial_count = 2;
  take_step(sql, &next, out);
  for (int i = 0; i < 2; i++) pq_shard_step_free(&shards[i]);
  pq_shard_step_free(&plan);
}

static void run_device_stream(const char *path, outcome *out) {
  parquet_gpu_select select = select_of(path);
  struct ArrowDeviceArrayStream stream;
  struct ArrowSchema schema;
  struct ArrowDeviceArray batch;
  out->has_failed =
      is_select(path)
          ? parquet_gpu_arrow_device_query(NULL, &select, &stream, out->error, sizeof out->error)
          : parquet_gpu_arrow_device_stream(path, NULL, &stream, out->error, sizeof out->error);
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
  if (strncmp(script, "arrow", 5) == 0 && is_select(strchr(script, ' ') + 1))
    run_sql("", false, db, out);
  if (out->has_failed) return;
  if (strncmp(script, "arrow ", 6) == 0) {
    run_stream(script + 6, *db, out);
  } else if (strncmp(script, "arrow-shards ", 13) == 0) {
    run_shards(script + 13, out);
  } else if (strncmp(script, "arrow-device ", 13) == 0) {
    run_device_stream(script + 13, out);
  } else {
    bool is_ours = strncmp(script, "prepare ", 8) == 0;
    run_sql(is_ours ? script + 8 : script, is_ours, db, out);
  }
}
