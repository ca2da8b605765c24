#include "format/names.h"

#include "base/memory.h"
#include "decode/types.h"

#define NAME(name) [PQ_##name] = #name
#define FIND(names, number) \
  ((number) >= 0 && (size_t)(number) < PQ_COUNT(names) ? (names)[number] : NULL)

const char *pq_physical_name(int physical) {
  static const char *const names[] = {
      NAME(BOOLEAN), NAME(INT32),  NAME(INT64),      NAME(INT96),
      NAME(FLOAT),   NAME(DOUBLE), NAME(BYTE_ARRAY), NAME(FIXED_LEN_BYTE_ARRAY),
  };
  return FIND(names, physical);
}

const char *pq_codec_name(int codec) {
  static const char *const names[] = {
      NAME(UNCOMPRESSED), NAME(SNAPPY), NAME(GZIP), NAME(LZO),
      NAME(BROTLI),       NAME(LZ4),    NAME(ZSTD), NAME(LZ4_RAW),
  };
  return FIND(names, codec);
}

const char *pq_encoding_name(int encoding) {
  static const char *const names[] = {
      NAME(PLAIN),
      NAME(PLAIN_DICTIONARY),
      NAME(RLE),
      NAME(BIT_PACKED),
      NAME(DELTA_BINARY_PACKED),
      NAME(DELTA_LENGTH_BYTE_ARRAY),
      NAME(DELTA_BYTE_ARRAY),
      NAME(RLE_DICTIONARY),
      NAME(BYTE_STREAM_SPLIT),
      NAME(ALP),
  };
  return FIND(names, encoding);
}

bool pq_may_be_fsst(int encoding) { return encoding == PQ_FSST || encoding == PQ_FSST_OTHER; }
