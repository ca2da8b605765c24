#include "format/page_index.h"

#include "base/memory.h"
#include "format/spark.h"

enum { LARGEST_INDEX = 4 << 20 }; /* of either struct: room for tens of thousands of pages */

typedef struct location {
  int64_t offset, size, first_row;
} location;

static location read_location(pq_thrift *thrift) {
  location out = {-1, -1, -1};
  for (pq_field field = {0}; pq_thrift_next(thrift, &field);) {
    switch (field.key) {
      case PQ_FIELD(1, INTEGER):
        out.offset = pq_thrift_i64(thrift);
        break;
      case PQ_FIELD(2, INTEGER):
        out.size = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(3, INTEGER):
        out.first_row = pq_thrift_i64(thrift);
        break;
      default:
        pq_thrift_skip(thrift, &field);
    }
  }
  return out;
}

/* Skip a list, and leave *items at its first item. Returns false if the field is not a list of this
 * type. */
static bool take_list(pq_thrift *thrift, const pq_field *field, pq_thrift_type type,
                      pq_thrift *items, uint32_t *count) {
  *items = *thrift;
  pq_thrift_skip(thrift, field);
  *count = pq_thrift_list(items, type, 1);
  return !items->fault;
}

/* Return the number of pages, or 0 unless they follow one another through the chunk and through its
 * rows. */
static uint32_t parse_offsets(pq_thrift thrift, const pq_column_chunk_info *chunk,
                              pq_page_index *index) {
  uint32_t count = 0;
  for (pq_field field = {0}; pq_thrift_next(&thrift, &field);) {
    if (field.key != PQ_FIELD(1, LIST)) {
      pq_thrift_skip(&thrift, &field);
    } else if (!take_list(&thrift, &field, PQ_THRIFT_STRUCT, &index->locations, &count)) {
      return 0;
    }
  }
  if (thrift.fault) return 0;
  pq_thrift items = index->locations;
  int64_t offset = (int64_t)chunk->offset;
  int64_t end = (int64_t)(chunk->offset + chunk->size + chunk->slack);
  int64_t last_row = -1;
  for (uint32_t i = 0; i < count; i++) {
    location page = read_location(&items);
    if (page.offset < offset || page.size <= 0 || page.size > end - page.offset) return 0;
    if (page.first_row <= last_row || (uint64_t)page.first_row >= index->row_count) return 0;
    if (i == 0 && page.first_row != 0) return 0;
    offset = page.offset + page.size;
    last_row = page.first_row;
  }
  return items.fault ? 0 : count;
}

static bool parse_statistics(pq_thrift thrift, uint32_t page_count, pq_page_index *index) {
  for (pq_field field = {0}; pq_thrift_next(&thrift, &field);) {
    uint32_t count = page_count;
    bool is_sound = true;
    switch (field.key) {
      case PQ_FIELD(1, LIST):
        is_sound = take_list(&thrift, &field, PQ_THRIFT_BOOL, &index->null_pages, &count);
        break;
      case PQ_FIELD(2, LIST):
        is_sound = take_list(&thrift, &field, PQ_THRIFT_BINARY, &index->mins, &count);
        break;
      case PQ_FIELD(3, LIST):
        is_sound = take_list(&thrift, &field, PQ_THRIFT_BINARY, &index->maxes, &count);
        break;
      case PQ_FIELD(5, LIST):
        is_sound = take_list(&thrift, &field, PQ_THRIFT_INTEGER, &index->null_counts, &count);
        break;
      case PQ_FIELD(8, LIST):
        is_sound = take_list(&thrift, &field, PQ_THRIFT_INTEGER, &index->nan_counts, &count);
        break;
      default:
        pq_thrift_skip(&thrift, &field);
    }
    if (!is_sound || count != page_count) return false;
  }
  return !thrift.fault && index->null_pages.at && index->mins.at && index->maxes.at;
}

static bool is_readable(const pq_file *file, uint64_t offset, uint32_t size) {
  return offset > 0 && size > 0 && size <= LARGEST_INDEX && offset <= file->source.size &&
         size <= file->source.size - offset;
}

