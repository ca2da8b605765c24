/* One row for each column chunk, a row group at a time:
 *
 *   SELECT path_in_schema, compression, stats_min_value FROM parquet_gpu_metadata('f.parquet'); */
#include "catalog/bounds.h"
#include "format/names.h"
#include "format/statistics.h"
#include "sqlite/functions/listing.h"

#define COLUMNS(X)                                               \
  X(GROUP_ID, "row_group_id INTEGER")                            \
  X(GROUP_ROWS, "row_group_num_rows INTEGER")                    \
  X(GROUP_COLUMNS, "row_group_num_columns INTEGER")              \
  X(GROUP_SIZE, "row_group_bytes INTEGER")                       \
  X(GROUP_COMPRESSED_SIZE, "row_group_compressed_bytes INTEGER") \
  X(ID, "column_id INTEGER")                                     \
  X(PATH, "path_in_schema TEXT")                                 \
  X(TYPE, "type TEXT")                                           \
  X(VALUES, "num_values INTEGER")                                \
  X(COMPRESSION, "compression TEXT")                             \
  X(ENCODINGS, "encodings TEXT")                                 \
  X(COMPRESSED_SIZE, "total_compressed_size INTEGER")            \
  X(UNCOMPRESSED_SIZE, "total_uncompressed_size INTEGER")        \
  X(MIN_VALUE, "stats_min_value")                                \
  X(MAX_VALUE, "stats_max_value")                                \
  X(OLD_MIN_VALUE, "stats_min")                                  \
  X(OLD_MAX_VALUE, "stats_max")                                  \
  X(MIN_IS_EXACT, "min_is_exact BOOLEAN")                        \
  X(MAX_IS_EXACT, "max_is_exact BOOLEAN")                        \
  X(NULL_COUNT, "stats_null_count INTEGER")                      \
  X(DISTINCT_COUNT, "stats_distinct_count INTEGER")              \
  X(NAN_COUNT, "stats_nan_count INTEGER")                        \
  X(DICTIONARY_OFFSET, "dictionary_page_offset INTEGER")         \
  X(DATA_OFFSET, "data_page_offset INTEGER")                     \
  X(INDEX_OFFSET, "index_page_offset INTEGER")                   \
  X(BLOOM_OFFSET, "bloom_filter_offset INTEGER")                 \
  X(BLOOM_SIZE, "bloom_filter_length INTEGER")                   \
  X(COLUMN_INDEX_OFFSET, "column_index_offset INTEGER")          \
  X(COLUMN_INDEX_SIZE, "column_index_length INTEGER")            \
  X(OFFSET_INDEX_OFFSET, "offset_index_offset INTEGER")          \
  X(OFFSET_INDEX_SIZE, "offset_index_length INTEGER")            \
  X(PROBLEM, "problem TEXT")

typedef enum column_id { COLUMNS(PQ_LISTING_ID) } column_id;

static void result_path(sqlite3_context *context, const pq_node *leaf) {
  const pq_node *parts[PQ_MAX_DEPTH];
  size_t count = 0;
  for (const pq_node *node = leaf; node->parent; node = node->parent) parts[count++] = node;
  sqlite3_str *text = sqlite3_str_new(sqlite3_context_db_handle(context));
  while (count-- > 0) {
    sqlite3_str_append(text, parts[count]->name, (int)parts[count]->name_size);
    if (count > 0) sqlite3_str_appendall(text, ", ");
  }
  pq_result_built(context, text);
}

/* A number that the format has no name for is shown as it is. */
static void append_name(sqlite3_str *text, const char *name, int number) {
  if (name) {
    sqlite3_str_appendall(text, name);
  } else {
    sqlite3_str_appendf(text, "%d", number);
  }
}

static void result_codec(sqlite3_context *context, const pq_column_chunk_info *chunk) {
  bool is_listed = chunk->encodings || chunk->value_count; /* an empty row group may list none */
  if (chunk->codec < 0 || !is_listed) return;
  sqlite3_str *text = sqlite3_str_new(NULL);
  append_name(text, pq_codec_name(chunk->codec), chunk->codec);
  pq_result_built(context, text);
}

static void result_encodings(sqlite3_context *context, const pq_column_chunk_info *chunk) {
  enum { ALL_HIGHER = 31 };
  uint32_t encodings = chunk->encodings;
  if (!encodings) return;
  sqlite3_str *text = sqlite3_str_new(NULL);
  for (int encoding = 0; encoding <= ALL_HIGHER; encoding++) {
    if (!(encodings >> encoding & 1)) continue;
    if (sqlite3_str_length(text) > 0) sqlite3_str_appendall(text, ", ");
    const char *name =
        chunk->has_symbols && pq_may_be_fsst(encoding) ? "FSST" : pq_encoding_name(encoding);
    append_name(text, encoding == ALL_HIGHER ? "OTHER" : name, encoding);
  }
  pq_result_built(context, text);
}

