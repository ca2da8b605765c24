/* One row for each file:
 *
 *   SELECT num_rows, key_value_metadata ->> 'pandas' FROM parquet_gpu_files('f.parquet'); */
#include "sqlite/functions/listing.h"
#include "sqlite/json_string.h"

#define COLUMNS(X)                            \
  X(CREATED_BY, "created_by TEXT")            \
  X(ROWS, "num_rows INTEGER")                 \
  X(ROW_GROUPS, "num_row_groups INTEGER")     \
  X(FORMAT_VERSION, "format_version INTEGER") \
  X(FILE_SIZE, "file_size_bytes INTEGER")     \
  X(FOOTER_SIZE, "footer_size INTEGER")       \
  X(KEY_VALUES, "key_value_metadata TEXT")

typedef enum column_id { COLUMNS(PQ_LISTING_ID) } column_id;

static void result_key_values(sqlite3_context *context, const pq_file *file) {
  sqlite3_str *json = sqlite3_str_new(sqlite3_context_db_handle(context));
  sqlite3_str_appendall(json, "{");
  for (uint32_t i = 0; i < file->key_value_count; i++) {
    const pq_key_value *pair = &file->key_values[i];
    if (i > 0) sqlite3_str_appendall(json, ",");
    pq_append_json_string(json, pair->key.data, pair->key.size);
    sqlite3_str_appendall(json, pair->value.data ? ":" : ":null");
    if (pair->value.data) pq_append_json_string(json, pair->value.data, pair->value.size);
  }
  sqlite3_str_appendall(json, "}");
  pq_result_built(context, json);
}

static void read_cell(sqlite3_context *context, const pq_file *file, uint64_t row, int column) {
  (void)row;
  switch ((column_id)column) {
    case CREATED_BY:
      if (*file->created_by) sqlite3_result_text(context, file->created_by, -1, SQLITE_TRANSIENT);
      break;
    case ROWS:
      sqlite3_result_int64(context, (sqlite3_int64)file->row_count);
      break;
    case ROW_GROUPS:
      sqlite3_result_int64(context, file->row_group_count);
      break;
    case FORMAT_VERSION:
      sqlite3_result_int64(context, file->format_version);
      break;
    case FILE_SIZE:
      sqlite3_result_int64(context, (sqlite3_int64)file->source.size);
      break;
    case FOOTER_SIZE:
      sqlite3_result_int64(context, file->footer_size);
      break;
    case KEY_VALUES:
      result_key_values(context, file);
      break;
  }
}

static uint64_t count_rows(const pq_file *file) {
  (void)file;
  return 1;
}

const pq_listing pq_files_listing = {"parquet_gpu_files", COLUMNS(PQ_LISTING_DECLARATION),
                                     count_rows, read_cell, NULL};