pq_status pq_page_index_open(const pq_file *file, const pq_column_chunk_info *chunk,
                             uint64_t row_count, pq_page_index *out, pq_error *error) {
  *out = (pq_page_index){.row_count = row_count, .rebase = chunk->rebase};
  uint32_t offsets_size = chunk->offset_index_size;
  uint32_t statistics_size = chunk->column_index_size;
  if (!is_readable(file, chunk->offset_index_offset, offsets_size) ||
      !is_readable(file, chunk->column_index_offset, statistics_size)) {
    return PQ_OK;
  }
  uint8_t *offsets = out->bytes = pq_malloc((size_t)offsets_size + statistics_size);
  if (!offsets) return pq_no_memory(error);
  uint8_t *statistics = offsets + offsets_size;
  const pq_source *source = &file->source;
  pq_error ignored;
  if (pq_source_read(source, chunk->offset_index_offset, offsets_size, offsets, &ignored) ||
      pq_source_read(source, chunk->column_index_offset, statistics_size, statistics, &ignored)) {
    return PQ_OK;
  }
  uint32_t count = parse_offsets(pq_thrift_over(offsets, offsets_size), chunk, out);
  if (count > 0 && parse_statistics(pq_thrift_over(statistics, statistics_size), count, out)) {
    out->pages_left = count;
    read_location(&out->locations);
  }
  return PQ_OK;
}

bool pq_page_index_next(pq_page_index *index, pq_indexed_page *out) {
  if (index->pages_left == 0) return false;
  uint64_t first = index->next_row;
  index->next_row = --index->pages_left > 0 ? (uint64_t)read_location(&index->locations).first_row
                                            : index->row_count;
  *out = (pq_indexed_page){first, index->next_row - first, {.distinct_count = -1}};
  pq_statistics *statistics = &out->statistics;
  statistics->min = pq_thrift_binary(&index->mins);
  statistics->max = pq_thrift_binary(&index->maxes);
  statistics->null_count = index->null_counts.at ? pq_thrift_i64(&index->null_counts) : -1;
  statistics->nan_count = index->nan_counts.at ? pq_thrift_i64(&index->nan_counts) : -1;

  /* parquet-mr has also marked pages as all null where it merely kept no statistics. So the mark
   * only voids the bounds, and the null count is believed only if it agrees. */
  if (pq_thrift_byte(&index->null_pages) == 1) {
    statistics->min = statistics->max = (pq_bytes){0};
    if (statistics->null_count != (int64_t)out->row_count)
      statistics->null_count = statistics->nan_count = -1;
  }
  if (index->rebase) pq_spark_rebase_bounds(index->rebase, index->bytes, statistics);
  return true;
}

void pq_page_index_close(pq_page_index *index) { pq_free(index->bytes); }

pq_page_location *pq_offset_index_read(const pq_file *file, const pq_column_chunk_info *chunk,
                                       uint64_t row_count, uint32_t *count) {
  uint32_t size = chunk->offset_index_size;
  uint8_t *bytes = is_readable(file, chunk->offset_index_offset, size) ? pq_malloc(size) : NULL;
  pq_page_index index = {.row_count = row_count};
  pq_error ignored;
  *count = 0;
  if (bytes &&
      pq_source_read(&file->source, chunk->offset_index_offset, size, bytes, &ignored) == PQ_OK) {
    *count = parse_offsets(pq_thrift_over(bytes, size), chunk, &index);
  }
  pq_page_location *pages = *count > 0 ? pq_calloc(*count, sizeof *pages) : NULL;
  for (uint32_t i = 0; pages && i < *count; i++) {
    location page = read_location(&index.locations);
    uint64_t first = (uint64_t)page.first_row;
    pages[i] = (pq_page_location){(uint64_t)page.offset, (uint64_t)page.size, first,
                                  row_count - first, false};
    if (i > 0) pages[i - 1].row_count = first - pages[i - 1].first_row;
  }
  pq_free(bytes);
  return pages;
}
