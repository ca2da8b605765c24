/* What a file's footer says, once it is parsed. format/file.h opens a file. */
#ifndef PQ_FORMAT_METADATA_H
#define PQ_FORMAT_METADATA_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "decode/rebase.h"
#include "format/arena.h"
#include "format/bytes.h"
#include "format/schema.h"
#include "io/source.h"

enum { PQ_MAX_FOOTER_SIZE = 256 << 20, PQ_MAX_ROW_GROUPS = 10000000 };
#define PQ_MAX_FILE_ROWS ((UINT64_C(1) << 40) - 1)

/* Where a column chunk lies. A fault here fails only the queries that use the column. */
typedef struct pq_column_chunk_info {
  uint64_t offset;            /* of its first page, of whatever type */
  uint64_t size;              /* stored bytes, page headers included; within the file */
  uint64_t slack;             /* further bytes that the last page may run into; within the file */
  uint64_t uncompressed_size; /* as the footer claims; only a hint */
  uint64_t value_count;       /* nulls included */
  int32_t codec;              /* a pq_codec, or a number that we do not know */
  bool has_symbols;           /* the footer gives it an FSST symbol table */
  uint8_t rebase;             /* a pq_rebase: what its values need once they are decoded */
  const char *problem;        /* a constant text if it cannot be read (encrypted, elsewhere, out of
                                 the file), else NULL */

  /* As the footer has them: unchecked, and 0 where it does not say. */
  uint64_t data_page_offset, dictionary_page_offset, index_page_offset;
  uint64_t bloom_filter_offset, column_index_offset, offset_index_offset;
  uint32_t bloom_filter_size, column_index_size, offset_index_size;
  uint32_t encodings;  /* a bit for each pq_encoding; the top one stands for all from 31 up */
  pq_bytes statistics; /* for pq_statistics_parse(); their bounds are already rebased */
} pq_column_chunk_info;

typedef struct pq_row_group_info {
  uint64_t first_row; /* in the file, from 0 */
  uint64_t row_count;
  pq_column_chunk_info *chunks;                /* one for each leaf */
  uint64_t uncompressed_size, compressed_size; /* as the footer claims; 0 where it does not say */
} pq_row_group_info;

typedef struct pq_key_value {
  pq_bytes key, value;
} pq_key_value;

/* The order that a column's `min` and `max` statistics follow. */
typedef enum pq_column_order {
  PQ_ORDER_UNKNOWN = 0,
  PQ_ORDER_OF_TYPE = 1,
  PQ_ORDER_IEEE_754 = 2,
  PQ_ORDER_INT96 = 3, /* by day, then by nanosecond */
} pq_column_order;

typedef struct pq_file {
  char *path;
  pq_source source;
  pq_schema schema;
  pq_row_group_info *row_groups;
  uint32_t row_group_count;
  uint64_t row_count;     /* the sum over the row groups; below 2^40 */
  const char *created_by; /* "" if the file does not say */
  bool ignores_v2_flag;   /* its writer compressed V2 pages that it marked as not compressed */
  int32_t format_version;
  const uint8_t *footer;
  uint32_t footer_size;
  pq_key_value *key_values;
  uint32_t key_value_count;
  const uint8_t *column_orders; /* a pq_column_order for each leaf; NULL if the file has none */
  pq_arena arena;               /* holds the footer's bytes and all that the fields point to */
  struct pq_cache_item *cached; /* if not NULL, this holds them instead */
  bool was_in_cache;            /* so it was opened without parsing */
  pq_version version;           /* not known unless what is read from it may be cached */
  atomic_uint references;
} pq_file;

#endif
