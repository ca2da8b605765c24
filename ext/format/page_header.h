/* The Thrift header before each page. */
#ifndef PQ_FORMAT_PAGE_HEADER_H
#define PQ_FORMAT_PAGE_HEADER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "decode/types.h"

/* Sizes and counts are below 2^31. Enumerations may hold numbers that we do not know. */
typedef struct pq_page_header {
  int32_t type; /* a pq_page_type; for an unknown one only the sizes and the CRC are set */
  uint32_t header_size;
  uint32_t compressed_size; /* the bytes that follow the header */
  uint32_t uncompressed_size;
  uint32_t value_count; /* nulls included */
  int32_t encoding;
  int32_t definition_encoding, repetition_encoding; /* V1; PQ_RLE for V2 */
  uint32_t definition_size, repetition_size;        /* V2; their sum is within both page sizes */
  bool is_compressed;                               /* V2 and symbol tables; true for other pages */
  bool has_symbols;    /* it is of that type, and has a symbol table's details */
  int32_t symbol_kind; /* 0 for codes of 8 bits, 1 for 16 */
  bool has_crc;
  uint32_t crc;
} pq_page_header;

/* Parse the header at the start of `data`. On failure *cut_off says whether more bytes might
 * have helped. The message names neither file nor column. */
pq_status pq_page_header_parse(const uint8_t *data, size_t size, pq_page_header *out, bool *cut_off,
                               pq_error *error);

#endif
