/* FileMetaData, the footer's outermost struct. */
#include "format/footer.h"

#include <inttypes.h>

#include "base/memory.h"
#include "format/row_groups.h"
#include "format/schema_reader.h"
#include "format/spark.h"
#include "format/writer.h"

enum { MAX_KEY_VALUES = 1000000 };

static pq_status read_key_values(pq_thrift *thrift, pq_file *file, pq_error *error) {
  uint32_t count = pq_thrift_list(thrift, PQ_THRIFT_STRUCT, 1);
  if (count > MAX_KEY_VALUES) {
    return pq_fail(error, PQ_TOO_BIG, "the file has %u metadata keys, and the limit is %d", count,
                   MAX_KEY_VALUES);
  }
  file->key_values = pq_arena_alloc(&file->arena, count, sizeof *file->key_values);
  if (!file->key_values) return pq_no_memory(error);
  file->key_value_count = count;
  for (uint32_t i = 0; i < count; i++) {
    pq_key_value *pair = &file->key_values[i];
    *pair = (pq_key_value){0};
    for (pq_field field = {0}; pq_thrift_next(thrift, &field);) {
      switch (field.key) {
        case PQ_FIELD(1, BINARY):
          pair->key = pq_thrift_binary(thrift);
          break;
        case PQ_FIELD(2, BINARY):
          pair->value = pq_thrift_binary(thrift);
          break;
        default:
          pq_thrift_skip(thrift, &field);
      }
    }
  }
  return PQ_OK;
}

/* Whether we know the order, and the format defines it for the leaf's type. */
static bool order_suits(uint16_t order, const pq_node *leaf) {
  if (order == PQ_ORDER_INT96) return leaf->physical == PQ_INT96;
  if (order != PQ_ORDER_IEEE_754) return order == PQ_ORDER_OF_TYPE;
  return leaf->physical == PQ_FLOAT || leaf->physical == PQ_DOUBLE ||
         leaf->logical.kind == PQ_LOGICAL_FLOAT16;
}

static pq_status read_column_orders(pq_thrift *thrift, pq_file *file, pq_error *error) {
  uint32_t count = pq_thrift_list(thrift, PQ_THRIFT_STRUCT, 1);
  if (count != file->schema.leaf_count) return PQ_OK; /* there is no telling which order is whose */
  uint8_t *orders = pq_arena_alloc(&file->arena, count, 1);
  if (!orders) return pq_no_memory(error);
  for (uint32_t i = 0; i < count; i++) {
    uint16_t order = pq_thrift_choice(thrift);
    orders[i] = order_suits(order, file->schema.leaves[i]) ? (uint8_t)order : PQ_ORDER_UNKNOWN;
  }
  file->column_orders = orders;
  return pq_footer_status(thrift, error);
}

/* parquet-mr up to 1.2.8 left the dictionary page's header out of a chunk's size. */
static void allow_for_short_sizes(pq_file *file) {
  enum { LONGEST_DICTIONARY_HEADER = 100 };
  for (uint32_t i = 0; i < file->row_group_count; i++) {
    if (file->row_groups[i].row_count == 0) continue;
    for (uint32_t leaf = 0; leaf < file->schema.leaf_count; leaf++) {
      pq_column_chunk_info *chunk = &file->row_groups[i].chunks[leaf];
      uint64_t room = file->source.size - chunk->offset - chunk->size;
      chunk->slack = PQ_MIN(room, LONGEST_DICTIONARY_HEADER);
    }
  }
}

/* The state of one parse. Fields may come in any order, so those that need the schema can wait. */
typedef struct outline {
  pq_thrift row_groups, column_orders; /* `at` is NULL if there is nothing left to read */
  pq_bytes created_by;
  int64_t row_count;
  uint32_t lists_seen; /* a bit for each field number */
} outline;

static pq_status read_field(pq_thrift *thrift, const pq_field *field, outline *parts, pq_file *file,
                            pq_error *error) {
  if (field->key % 16 == PQ_THRIFT_LIST && field->number <= 7) {
    if (parts->lists_seen >> field->number & 1)
      return pq_footer_damaged(error, "a field comes twice");
    parts->lists_seen |= 1U << field->number;
  }
  switch (field->key) {
    case PQ_FIELD(1, INTEGER):
      file->format_version = pq_thrift_i32(thrift);
      break;
    case PQ_FIELD(2, LIST):
      return pq_schema_read(thrift, &file->arena, &file->schema, error);
    case PQ_FIELD(3, INTEGER):
      parts->row_count = pq_thrift_i64(thrift);
      break;
    case PQ_FIELD(4, LIST):
      if (file->schema.nodes) return pq_row_groups_read(thrift, file, error);
      parts->row_groups = *thrift;
      pq_thrift_skip(thrift, field);
      break;
    case PQ_FIELD(5, LIST):
      return read_key_values(thrift, file, error);
    case PQ_FIELD(6, BINARY):
      parts->created_by = pq_thrift_binary(thrift);
      break;
    case PQ_FIELD(7, LIST):
      parts->column_orders = *thrift;
      pq_thrift_skip(thrift, field);
      break;
    default:
      pq_thrift_skip(thrift, field);
  }
  return PQ_OK;
}

/* Check the footer's total of rows against the row groups, which are what is read. A smaller total
 * loses nothing, and early parquet-rs left it at 0. A larger one means that a row group is
 * missing. */
static pq_status check_total(int64_t claimed, const pq_file *file, pq_error *error) {
  if (claimed >= 0 && (uint64_t)claimed <= file->row_count) return PQ_OK;
  return pq_footer_damaged(error, "it counts %" PRId64 " rows, but its row groups hold %" PRIu64,
                           claimed, file->row_count);
}

pq_status pq_footer_parse(pq_bytes footer, pq_file *file, pq_error *error) {
  pq_thrift thrift = pq_thrift_over(footer.data, footer.size);
  outline parts = {0};
  pq_status status = PQ_OK;

  /* Bytes may follow the struct: a file with encrypted columns has a signature there. */
  for (pq_field field = {0}; status == PQ_OK && pq_thrift_next(&thrift, &field);) {
    status = read_field(&thrift, &field, &parts, file, error);
  }
  if (status == PQ_OK) status = pq_footer_status(&thrift, error);
  if (status == PQ_OK && !file->schema.nodes) status = pq_footer_damaged(error, "it has no schema");
  if (status == PQ_OK && parts.row_groups.at) {
    status = pq_row_groups_read(&parts.row_groups, file, error);
  }
  if (status == PQ_OK && !file->row_groups) {
    status = pq_footer_damaged(error, "it has no list of row groups");
  }
  if (status == PQ_OK && parts.column_orders.at) {
    status = read_column_orders(&parts.column_orders, file, error);
  }
  if (status == PQ_OK) status = check_total(parts.row_count, file, error);
  if (status != PQ_OK) return status;

  file->created_by = pq_arena_text(&file->arena, parts.created_by.data, parts.created_by.size);
  if (!file->created_by) return pq_no_memory(error);
  file->ignores_v2_flag = pq_writer_before(file->created_by, "parquet-cpp", 2, 0, 0);
  if (pq_writer_before(file->created_by, "parquet-mr", 1, 2, 9)) allow_for_short_sizes(file);
  return pq_spark_mark_chunks(file, error);
}