static void result_bound(sqlite3_context *context, const pq_file *file,
                         const pq_column_chunk_info *chunk, uint32_t leaf, column_id column) {
  pq_bound min, max;
  pq_bounds_read(file, chunk, leaf, &min, &max);
  bool is_min = column == MIN_VALUE || column == OLD_MIN_VALUE || column == MIN_IS_EXACT;
  const pq_bound *bound = is_min ? &min : &max;
  if (column != MIN_IS_EXACT && column != MAX_IS_EXACT) {
    pq_result_literal(context, pq_literal_of(&bound->value));
  } else if (bound->value.type != PQ_VALUE_NULL && bound->exactness != PQ_EXACTNESS_UNSTATED) {
    sqlite3_result_int(context, bound->exactness == PQ_EXACT);
  }
}

/* For the sizes and offsets that are kept as 0 where the footer does not say. */
static int64_t if_stated(uint64_t number) { return number > 0 ? (int64_t)number : -1; }

/* The value of an INTEGER column; negative for NULL. */
static int64_t number_of(const pq_row_group_info *group, const pq_column_chunk_info *chunk,
                         column_id column) {
  switch (column) {
    case GROUP_ROWS:
      return (int64_t)group->row_count;
    case GROUP_SIZE:
      return if_stated(group->uncompressed_size);
    case GROUP_COMPRESSED_SIZE:
      return if_stated(group->compressed_size);
    case VALUES:
      return chunk->problem ? if_stated(chunk->value_count) : (int64_t)chunk->value_count;
    case COMPRESSED_SIZE:
      return if_stated(chunk->size);
    case UNCOMPRESSED_SIZE:
      return if_stated(chunk->uncompressed_size);
    case NULL_COUNT:
      return pq_statistics_parse(chunk->statistics).null_count;
    case DISTINCT_COUNT:
      return pq_statistics_parse(chunk->statistics).distinct_count;
    case NAN_COUNT:
      return pq_statistics_parse(chunk->statistics).nan_count;
    case DICTIONARY_OFFSET:
      return if_stated(chunk->dictionary_page_offset);
    case DATA_OFFSET:
      return if_stated(chunk->data_page_offset);
    case INDEX_OFFSET:
      return if_stated(chunk->index_page_offset);
    case BLOOM_OFFSET:
      return if_stated(chunk->bloom_filter_offset);
    case BLOOM_SIZE:
      return if_stated(chunk->bloom_filter_size);
    case COLUMN_INDEX_OFFSET:
      return if_stated(chunk->column_index_offset);
    case COLUMN_INDEX_SIZE:
      return if_stated(chunk->column_index_size);
    case OFFSET_INDEX_OFFSET:
      return if_stated(chunk->offset_index_offset);
    case OFFSET_INDEX_SIZE:
      return if_stated(chunk->offset_index_size);
    default:
      return -1;
  }
}

static void read_cell(sqlite3_context *context, const pq_file *file, uint64_t row, int column) {
  uint32_t leaf_count = file->schema.leaf_count;
  uint32_t group_id = (uint32_t)(row / leaf_count), leaf = (uint32_t)(row % leaf_count);
  const pq_row_group_info *group = &file->row_groups[group_id];
  const pq_column_chunk_info *chunk = &group->chunks[leaf];
  switch (column) {
    case GROUP_ID:
      sqlite3_result_int64(context, group_id);
      break;
    case GROUP_COLUMNS:
      sqlite3_result_int64(context, leaf_count);
      break;
    case ID:
      sqlite3_result_int64(context, leaf);
      break;
    case PATH:
      result_path(context, file->schema.leaves[leaf]);
      break;
    case TYPE:
      pq_result_constant(context, pq_listing_type(file->schema.leaves[leaf]));
      break;
    case COMPRESSION:
      result_codec(context, chunk);
      break;
    case ENCODINGS:
      result_encodings(context, chunk);
      break;
    case PROBLEM:
      pq_result_constant(context, chunk->problem);
      break;
    case MIN_VALUE:
    case MAX_VALUE:
    case OLD_MIN_VALUE:
    case OLD_MAX_VALUE:
    case MIN_IS_EXACT:
    case MAX_IS_EXACT:
      result_bound(context, file, chunk, leaf, (column_id)column);
      break;
    default: {
      int64_t number = number_of(group, chunk, (column_id)column);
      if (number >= 0) sqlite3_result_int64(context, number);
    }
  }
}

static uint64_t count_rows(const pq_file *file) {
  return (uint64_t)file->row_group_count * file->schema.leaf_count;
}

const pq_listing pq_metadata_listing = {"parquet_gpu_metadata", COLUMNS(PQ_LISTING_DECLARATION),
                                        count_rows, read_cell, NULL};
