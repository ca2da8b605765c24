/* Parquet's enumerations, with the numbers that its Thrift definition gives them. */
#ifndef PQ_DECODE_TYPES_H
#define PQ_DECODE_TYPES_H

typedef enum pq_physical {
  PQ_BOOLEAN = 0,
  PQ_INT32 = 1,
  PQ_INT64 = 2,
  PQ_INT96 = 3,
  PQ_FLOAT = 4,
  PQ_DOUBLE = 5,
  PQ_BYTE_ARRAY = 6,
  PQ_FIXED_LEN_BYTE_ARRAY = 7,
} pq_physical;

typedef enum pq_codec {
  PQ_UNCOMPRESSED = 0,
  PQ_SNAPPY = 1,
  PQ_GZIP = 2,
  PQ_LZO = 3,
  PQ_BROTLI = 4,
  PQ_LZ4 = 5,
  PQ_ZSTD = 6,
  PQ_LZ4_RAW = 7,
} pq_codec;

typedef enum pq_encoding {
  PQ_PLAIN = 0,
  PQ_PLAIN_DICTIONARY = 2,
  PQ_RLE = 3,
  PQ_BIT_PACKED = 4,
  PQ_DELTA_BINARY_PACKED = 5,
  PQ_DELTA_LENGTH_BYTE_ARRAY = 6,
  PQ_DELTA_BYTE_ARRAY = 7,
  PQ_RLE_DICTIONARY = 8,
  PQ_BYTE_STREAM_SPLIT = 9,
  PQ_ALP = 10,
  PQ_FSST = 11, /* a draft, for which writers use either number */
  PQ_FSST_OTHER = 12,
} pq_encoding;

typedef enum pq_page_type {
  PQ_DATA_PAGE = 0,
  PQ_INDEX_PAGE = 1,
  PQ_DICTIONARY_PAGE = 2,
  PQ_DATA_PAGE_V2 = 3,
  PQ_SYMBOL_TABLE_PAGE = 4, /* of FSST */
} pq_page_type;

/* Levels are kept in one byte, and a set of levels in four 64-bit words. */
enum { PQ_MAX_LEVEL = 255 };

#endif
