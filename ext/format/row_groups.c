/* RowGroup, ColumnChunk and ColumnMetaData: nearly all the bytes of a large footer.
 * A fault in the structure or in a row count fails the file. A fault in one chunk becomes its
 * `problem`, and fails only the queries that need it. */
#include "format/row_groups.h"

#include <inttypes.h>
#include <string.h>

/* The fewest bytes that a chunk with its required fields can take. This bounds the memory for
 * chunks by the footer's size. */
enum { LEAST_CHUNK_SIZE = 12, MAGIC_SIZE = 4 };

/* What is stored about a chunk but not kept as it stands. -1 is missing. */
typedef struct chunk_draft {
  pq_bytes file_path;
  bool has_metadata, is_encrypted;
  int64_t type, value_count, size;
  uint64_t symbols_offset; /* 0 if it has no FSST symbol table */
} chunk_draft;

static uint64_t read_hint(pq_thrift *thrift) {
  int64_t value = pq_thrift_i64(thrift);
  return value > 0 ? (uint64_t)value : 0;
}

static uint32_t read_small_hint(pq_thrift *thrift) {
  uint64_t value = read_hint(thrift);
  return value <= INT32_MAX ? (uint32_t)value : 0;
}

static uint32_t read_encodings(pq_thrift *thrift) {
  uint32_t encodings = 0;
  for (uint32_t left = pq_thrift_list(thrift, PQ_THRIFT_INTEGER, 1); left > 0; left--) {
    uint64_t encoding = (uint64_t)pq_thrift_i64(thrift);
    encodings |= 1U << (encoding < 31 ? encoding : 31);
  }
  return encodings;
}

static void read_metadata(pq_thrift *thrift, chunk_draft *draft, pq_column_chunk_info *chunk) {
  draft->has_metadata = true;
  for (pq_field field = {0}; pq_thrift_next(thrift, &field);) {
    switch (field.key) {
      case PQ_FIELD(1, INTEGER):
        draft->type = pq_thrift_i64(thrift);
        break;
      case PQ_FIELD(2, LIST):
        chunk->encodings = read_encodings(thrift);
        break;
      case PQ_FIELD(4, INTEGER):
        chunk->codec = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(5, INTEGER):
        draft->value_count = pq_thrift_i64(thrift);
        break;
      case PQ_FIELD(6, INTEGER):
        chunk->uncompressed_size = read_hint(thrift);
        break;
      case PQ_FIELD(7, INTEGER):
        draft->size = pq_thrift_i64(thrift);
        break;
      case PQ_FIELD(9, INTEGER):
        chunk->data_page_offset = read_hint(thrift);
        break;
      case PQ_FIELD(10, INTEGER):
        chunk->index_page_offset = read_hint(thrift);
        break;
      case PQ_FIELD(11, INTEGER):
        chunk->dictionary_page_offset = read_hint(thrift);
        break;
      case PQ_FIELD(12, STRUCT):
        chunk->statistics.data = thrift->at;
        pq_thrift_skip(thrift, &field);
        chunk->statistics.size = (size_t)(thrift->at - chunk->statistics.data);
        break;
      case PQ_FIELD(14, INTEGER):
        chunk->bloom_filter_offset = read_hint(thrift);
        break;
      case PQ_FIELD(15, INTEGER):
        chunk->bloom_filter_size = read_small_hint(thrift);
        break;
      case PQ_FIELD(18, INTEGER):
        draft->symbols_offset = read_hint(thrift);
        break;
      default:
        pq_thrift_skip(thrift, &field);
    }
  }
}

static chunk_draft read_chunk(pq_thrift *thrift, pq_column_chunk_info *chunk) {
  chunk_draft draft = {.type = -1, .value_count = -1, .size = -1};
  *chunk = (pq_column_chunk_info){.codec = -1};
  for (pq_field field = {0}; pq_thrift_next(thrift, &field);) {
    switch (field.key) {
      case PQ_FIELD(1, BINARY):
        draft.file_path = pq_thrift_binary(thrift);
        break;
      case PQ_FIELD(3, STRUCT):
        read_metadata(thrift, &draft, chunk);
        break;
      case PQ_FIELD(4, INTEGER):
        chunk->offset_index_offset = read_hint(thrift);
        break;
      case PQ_FIELD(5, INTEGER):
        chunk->offset_index_size = read_small_hint(thrift);
        break;
      case PQ_FIELD(6, INTEGER):
        chunk->column_index_offset = read_hint(thrift);
        break;
      case PQ_FIELD(7, INTEGER):
        chunk->column_index_size = read_small_hint(thrift);
        break;
      case PQ_FIELD(8, STRUCT): /* crypto_metadata */
      case PQ_FIELD(9, BINARY): /* encrypted_column_metadata */
        draft.is_encrypted = true;
        pq_thrift_skip(thrift, &field);
        break;
      default:
        pq_thrift_skip(thrift, &field);
    }
  }
  return draft;
}

