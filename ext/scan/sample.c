#include "scan/sample.h"

#include <string.h>

#include "base/memory.h"
#include "scan/scan.h"

enum { MOST_ROWS = 1 << 24 };

static void observe_rows(const pq_vector *vector, uint32_t count, pq_type *type) {
  pq_rule unscaled = vector->rule;
  unscaled.mapping.decimals = PQ_DECIMALS_UNSCALED;
  unscaled.type = NULL;
  unscaled.is_digits = false;
  if (vector->is_constant || vector->rule.logical.kind != PQ_LOGICAL_DECIMAL) return;
  unscaled.kind = PQ_RULE_DECIMAL;
  for (uint32_t row = 0; row < count; row++) {
    pq_value value;
    pq_error ignored;
    if (pq_value_read(&unscaled, &vector->array, row, &value, &ignored) == PQ_OK)
      pq_type_observe(type, &value);
  }
}

/* The scan is of a table that has one file, and its own copy of the columns. */
static pq_status scan_columns(pq_table *table, pq_scan_request *request, pq_error *error) {
  const pq_table_column *first = &table->columns[request->columns[0]];
  pq_table one = *table;
  one.path = (char *)first->origin;
  one.manifest = NULL;
  one.options.shard_index = one.options.shard_count = 0;
  one.options.has_device = true;
  one.options.device = PQ_DEVICE_CPU;
  one.options.table_log = PQ_TABLE_LOG_IGNORE;
  one.columns = pq_calloc(table->column_count, sizeof *one.columns);
  if (!one.columns) return pq_no_memory(error);
  memcpy(one.columns, table->columns, table->column_count * sizeof *one.columns);

  int64_t row_count = (int64_t)PQ_MIN(first->unbounded_rows, MOST_ROWS);
  pq_edge last = {{.type = PQ_VALUE_INTEGER, .integer = row_count}, true};
  pq_condition rowids = {
      .column = PQ_COLUMN_ROWID, .starts_inside = true, .edges = &last, .edge_count = 1};
  pq_scan_request own = *request;
  own.table = &one;
  own.conditions = &rowids;
  own.condition_count = 1;
  pq_scan *scan = NULL;
  pq_status status = pq_scan_open(&own, &scan, error);
  for (pq_rows rows = {.count = 1}; status == PQ_OK && rows.count > 0;) {
    status = pq_scan_next(scan, &rows, error);
    for (uint32_t i = 0; status == PQ_OK && rows.count > 0 && i < own.column_count; i++)
      observe_rows(rows.columns[own.columns[i]], rows.count, &table->columns[own.columns[i]].type);
    if (status == PQ_OK) status = pq_watch_check(&own.watch, error);
  }
  pq_scan_close(scan);
  pq_free(one.columns);
  bool is_the_files = status == PQ_CORRUPT || status == PQ_UNSUPPORTED || status == PQ_TOO_BIG;
  return is_the_files ? PQ_OK : status;
}

pq_status pq_sample_decimals(pq_table *table, const pq_settings *settings, const pq_watch *watch,
                             pq_error *error) {
  uint32_t *numbers = pq_calloc(table->column_count, sizeof *numbers);
  pq_scan_request request = {.settings = *settings, .columns = numbers, .watch = *watch};
  pq_status status = numbers ? PQ_OK : pq_no_memory(error);
  request.settings.progress = false;
  for (uint32_t first = 0; status == PQ_OK && first < table->column_count; first++) {
    if (table->columns[first].unbounded_rows == 0) continue;
    request.column_count = 0;
    for (uint32_t i = first; i < table->column_count; i++) {
      const pq_table_column *column = &table->columns[i];
      if (column->unbounded_rows > 0 && column->origin == table->columns[first].origin)
        numbers[request.column_count++] = i;
    }
    status = scan_columns(table, &request, error);
    for (uint32_t i = 0; i < request.column_count; i++)
      table->columns[numbers[i]].unbounded_rows = 0;
  }
  pq_free(numbers);
  return status;
}
