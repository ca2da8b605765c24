/* Walks a column chunk from page header to page header, and checks each header as far as it can be
 * checked without its page. */
#include "base/memory.h"
#include "codec/codec.h"
#include "format/file.h"
#include "format/names.h"
#include "format/page_header.h"
#include "scan/pages/column_chunk.h"

enum {
  /* Between large pages only a header is read at a time; small pages are read many at once. */
  SHORT_READ = 512,
  HEADER_SLACK = 32,
  LONG_READ = 64 << 10,
  SMALL_PAGE = 12 << 10,      /* copying this costs about as much as a system call */
  LONGEST_HEADER = 256 << 20, /* statistics can hold two whole values */
  /* In a page, since all their lengths are decoded to reach the last. */
  MOST_DELTA_STRINGS = 1 << 26,
};

typedef struct walker {
  const pq_file *file;
  const pq_node *node;
  const pq_column_chunk_info *info;
  uint64_t position, limit; /* in the file */
  uint8_t *window;
  size_t window_capacity;
  uint64_t window_start, window_end;
  size_t read_size;
} walker;

static pq_status read_window(walker *self, size_t size, pq_error *error) {
  size = PQ_MIN(PQ_MIN(size, LONGEST_HEADER), self->limit - self->position);
  if (!pq_grow(&self->window, &self->window_capacity, size, 1)) return pq_no_memory(error);
  self->window_start = self->position;
  self->window_end = self->position + size;
  return pq_source_read(&self->file->source, self->position, size, self->window, error);
}

/* Guess how much to read for the next header. A data page is much like the one before it, but a
 * dictionary says nothing of what follows. */
static size_t next_read_size(const walker *self, const pq_page_header *last) {
  if (last->type == PQ_DICTIONARY_PAGE) return self->read_size;
  size_t header = last->header_size + last->header_size / 2 + HEADER_SLACK;
  return PQ_MAX(header, last->compressed_size < SMALL_PAGE ? LONG_READ : 0);
}

static pq_status read_header(walker *self, pq_page_header *header, pq_error *error) {
  pq_status status = PQ_OK;
  if (self->position >= self->window_end) status = read_window(self, self->read_size, error);
  while (status == PQ_OK) {
    bool cut_off = false;
    size_t size = self->window_end - self->position;
    status = pq_page_header_parse(self->window + (self->position - self->window_start), size,
                                  header, &cut_off, error);
    if (status == PQ_OK || !cut_off || self->window_end == self->limit) break;
    if (size >= LONGEST_HEADER) {
      return pq_fail(error, PQ_TOO_BIG, "the page header is too big: the limit is %d MiB",
                     LONGEST_HEADER >> 20);
    }
    status = read_window(self, PQ_MAX(self->read_size, size * 8), error);
  }
  if (status != PQ_OK) return status;
  self->position += header->header_size;
  self->read_size = next_read_size(self, header);
  if (header->compressed_size <= self->limit - self->position) return PQ_OK;
  return pq_fail(error, PQ_CORRUPT,
                 "the page is damaged: it runs past the end of its column chunk");
}

static bool encoding_fits(int32_t encoding, pq_physical type) {
  switch (encoding) {
    case PQ_RLE:
      return type == PQ_BOOLEAN;
    case PQ_DELTA_BINARY_PACKED:
      return type == PQ_INT32 || type == PQ_INT64;
    case PQ_DELTA_LENGTH_BYTE_ARRAY:
      return type == PQ_BYTE_ARRAY;
    case PQ_DELTA_BYTE_ARRAY:
      return type == PQ_BYTE_ARRAY || type == PQ_FIXED_LEN_BYTE_ARRAY;
    case PQ_BYTE_STREAM_SPLIT:
      return type != PQ_BOOLEAN && type != PQ_INT96 && type != PQ_BYTE_ARRAY;
    case PQ_ALP:
      return type == PQ_FLOAT || type == PQ_DOUBLE;
    default:
      return encoding != PQ_BIT_PACKED;
  }
}

static pq_status check_levels(int32_t encoding, uint32_t max, pq_error *error) {
  if (max == 0 || encoding == PQ_RLE || encoding == PQ_BIT_PACKED) return PQ_OK;
  return pq_fail(error, PQ_CORRUPT, "the page is damaged: encoding %d is not one for levels",
                 encoding);
}

static pq_status check_symbol_kind(int32_t kind, pq_error *error) {
  if (kind == 0) return PQ_OK;
  if (kind == 1) return pq_fail(error, PQ_UNSUPPORTED, "FSST with 16-bit codes is not supported");
  return pq_fail(error, PQ_UNSUPPORTED, "the kind of its FSST symbol table is missing or unknown");
}