/* Summary files such as _metadata point into other files. A writer may also name the file itself.
 */
static bool lies_elsewhere(pq_bytes file_path, const char *path) {
  if (file_path.size == 0) return false;
  const uint8_t *slash = memrchr(file_path.data, '/', file_path.size);
  const uint8_t *name = slash ? slash + 1 : file_path.data;
  size_t size = file_path.size - (size_t)(name - file_path.data);
  const char *own = strrchr(path, '/');
  own = own ? own + 1 : path;
  return strlen(own) != size || memcmp(own, name, size) != 0;
}

/* Set the chunk's range, if it is within the file. */
static bool place(pq_column_chunk_info *chunk, const chunk_draft *draft, uint64_t file_size) {
  uint64_t size = (uint64_t)draft->size;
  uint64_t data = chunk->data_page_offset, dictionary = chunk->dictionary_page_offset;
  /* Some writers store 0 for no dictionary, and parquet-cpp stores 0 for no data pages. */
  uint64_t offset = dictionary > 0 && (dictionary < data || data == 0) ? dictionary : data;
  if (chunk->has_symbols && (draft->symbols_offset < offset || offset == 0)) {
    offset = draft->symbols_offset;
  }
  if (offset < MAGIC_SIZE || offset > file_size || size > file_size - offset) return false;
  chunk->offset = offset;
  chunk->size = size;
  return true;
}

static const char *finish_chunk(const chunk_draft *draft, const pq_node *leaf, const pq_file *file,
                                pq_column_chunk_info *chunk) {
  chunk->value_count = draft->value_count < 0 ? UINT64_MAX : (uint64_t)draft->value_count;
  chunk->has_symbols = draft->symbols_offset > 0 && draft->type == PQ_BYTE_ARRAY;
  if (draft->is_encrypted) return "it is encrypted, and encrypted columns cannot be read";
  if (lies_elsewhere(draft->file_path, file->path)) return "its data is kept in another file";
  if (leaf->problem) return leaf->problem;
  if (!draft->has_metadata) return "the footer has no metadata for it";
  if (draft->value_count < 0 || draft->size < 0 || chunk->codec < 0) {
    return "its size, codec or count of values is missing or negative in the footer";
  }
  if (draft->type != leaf->physical) return "its type in the row group differs from the schema's";
  if (!place(chunk, draft, file->source.size) && draft->value_count > 0) {
    return "its data lies outside the file";
  }
  return NULL;
}

static pq_status read_chunks(pq_thrift *thrift, pq_file *file, uint32_t index, pq_error *error) {
  uint32_t count = pq_thrift_list(thrift, PQ_THRIFT_STRUCT, LEAST_CHUNK_SIZE);
  if (thrift->fault) return pq_footer_status(thrift, error);
  if (count == 0) return PQ_OK; /* right only for a row group without rows */
  if (count != file->schema.leaf_count) {
    return pq_footer_damaged(error, "row group %u has %u columns, but the schema has %u", index,
                             count, file->schema.leaf_count);
  }
  pq_column_chunk_info *chunks = pq_arena_alloc(&file->arena, count, sizeof *chunks);
  if (!chunks) return pq_no_memory(error);
  uint64_t total = 0;
  for (uint32_t i = 0; i < count && !thrift->fault; i++) {
    chunk_draft draft = read_chunk(thrift, &chunks[i]);
    chunks[i].problem = finish_chunk(&draft, file->schema.leaves[i], file, &chunks[i]);
    total += chunks[i].size;
    /* Each chunk's pages are listed in memory, so chunks that overlap could take far more than the
     * file's size. One wrong size alone cannot make the total this large. */
    if (total / 2 > file->source.size && !chunks[i].problem)
      chunks[i].problem = "the columns of its row group overlap in the file";
  }
  file->row_groups[index].chunks = chunks;
  return pq_footer_status(thrift, error);
}

/* count(*) reads no pages, so a row group's row count is accepted only if some chunk agrees with
 * it. */
