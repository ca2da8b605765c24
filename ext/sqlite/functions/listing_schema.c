/* One row for each node of the schema, depth first from the root:
 *
 *   SELECT name, type, logical_type, sqlite_type FROM parquet_gpu_schema('f.parquet'); */
#include "catalog/column_type.h"
#include "format/names.h"
#include "sqlite/functions/listing.h"

#define COLUMNS(X)                      \
  X(NAME, "name TEXT")                  \
  X(TYPE, "type TEXT")                  \
  X(TYPE_LENGTH, "type_length INTEGER") \
  X(REPETITION, "repetition_type TEXT") \
  X(CHILDREN, "num_children INTEGER")   \
  X(SCALE, "scale INTEGER")             \
  X(PRECISION, "precision INTEGER")     \
  X(LOGICAL_TYPE, "logical_type TEXT")  \
  X(DECLARED_TYPE, "sqlite_type TEXT")  \
  X(ID, "column_id INTEGER")            \
  X(PARENT_ID, "parent_id INTEGER")

typedef enum column_id { COLUMNS(PQ_LISTING_ID) } column_id;

void pq_result_logical_type(sqlite3_context *context, const pq_logical *logical) {
#define KIND(name) [PQ_LOGICAL_##name] = #name
  static const char *const kinds[] = {
      KIND(STRING),
      KIND(MAP),
      KIND(MAP_KEY_VALUE),
      KIND(LIST),
      KIND(ENUM),
      KIND(DECIMAL),
      KIND(DATE),
      KIND(TIME),
      KIND(TIMESTAMP),
      KIND(INTERVAL),
      KIND(JSON),
      KIND(BSON),
      KIND(UUID),
      KIND(FLOAT16),
      KIND(VARIANT),
      KIND(GEOMETRY),
      KIND(GEOGRAPHY),
      KIND(FILE),
      KIND(OTHER),
      [PQ_LOGICAL_INTEGER] = "INT",
      [PQ_LOGICAL_NULL] = "UNKNOWN",
  };
#undef KIND
  static const char *const units[] = {"SECONDS", "MILLIS", "MICROS", "NANOS"};
  if (logical->kind == PQ_LOGICAL_NONE) return;

  sqlite3_str *text = sqlite3_str_new(NULL);
  sqlite3_str_appendall(text, kinds[logical->kind]);
  if (logical->kind == PQ_LOGICAL_DECIMAL) {
    sqlite3_str_appendf(text, "(%d,%d)", logical->precision, logical->scale);
  } else if (logical->kind == PQ_LOGICAL_INTEGER) {
    sqlite3_str_appendf(text, "(%d,%s)", logical->bit_width,
                        logical->is_signed ? "SIGNED" : "UNSIGNED");
  } else if (logical->kind == PQ_LOGICAL_TIME || logical->kind == PQ_LOGICAL_TIMESTAMP) {
    sqlite3_str_appendf(text, "(%s,%s)", units[logical->unit], logical->is_utc ? "UTC" : "LOCAL");
  }
  pq_result_built(context, text);
}

/* NULL unless the node can be a column: a top-level field, or a leaf that is under no list. */
static const char *declared_type(const pq_file *file, const pq_node *node) {
  if (!node->parent || node->problem) return NULL;
  if (node->parent->parent && (!node->is_leaf || node->repetition_level > 0)) return NULL;
  pq_type type = pq_node_type(file, node, &(pq_mapping){0});
  return pq_type_declared(&type);
}

static void read_cell(sqlite3_context *context, const pq_file *file, uint64_t row, int column) {
  static const char *const repetitions[] = {"REQUIRED", "OPTIONAL", "REPEATED"};
  const pq_node *node = &file->schema.nodes[row];
  bool is_decimal = node->logical.kind == PQ_LOGICAL_DECIMAL;
  switch ((column_id)column) {
    case NAME:
      sqlite3_result_text(context, node->name, (int)node->name_size, SQLITE_TRANSIENT);
      break;
    case TYPE:
      pq_result_constant(context, pq_listing_type(node));
      break;
    case TYPE_LENGTH:
      if (node->physical == PQ_FIXED_LEN_BYTE_ARRAY) sqlite3_result_int64(context, node->width);
      break;
    case REPETITION:
      pq_result_constant(context, repetitions[node->repetition]);
      break;
    case CHILDREN:
      if (!node->is_leaf) sqlite3_result_int64(context, node->child_count);
      break;
    case SCALE:
      if (is_decimal) sqlite3_result_int64(context, node->logical.scale);
      break;
    case PRECISION:
      if (is_decimal) sqlite3_result_int64(context, node->logical.precision);
      break;
    case LOGICAL_TYPE:
      pq_result_logical_type(context, &node->logical);
      break;
    case DECLARED_TYPE:
      pq_result_constant(context, declared_type(file, node));
      break;
    case ID:
      sqlite3_result_int64(context, (sqlite3_int64)row);
      break;
    case PARENT_ID:
      if (node->parent) sqlite3_result_int64(context, node->parent - file->schema.nodes);
      break;
  }
}

/* A leaf whose type cannot be read only stands as a BYTE_ARRAY. */
const char *pq_listing_type(const pq_node *node) {
  if (!node->is_leaf || (node->problem && node->physical == PQ_BYTE_ARRAY)) return NULL;
  return pq_physical_name(node->physical);
}

static uint64_t count_rows(const pq_file *file) { return file->schema.node_count; }

const pq_listing pq_schema_listing = {"parquet_gpu_schema", COLUMNS(PQ_LISTING_DECLARATION),
                                      count_rows, read_cell, NULL};
