/* The targets for what describes a file's data. */
#include <string.h>

#include "arrow/field.h"
#include "arrow/parameters.h"
#include "base/memory.h"
#include "format/bloom.h"
#include "format/footer.h"
#include "format/page_header.h"
#include "format/page_index.h"
#include "format/sniff.h"
#include "format/stored_schema.h"
#include "format/writer.h"
#include "fuzz.h"
#include "parquet_gpu.h"

enum { FILE_SIZE = 1 << 20 }; /* of the file that a footer is taken to be from */

static void touch_statistics(pq_statistics statistics) {
  pq_bytes bounds[] = {statistics.min, statistics.max, statistics.legacy_min,
                       statistics.legacy_max};
  for (size_t i = 0; i < PQ_COUNT(bounds); i++) fuzz_touch(bounds[i].data, bounds[i].size);
}

static void check_row_groups(const pq_file *file) {
  uint64_t rows = 0;
  for (uint32_t i = 0; i < file->row_group_count; i++) {
    const pq_row_group_info *group = &file->row_groups[i];
    REQUIRE(group->first_row == rows && group->row_count <= PQ_MAX_FILE_ROWS);
    rows += group->row_count;
    for (uint32_t leaf = 0; leaf < file->schema.leaf_count; leaf++) {
      const pq_column_chunk_info *chunk = &group->chunks[leaf];
      touch_statistics(pq_statistics_parse(chunk->statistics));
      if (chunk->problem) continue;
      REQUIRE(chunk->offset <= FILE_SIZE && chunk->size <= FILE_SIZE && chunk->slack <= FILE_SIZE);
      REQUIRE(chunk->offset + chunk->size + chunk->slack <= FILE_SIZE);
    }
  }
  REQUIRE(rows == file->row_count && rows <= PQ_MAX_FILE_ROWS);
}

static void check_schema(const pq_schema *schema) {
  for (uint32_t i = 1; i < schema->node_count; i++) {
    const pq_node *node = &schema->nodes[i];
    char path[256];
    REQUIRE(strlen(pq_node_path(node, path)) < sizeof path && node->name[node->name_size] == 0);
    REQUIRE(node->parent < node && node->first_leaf + node->leaf_count <= schema->leaf_count);
    REQUIRE(node->repetition_level <= node->definition_level);
    REQUIRE(node->definition_level <= PQ_MAX_LEVEL);
  }
}

/* Give each column its Arrow type. True if the file's stored schema was of use. */
static bool export_types(pq_file *file) {
  pq_error error = {0};
  const pq_stored_schema *stored = NULL;
  REQUIRE(pq_stored_schema_read(file, &file->arena, &stored, &error) == PQ_OK);
  for (const pq_node *node = file->schema.nodes->first_child; node; node = node->next_sibling) {
    pq_arrow_field field;
    struct ArrowSchema exported = {0};
    pq_status status = pq_field_make(node, stored, &(pq_mapping){0}, &file->arena, &field, &error);
    if (status == PQ_OK) status = pq_field_export(&field, &exported, &error);
    REQUIRE(fuzz_succeeded(status, &error) == (exported.release != NULL));
    if (exported.release) exported.release(&exported);
  }
  return stored != NULL;
}

static bool parse_footer(pq_bytes footer, pq_file *file) {
  static char path[] = "fuzz.parquet";
  pq_error error = {0};
  *file = (pq_file){.path = path, .source = {.descriptor = -1, .size = FILE_SIZE}};
  return fuzz_succeeded(pq_footer_parse(footer, file, &error), &error);
}

bool fuzz_footer(pq_bytes input) {
  pq_file file;
  pq_sniff(input.data, input.size);
  bool is_sound = parse_footer(input, &file);
  if (is_sound) {
    check_schema(&file.schema);
    check_row_groups(&file);
    pq_writer_before(file.created_by, "parquet-mr", 1, 8, 0);
    export_types(&file);
  }
  pq_arena_free(&file.arena);
  return is_sound;
}

