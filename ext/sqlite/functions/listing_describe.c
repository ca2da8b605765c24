/* One row for each column of a table:
 *
 *   SELECT name, sqlite_type, min_value, max_value FROM parquet_gpu_describe('logs/', 'hive=text');
 */
#include "sqlite/functions/listing.h"

#define COLUMNS(X)                        \
  X(NAME, "name TEXT")                    \
  X(DECLARED_TYPE, "sqlite_type TEXT")    \
  X(TYPE, "parquet_type TEXT")            \
  X(LOGICAL_TYPE, "logical_type TEXT")    \
  X(NULL_COUNT, "null_count INTEGER")     \
  X(MIN_VALUE, "min_value")               \
  X(MAX_VALUE, "max_value")               \
  X(IS_EXACT, "is_exact INTEGER")         \
  X(IS_PARTITION, "is_partition INTEGER") \
  X(IS_HIDDEN, "is_hidden INTEGER")

typedef enum column_id { COLUMNS(PQ_LISTING_ID) } column_id;

static void read_cell(sqlite3_context *context, const pq_table_column *column,
                      const pq_column_description *found, int id) {
  bool has_bounds = !found->lacks_bounds && found->min.value.type != PQ_VALUE_NULL;
  bool is_stored = found->is_stored && !column->is_partition;
  switch ((column_id)id) {
    case NAME:
      sqlite3_result_text(context, column->name, -1, SQLITE_TRANSIENT);
      break;
    case DECLARED_TYPE:
      pq_result_constant(context, column->declared);
      break;
    case TYPE:
      if (is_stored)
        pq_result_constant(context, found->node.is_leaf ? pq_listing_type(&found->node) : "GROUP");
      break;
    case LOGICAL_TYPE:
      if (is_stored) pq_result_logical_type(context, &found->node.logical);
      break;
    case NULL_COUNT:
      if (!found->lacks_count) sqlite3_result_int64(context, (sqlite3_int64)found->null_count);
      break;
    case MIN_VALUE:
    case MAX_VALUE:
      if (has_bounds)
        pq_result_literal(context, id == MIN_VALUE ? found->min.value : found->max.value);
      break;
    case IS_EXACT:
      if (has_bounds) sqlite3_result_int(context, found->min.is_exact && found->max.is_exact);
      break;
    case IS_PARTITION:
      sqlite3_result_int(context, column->is_partition);
      break;
    case IS_HIDDEN:
      sqlite3_result_int(context, column->hidden);
      break;
  }
}

const pq_listing pq_describe_listing = {"parquet_gpu_describe", COLUMNS(PQ_LISTING_DECLARATION),
                                        .describe = read_cell};
