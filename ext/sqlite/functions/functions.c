/*   SELECT parquet_gpu_version();
 *   SELECT parquet_gpu_info() ->> 'gpu';
 *   SELECT parquet_gpu_stats() ->> '$.ms.decompress';
 *   SELECT parquet_gpu_config('host_memory', '512MB'); */
#include "sqlite/functions/functions.h"

#include <string.h>

#include "backend.h"
#include "base/cache.h"
#include "base/memory.h"
#include "format/names.h"
#include "parquet_gpu.h"
#include "scan/runtime.h"
#include "sqlite/json_string.h"
#include "sqlite/statements.h"

/* Start a member, or an element if `key` is NULL, of the object or array that is open. */
static void json_next(sqlite3_str *json, const char *key) {
  const char *text = sqlite3_str_value(json);
  if (text && !strchr("{[", text[sqlite3_str_length(json) - 1])) sqlite3_str_appendall(json, ",");
  if (key) sqlite3_str_appendf(json, "\"%s\":", key);
}

static void json_raw(sqlite3_str *json, const char *key, const char *text) {
  json_next(json, key);
  sqlite3_str_appendall(json, text);
}

static void json_number(sqlite3_str *json, const char *key, uint64_t number) {
  json_next(json, key);
  sqlite3_str_appendf(json, "%llu", (sqlite3_uint64)number);
}

/* An empty text is null. */
static void json_text(sqlite3_str *json, const char *key, const char *text) {
  json_raw(json, key, *text ? "" : "null");
  if (*text) pq_append_json_string(json, text, strlen(text));
}

static void json_codecs(sqlite3_str *json, const char *key, uint32_t codecs) {
  json_raw(json, key, "[");
  for (int codec = 0; codec < 32; codec++) {
    if (codecs >> codec & 1 && pq_codec_name(codec)) json_text(json, NULL, pq_codec_name(codec));
  }
  sqlite3_str_appendall(json, "]");
}

static sqlite3_str *json_start(void) {
  sqlite3_str *json = sqlite3_str_new(NULL);
  sqlite3_str_appendall(json, "{");
  return json;
}

static void json_finish(sqlite3_str *json, sqlite3_context *context) {
  sqlite3_str_appendall(json, "}");
  char *text = sqlite3_str_finish(json);
  if (text) {
    sqlite3_result_text(context, text, -1, sqlite3_free);
  } else {
    sqlite3_result_error_nomem(context);
  }
}

static void version_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count, (void)arguments;
  sqlite3_result_text(context, PARQUET_GPU_VERSION, -1, SQLITE_STATIC);
}

static void info_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count, (void)arguments;
  const pq_connection *connection = sqlite3_user_data(context);
  pq_gpu_info gpu = {0};
  pq_gpu_describe(connection->settings.gpu, &gpu);

  sqlite3_str *json = json_start();
  json_text(json, "version", PARQUET_GPU_VERSION);
  json_raw(json, "cuda_built", gpu.cuda_built ? "true" : "false");
  json_text(json, "gpu", gpu.name);
  json_text(json, "gpu_error", gpu.error);
  json_codecs(json, "codecs", pq_codecs_read());
  json_codecs(json, "gpu_codecs", gpu.codecs);

  json_raw(json, "settings", "{");
  for (size_t i = 0; i < pq_setting_count(); i++) {
    pq_setting_value value = pq_setting_get(&connection->settings, i);
    if (value.text) {
      json_text(json, pq_setting_name(i), value.text);
    } else {
      json_number(json, pq_setting_name(i), (uint64_t)value.number);
    }
  }
  sqlite3_str_appendall(json, "}");

  uint64_t budget = gpu.name[0] ? pq_settings_gpu_budget(&connection->settings, gpu.memory) : 0;
  pq_runtime_memory memory = pq_runtime_memory_now();
  json_raw(json, "memory", "{");
  json_number(json, "host_in_use", memory.host_in_use);
  json_number(json, "host_held", memory.host_held);
  json_number(json, "gpu_budget", budget);
  json_number(json, "gpu_in_use", memory.gpu_in_use);
  json_number(json, "gpu_held", memory.gpu_held);
  sqlite3_str_appendall(json, "}");

  pq_cache_state cache = pq_cache_measure(PQ_GPU_POOL);
  json_raw(json, "cache", "{");
  json_number(json, "size", cache.size);
  json_number(json, "limit", pq_settings_gpu_cache(&connection->settings, budget));
  json_number(json, "hits", cache.hits);
  json_number(json, "misses", cache.misses);
  json_number(json, "host_size", pq_cache_measure(PQ_HOST_POOL).size);
  sqlite3_str_appendall(json, "}");
  json_finish(json, context);
}