static pq_status set_encodings(const pq_column_chunk *chunk, const pq_page_header *header,
                               pq_stored_page *page, pq_error *error) {
  if (header->has_symbols) return check_symbol_kind(header->symbol_kind, error);
  const pq_node *node = chunk->origin.node;
  int32_t encoding = header->encoding;
  const char *name = pq_encoding_name(encoding);
  if (pq_may_be_fsst(encoding) && node->physical == PQ_BYTE_ARRAY) {
    if (!chunk->has_symbols) {
      return pq_fail(error, PQ_UNSUPPORTED,
                     "encoding %d is read only as FSST, and no symbol table comes before this page",
                     encoding);
    }
    encoding = PQ_FSST;
    name = "FSST";
  }
  if (!name) return pq_fail(error, PQ_UNSUPPORTED, "encoding %d is unknown", encoding);
  if (header->type == PQ_DICTIONARY_PAGE) {
    page->encoding = PQ_PLAIN;
    if (encoding == PQ_PLAIN || encoding == PQ_PLAIN_DICTIONARY) return PQ_OK;
    return pq_fail(error, PQ_UNSUPPORTED, "a dictionary cannot have the encoding %s", name);
  }
  if (!encoding_fits(encoding, node->physical)) {
    return pq_fail(error, PQ_CORRUPT, "the page is damaged: %s values cannot have the encoding %s",
                   pq_physical_name(node->physical), name);
  }
  if ((encoding == PQ_DELTA_BYTE_ARRAY || encoding == PQ_DELTA_LENGTH_BYTE_ARRAY) &&
      header->value_count > MOST_DELTA_STRINGS) {
    return pq_fail(error, PQ_TOO_BIG, "the page is too big: the limit is %d values in %s",
                   MOST_DELTA_STRINGS, name);
  }
  page->encoding = (uint8_t)(encoding == PQ_PLAIN_DICTIONARY ? PQ_RLE_DICTIONARY : encoding);
  page->repetition_encoding = (uint8_t)header->repetition_encoding;
  page->definition_encoding = (uint8_t)header->definition_encoding;
  pq_status status = check_levels(header->repetition_encoding, node->repetition_level, error);
  if (status != PQ_OK) return status;
  return check_levels(header->definition_encoding, node->definition_level, error);
}

static pq_status set_body(const walker *self, const pq_page_header *header, pq_stored_page *page,
                          pq_error *error) {
  uint32_t stored = page->size - pq_stored_levels_size(page);
  uint32_t inflated = header->uncompressed_size - pq_stored_levels_size(page);
  /* Some writers compress a V2 page that they mark as not compressed. Either the two sizes then
   * differ, or the writer is known to do this. */
  bool is_compressed = self->info->codec != PQ_UNCOMPRESSED &&
                       (header->is_compressed || self->file->ignores_v2_flag || stored != inflated);
  page->codec = is_compressed && inflated > 0 ? (uint8_t)self->info->codec : PQ_UNCOMPRESSED;
  page->body_size = is_compressed ? inflated : stored;
  if (page->codec != PQ_UNCOMPRESSED && inflated > pq_codec_bound(page->codec, stored)) {
    return pq_fail(error, PQ_CORRUPT, "the page is damaged: %u bytes of %s cannot inflate to %u",
                   stored, pq_codec_name(page->codec), inflated);
  }
  if (page->type != PQ_DICTIONARY_PAGE) return PQ_OK;
  const pq_node *node = self->node;
  uint64_t bits = node->physical == PQ_BOOLEAN ? 1 : node->width ? node->width * 8ULL : 32;
  if (page->level_count <= page->body_size * 8ULL / bits) return PQ_OK;
  return pq_fail(error, PQ_CORRUPT,
                 "the page is damaged: it has fewer values than its header says");
}

static pq_status add_page(pq_column_chunk *chunk, const pq_stored_page *page,
                          uint64_t levels_before, pq_error *error) {
  if (page->type == PQ_DICTIONARY_PAGE) {
    if (chunk->has_dictionary || chunk->page_count > 0) {
      return pq_fail(error, PQ_CORRUPT, "a dictionary must be the first page of its column chunk");
    }
    chunk->has_dictionary = true;
    chunk->dictionary = *page;
  } else if (page->type == PQ_SYMBOL_TABLE_PAGE) {
    if (chunk->has_symbols) {
      return pq_fail(error, PQ_CORRUPT, "a column chunk can have only one FSST symbol table");
    }
    chunk->has_symbols = true;
    chunk->symbols = *page;
  } else if (page->level_count > 0) {
    if (!pq_grow(&chunk->pages, &chunk->page_capacity, chunk->page_count + 1ULL,
                 sizeof *chunk->pages)) {
      return pq_no_memory(error);
    }
    chunk->pages[chunk->page_count++] =
        (pq_column_chunk_page){*page, levels_before, page->level_count, 0};
  }
  return PQ_OK;
}