static pq_status check_row_count(const pq_file *file, uint32_t index, pq_error *error) {
  const pq_row_group_info *group = &file->row_groups[index];
  const pq_column_chunk_info *dissenter = NULL;
  bool flat_agrees = false, flat_dissents = false, any_agrees = false;
  for (uint32_t i = 0; i < file->schema.leaf_count; i++) {
    pq_column_chunk_info *chunk = &group->chunks[i];
    if (chunk->value_count == UINT64_MAX) { /* not stored, so it has a problem already */
      chunk->value_count = 0;
      continue;
    }
    bool flat = file->schema.leaves[i]->repetition_level == 0;
    if (flat || group->row_count == 0 ? chunk->value_count == group->row_count
                                      : chunk->value_count >= group->row_count) {
      any_agrees = true;
      flat_agrees |= flat;
      continue;
    }
    flat_dissents |= flat;
    if (!dissenter) dissenter = chunk;
    if (!chunk->problem) chunk->problem = "its count of values disagrees with the count of rows";
  }
  if (!dissenter || (flat_dissents ? flat_agrees : any_agrees)) return PQ_OK;
  return pq_footer_damaged(
      error, "row group %u has %" PRIu64 " rows, but a column of it has %" PRIu64 " values", index,
      group->row_count, dissenter->value_count);
}

static pq_status read_row_group(pq_thrift *thrift, pq_file *file, uint32_t index, pq_error *error) {
  pq_row_group_info *group = &file->row_groups[index];
  int64_t row_count = -1;
  *group = (pq_row_group_info){.first_row = file->row_count};
  for (pq_field field = {0}; pq_thrift_next(thrift, &field);) {
    switch (field.key) {
      case PQ_FIELD(1, LIST): {
        pq_status status = read_chunks(thrift, file, index, error);
        if (status != PQ_OK) return status;
        break;
      }
      case PQ_FIELD(2, INTEGER):
        group->uncompressed_size = read_hint(thrift);
        break;
      case PQ_FIELD(3, INTEGER):
        row_count = pq_thrift_i64(thrift);
        break;
      case PQ_FIELD(6, INTEGER):
        group->compressed_size = read_hint(thrift);
        break;
      default:
        pq_thrift_skip(thrift, &field);
    }
  }
  if (thrift->fault) return pq_footer_status(thrift, error);
  if (row_count < 0) {
    return pq_footer_damaged(error, "the row count of row group %u is missing or negative", index);
  }
  group->row_count = (uint64_t)row_count;
  file->row_count += group->row_count;
  if (file->row_count > PQ_MAX_FILE_ROWS) {
    return pq_fail(error, PQ_TOO_BIG, "the file has more than %" PRIu64 " rows", PQ_MAX_FILE_ROWS);
  }
  if (group->chunks) return check_row_count(file, index, error);
  if (row_count == 0 || file->schema.leaf_count == 0) return PQ_OK;
  return pq_footer_damaged(error, "row group %u has rows but no columns", index);
}

pq_status pq_row_groups_read(pq_thrift *thrift, pq_file *file, pq_error *error) {
  enum { LEAST_ROW_GROUP_SIZE = 3 }; /* its row count and the end of the struct */
  uint32_t count = pq_thrift_list(thrift, PQ_THRIFT_STRUCT, LEAST_ROW_GROUP_SIZE);
  if (count > PQ_MAX_ROW_GROUPS) {
    return pq_fail(error, PQ_TOO_BIG, "the file has %u row groups, and the limit is %d", count,
                   PQ_MAX_ROW_GROUPS);
  }
  file->row_groups = pq_arena_alloc(&file->arena, count, sizeof *file->row_groups);
  if (!file->row_groups) return pq_no_memory(error);
  file->row_group_count = count;

  pq_column_chunk_info *empty_chunks = NULL; /* shared by the row groups that list none */
  for (uint32_t i = 0; i < count; i++) {
    pq_status status = read_row_group(thrift, file, i, error);
    if (status != PQ_OK) return status;
    if (file->row_groups[i].chunks) continue;
    if (!empty_chunks) {
      empty_chunks = pq_arena_alloc(&file->arena, file->schema.leaf_count, sizeof *empty_chunks);
      if (!empty_chunks) return pq_no_memory(error);
      memset(empty_chunks, 0, file->schema.leaf_count * sizeof *empty_chunks);
    }
    file->row_groups[i].chunks = empty_chunks;
  }
  return pq_footer_status(thrift, error);
}