static void stats_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count, (void)arguments;
  const pq_connection *connection = sqlite3_user_data(context);
  pq_run_stats open = {0};
  const pq_run_stats *run_stats = connection->last_cursor ? &open : &connection->last_stats;
  if (connection->last_cursor) connection->read_last_stats(connection->last_cursor, &open);
  char *json = pq_run_stats_to_json(connection->has_last_stats ? run_stats : NULL);
  pq_run_stats_clear(&open);
  if (json) {
    sqlite3_result_text(context, json, -1, sqlite3_free);
  } else {
    sqlite3_result_error_nomem(context);
  }
}

static pq_status argument_text(sqlite3_value *value, const char *what, const char **out,
                               pq_error *error) {
  if (sqlite3_value_type(value) == SQLITE_NULL) {
    return pq_fail(error, PQ_INVALID, "the %s of a setting cannot be NULL", what);
  }
  *out = (const char *)sqlite3_value_text(value);
  if (!*out) return pq_no_memory(error);
  if (strlen(*out) != (size_t)sqlite3_value_bytes(value)) {
    return pq_fail(error, PQ_INVALID, "the %s of a setting cannot hold a NUL", what);
  }
  return PQ_OK;
}

static pq_status change_setting(pq_settings *settings, size_t setting, sqlite3_value *value,
                                pq_error *error) {
  pq_settings before = *settings;
  const char *text = NULL;
  pq_status status = argument_text(value, "value", &text, error);
  if (status == PQ_OK) status = pq_setting_set(settings, setting, text, error);
  if (settings->host_memory != before.host_memory || settings->gpu_memory != before.gpu_memory ||
      settings->cache != before.cache) {
    pq_runtime_trim(&before, settings);
  }
  return status;
}

void pq_function_fail(sqlite3_context *context, pq_status status, const pq_error *error) {
  sqlite3_result_error(context, error->message, -1);
  sqlite3_result_error_code(context, pq_sqlite_code(status));
}

static void config_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  pq_connection *connection = sqlite3_user_data(context);
  pq_error error;
  const char *name = NULL;
  size_t setting = 0;
  pq_status status = argument_text(arguments[0], "name", &name, &error);
  if (status == PQ_OK) status = pq_setting_find(name, &setting, &error);
  /* Some versions of SQLite overlook DIRECTONLY in a CHECK constraint. */
  if (status == PQ_OK && count == 2 && !pq_statements_name(connection->db, "parquet_gpu_config")) {
    status = pq_fail(&error, PQ_INVALID, "unsafe use of parquet_gpu_config()");
  }
  if (status == PQ_OK && count == 2) {
    status = change_setting(&connection->settings, setting, arguments[1], &error);
  }
  if (status != PQ_OK) {
    pq_function_fail(context, status, &error);
    return;
  }
  pq_setting_value value = pq_setting_get(&connection->settings, setting);
  if (value.text) {
    if (*value.text) sqlite3_result_text(context, value.text, -1, SQLITE_TRANSIENT);
  } else {
    sqlite3_result_int64(context, value.number);
  }
}

int pq_functions_add(pq_connection *connection, const pq_function *functions, size_t count) {
  int code = SQLITE_OK;
  for (const pq_function *at = functions; code == SQLITE_OK && at < functions + count; at++) {
    code = sqlite3_create_function_v2(connection->db, at->name, at->argument_count, at->flags,
                                      pq_connection_retain(connection), at->call, NULL, NULL,
                                      at->release);
  }
  return code;
}

int pq_functions_register(pq_connection *connection) {
  enum { ANYWHERE = SQLITE_UTF8 | SQLITE_INNOCUOUS, DIRECT = SQLITE_UTF8 | SQLITE_DIRECTONLY };
  static const pq_function functions[] = {
      {"parquet_gpu_version", 0, ANYWHERE, version_function, pq_connection_release},
      {"parquet_gpu_info", 0, DIRECT, info_function, pq_connection_release},
      {"parquet_gpu_stats", 0, DIRECT, stats_function, pq_connection_release},
      {"parquet_gpu_config", 1, DIRECT, config_function, pq_connection_release},
      {"parquet_gpu_config", 2, DIRECT, config_function, pq_connection_release},
  };
  return pq_functions_add(connection, functions, PQ_COUNT(functions));
}