/* Pages of other types are passed over, as the format asks. */
static pq_status next_page(walker *self, pq_column_chunk *chunk, pq_stored_page *page,
                           uint64_t *levels, bool skip_checksums, pq_error *error) {
  pq_page_header header;
  pq_status status = read_header(self, &header, error);
  if (status != PQ_OK) return status;
  page->offset = self->position;
  self->position += header.compressed_size;
  if (header.type != PQ_DATA_PAGE && header.type != PQ_DATA_PAGE_V2 &&
      header.type != PQ_DICTIONARY_PAGE &&
      !(header.has_symbols && self->node->physical == PQ_BYTE_ARRAY)) {
    return PQ_OK;
  }
  page->type = (uint8_t)header.type;
  page->size = header.compressed_size;
  page->repetition_size = header.repetition_size;
  page->definition_size = header.definition_size;
  page->level_count = header.value_count;
  page->has_crc = header.has_crc && !skip_checksums;
  page->crc = header.crc;
  status = set_encodings(chunk, &header, page, error);
  if (status == PQ_OK) status = set_body(self, &header, page, error);
  if (status == PQ_OK) status = add_page(chunk, page, *levels, error);
  if (page->type != PQ_DICTIONARY_PAGE) *levels += page->level_count;
  return status;
}

static pq_status check_readable(const pq_column_chunk_info *info, pq_error *error) {
  if (info->problem) return pq_fail(error, PQ_UNSUPPORTED, "%s", info->problem);
  const char *name = pq_codec_name(info->codec);
  if (!name) return pq_fail(error, PQ_UNSUPPORTED, "compression codec %d is unknown", info->codec);
  if (pq_codecs_read() >> info->codec & 1) return PQ_OK;
  return pq_fail(error, PQ_UNSUPPORTED, "%s compression is not supported", name);
}

/* Read only the headers of the pages that are wanted, and of those before the first data page.
 * Returns false if they do not bear out the locations. */
static bool list_wanted(walker self, pq_column_chunk *chunk, bool skip_checksums, pq_error *error) {
  uint64_t levels = 0;
  uint32_t number = 0;
  pq_status status = PQ_OK;
  self.limit = chunk->locations[0].offset;
  while (status == PQ_OK && self.position < self.limit) {
    pq_stored_page page = {.number = number++};
    status = next_page(&self, chunk, &page, &levels, skip_checksums, error);
  }
  bool agrees = status == PQ_OK && levels == 0;
  for (uint32_t i = 0; agrees && i < chunk->location_count; i++) {
    const pq_page_location *at = &chunk->locations[i];
    pq_stored_page page = {.number = number++, .level_count = (uint32_t)at->row_count};
    self.position = self.window_end = at->offset;
    self.limit = at->offset + at->size;
    status = at->is_wanted ? next_page(&self, chunk, &page, &levels, skip_checksums, error)
                           : add_page(chunk, &page, levels, error);
    if (!at->is_wanted) levels += page.level_count;
    agrees =
        status == PQ_OK && chunk->page_count == i + 1 && levels == at->first_row + at->row_count;
  }
  pq_free(self.window);
  if (!agrees) chunk->page_count = chunk->has_dictionary = chunk->has_symbols = 0;
  return agrees;
}

pq_status pq_column_chunk_list_pages(pq_column_chunk *chunk, bool skip_checksums, pq_error *error) {
  const pq_origin *origin = &chunk->origin;
  const pq_row_group_info *group = &origin->file->row_groups[origin->row_group];
  const pq_column_chunk_info *info = &group->chunks[origin->node->first_leaf];
  walker self = {.file = origin->file,
                 .node = origin->node,
                 .info = info,
                 .position = info->offset,
                 .limit = info->offset + info->size + info->slack,
                 .read_size = info->size <= 2ULL * SMALL_PAGE ? LONG_READ : SHORT_READ};
  bool is_flat = origin->node->repetition_level == 0;
  uint64_t wanted = PQ_MAX(info->value_count, group->row_count);
  uint64_t levels = 0;
  int64_t number = -1;

  pq_status status = check_readable(info, error);
  if (status == PQ_OK && chunk->locations && list_wanted(self, chunk, skip_checksums, error))
    levels = group->row_count;
  while (status == PQ_OK && levels < wanted && self.position < info->offset + info->size) {
    pq_stored_page page = {.number = (uint32_t)++number};
    status = next_page(&self, chunk, &page, &levels, skip_checksums, error);
  }
  pq_free(self.window);
  if (status == PQ_OK && (is_flat ? levels != group->row_count : levels < wanted)) {
    number = -1;
    status = pq_fail(error, PQ_CORRUPT, "its pages hold %llu values where there should be %llu",
                     (unsigned long long)levels,
                     (unsigned long long)(is_flat ? group->row_count : wanted));
  }
  if (status != PQ_OK) pq_origin_prefix(origin, number, error);
  chunk->is_listed = status == PQ_OK;
  chunk->row_count = group->row_count;
  chunk->counted = is_flat ? chunk->page_count : 0;
  return status;
}