/* The size of a footer in 2 bytes, that footer, and its stored schema before base64. */
bool fuzz_arrow_schema(pq_bytes input) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  pq_file file;
  bool is_used = false;
  (void)pq_parameters_hash(input); /* the stored schema is where parameters come from */
  if (parse_footer(fuzz_take(&input, fuzz_take_number(&input, 2)), &file)) {
    uint8_t *text = malloc(input.size / 3 * 4 + 4);
    size_t size = 0;
    REQUIRE(text);
    while (input.size > 0) {
      size_t count = PQ_MIN(input.size, 3) + 1;
      uint32_t bits = __builtin_bswap32(fuzz_take_number(&input, 3));
      for (size_t i = 0; i < 4; i++, bits <<= 6)
        text[size++] = i < count ? digits[bits >> 26] : '=';
    }
    pq_bytes key = {(const uint8_t *)PQ_STORED_SCHEMA_KEY, strlen(PQ_STORED_SCHEMA_KEY)};
    file.key_values = &(pq_key_value){key, {text, size}};
    file.key_value_count = 1;
    is_used = export_types(&file);
    free(text);
  }
  pq_arena_free(&file.arena);
  return is_used;
}

bool fuzz_page_header(pq_bytes input) {
  pq_page_header header;
  pq_page_header shorter;
  pq_error error = {0};
  bool cut_off = false;
  pq_status status = pq_page_header_parse(input.data, input.size, &header, &cut_off, &error);
  if (!fuzz_succeeded(status, &error)) return false;
  REQUIRE(header.header_size > 0 && header.header_size <= input.size);
  REQUIRE((header.compressed_size | header.uncompressed_size | header.value_count) <= INT32_MAX);
  uint64_t levels = (uint64_t)header.definition_size + header.repetition_size;
  REQUIRE(levels <= header.compressed_size && levels <= header.uncompressed_size);

  /* A reader that has too little of a sound header must be told to read more. */
  status = pq_page_header_parse(input.data, header.header_size - 1, &shorter, &cut_off, &error);
  REQUIRE(status != PQ_OK && cut_off);
  return true;
}

static pq_file open_stored(pq_bytes bytes) {
  pq_file file = {0};
  pq_error error;
  REQUIRE(pq_source_open(fuzz_store(bytes), NULL, &file.source, &error) == PQ_OK);
  return file;
}

/* The count of rows and the size of the ColumnIndex in 2 bytes each, then both indexes. */
bool fuzz_page_index(pq_bytes input) {
  pq_file file = open_stored(input);
  uint64_t rows = fuzz_take_number(&input, 2);
  pq_column_chunk_info chunk = {.offset = 4, .size = FILE_SIZE, .column_index_offset = 4};
  chunk.column_index_size = fuzz_take_number(&input, 2);
  chunk.offset_index_offset = 4 + chunk.column_index_size;
  chunk.offset_index_size = (uint32_t)input.size - chunk.column_index_size;

  pq_page_index index;
  pq_error error;
  uint64_t covered = 0;
  REQUIRE(pq_page_index_open(&file, &chunk, rows, &index, &error) == PQ_OK);
  for (pq_indexed_page page; pq_page_index_next(&index, &page); covered += page.row_count) {
    REQUIRE(page.first_row == covered && page.row_count > 0 && page.row_count <= rows);
    touch_statistics(page.statistics);
  }
  REQUIRE(covered == 0 || covered == rows);
  pq_page_index_close(&index);
  pq_source_close(&file.source);
  return covered > 0;
}

/* The size that the footer gives in 2 bytes, then the filter. */
bool fuzz_bloom(pq_bytes input) {
  pq_file file = open_stored(input);
  pq_column_chunk_info chunk = {.bloom_filter_offset = 2};
  chunk.bloom_filter_size = fuzz_take_number(&input, 2);
  pq_bloom bloom;
  bool is_sound = pq_bloom_open(&file, &chunk, &bloom);
  if (is_sound) {
    REQUIRE(bloom.block_count > 0);
    REQUIRE(bloom.offset + bloom.block_count * UINT64_C(32) <= file.source.size);
    pq_bloom_may_hold(&bloom, input.data, input.size);
  }
  pq_source_close(&file.source);
  return is_sound;
}
