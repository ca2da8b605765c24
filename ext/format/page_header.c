/* PageHeader, and the struct in it for each type of page. Sizes and counts start at -1, so that
 * one test finds both a missing and a negative one. */
#include "format/page_header.h"

#include "format/thrift.h"

/* DataPageHeader, DictionaryPageHeader or DataPageHeaderV2. */
typedef struct details {
  int32_t value_count, encoding;
  int32_t definition_encoding, repetition_encoding;
  int32_t definition_size, repetition_size;
  bool is_compressed;
} details;

static const details no_details = {.value_count = -1,
                                   .encoding = -1,
                                   .definition_encoding = PQ_RLE,
                                   .repetition_encoding = PQ_RLE,
                                   .is_compressed = true};

/* A dictionary page's first two fields are those of a V1 page, and its third is not an integer. */
static void read_v1(pq_thrift *thrift, details *out) {
  for (pq_field field = {0}; pq_thrift_next(thrift, &field);) {
    switch (field.key) {
      case PQ_FIELD(1, INTEGER):
        out->value_count = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(2, INTEGER):
        out->encoding = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(3, INTEGER):
        out->definition_encoding = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(4, INTEGER):
        out->repetition_encoding = pq_thrift_i32(thrift);
        break;
      default:
        pq_thrift_skip(thrift, &field);
    }
  }
}

static void read_v2(pq_thrift *thrift, details *out) {
  out->definition_size = out->repetition_size = -1;
  for (pq_field field = {0}; pq_thrift_next(thrift, &field);) {
    switch (field.key) {
      case PQ_FIELD(1, INTEGER):
        out->value_count = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(4, INTEGER):
        out->encoding = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(5, INTEGER):
        out->definition_size = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(6, INTEGER):
        out->repetition_size = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(7, BOOL):
        out->is_compressed = field.truth;
        break;
      default:
        pq_thrift_skip(thrift, &field);
    }
  }
}

/* The table's kind goes in `encoding`. */
static void read_symbol_table(pq_thrift *thrift, details *out) {
  out->value_count = 0;
  for (pq_field field = {0}; pq_thrift_next(thrift, &field);) {
    switch (field.key) {
      case PQ_FIELD(1, INTEGER):
        out->encoding = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(2, BOOL):
        out->is_compressed = field.truth;
        break;
      default:
        pq_thrift_skip(thrift, &field);
    }
  }
}

/* Copy the details to a header that has its sizes. Gives the fault, or NULL. */
static const char *take_details(const details *page, pq_page_header *out) {
  if (page->value_count < 0) return "its count of values is missing or negative";
  if (page->encoding < 0) return "its encoding is missing or negative";
  if (page->definition_size < 0 || page->repetition_size < 0) {
    return "the size of its levels is missing or negative";
  }
  out->value_count = (uint32_t)page->value_count;
  out->encoding = page->encoding;
  out->definition_encoding = page->definition_encoding;
  out->repetition_encoding = page->repetition_encoding;
  out->definition_size = (uint32_t)page->definition_size;
  out->repetition_size = (uint32_t)page->repetition_size;
  out->is_compressed = page->is_compressed;
  uint32_t levels = out->definition_size + out->repetition_size;
  bool fits = levels <= out->compressed_size && levels <= out->uncompressed_size;
  return fits ? NULL : "its levels are larger than the page";
}

pq_status pq_page_header_parse(const uint8_t *data, size_t size, pq_page_header *out, bool *cut_off,
                               pq_error *error) {
  pq_thrift thrift = pq_thrift_over(data, size);
  details v1 = no_details, v2 = no_details, dictionary = no_details, symbols = no_details;
  int32_t compressed_size = -1, uncompressed_size = -1;

  *out = (pq_page_header){.type = -1, .is_compressed = true};
  for (pq_field field = {0}; pq_thrift_next(&thrift, &field);) {
    switch (field.key) {
      case PQ_FIELD(1, INTEGER):
        out->type = pq_thrift_i32(&thrift);
        break;
      case PQ_FIELD(2, INTEGER):
        uncompressed_size = pq_thrift_i32(&thrift);
        break;
      case PQ_FIELD(3, INTEGER):
        compressed_size = pq_thrift_i32(&thrift);
        break;
      case PQ_FIELD(4, INTEGER):
        out->has_crc = true;
        out->crc = (uint32_t)pq_thrift_i64(&thrift); /* signed or not */
        break;
      case PQ_FIELD(5, STRUCT):
        read_v1(&thrift, &v1);
        break;
      case PQ_FIELD(7, STRUCT):
        read_v1(&thrift, &dictionary);
        break;
      case PQ_FIELD(8, STRUCT):
        read_v2(&thrift, &v2);
        break;
      case PQ_FIELD(9, STRUCT):
        read_symbol_table(&thrift, &symbols);
        break;
      default:
        pq_thrift_skip(&thrift, &field);
    }
  }
  size_t header_size = (size_t)(thrift.at - data);
  out->header_size = (uint32_t)header_size;
  out->compressed_size = (uint32_t)compressed_size;
  out->uncompressed_size = (uint32_t)uncompressed_size;

  const char *fault = NULL;
  if (thrift.fault) {
    fault = thrift.fault;
  } else if (header_size > INT32_MAX) {
    fault = "it is too long";
  } else if (out->type < 0) {
    fault = "its type is missing or negative";
  } else if (compressed_size < 0 || uncompressed_size < 0) {
    fault = "its size is missing or negative";
  } else if (out->type == PQ_DATA_PAGE) {
    fault = take_details(&v1, out);
  } else if (out->type == PQ_DATA_PAGE_V2) {
    fault = take_details(&v2, out);
  } else if (out->type == PQ_DICTIONARY_PAGE) {
    fault = take_details(&dictionary, out);
  } else if (out->type == PQ_SYMBOL_TABLE_PAGE && symbols.value_count == 0) {
    out->has_symbols = true;
    out->symbol_kind = symbols.encoding;
    out->is_compressed = symbols.is_compressed;
  }
  *cut_off = thrift.cut_off;
  return fault ? pq_fail(error, PQ_CORRUPT, "the page header is damaged: %s", fault) : PQ_OK;
}
