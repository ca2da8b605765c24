#include "scan/prune/quirks.h"

#include "base/memory.h"
#include "format/writer.h"

/* The kinds of column chunk that a quirk can apply to. */
enum {
  ANY = 1 << 0,
  REAL = 1 << 1,
  UNSIGNED = 1 << 2,
  BYTES = 1 << 3,  /* BYTE_ARRAY or FIXED_LEN_BYTE_ARRAY, whatever they stand for */
  STRING = 1 << 4, /* bytes that are not a number */
  UUID = 1 << 5,
  LONG_DECIMAL = 1 << 6,
  VARYING_DECIMAL = 1 << 7,
  REQUIRED_TIME = 1 << 8, /* or timestamp */
  DICTIONARY = 1 << 9,
  DICTIONARY_OF_STRINGS = 1 << 10,
  UNBOUNDED = 1 << 11,
  UNORDERED_STRING = 1 << 12, /* in a file that has no column orders */
};

enum {
  BOUNDS = PQ_QUIRK_CHUNK_BOUNDS | PQ_QUIRK_PAGE_BOUNDS,
  NULLS = PQ_QUIRK_NO_NULLS | PQ_QUIRK_ALL_NULLS,
};

/* Polars gives no version before 2.0, and so counts as 0.0. It has written column orders since
 * 0.20.4, which also put its pages' strings in order. */
static const struct fault {
  const char *writer;
  unsigned major, minor; /* of the first version without it; 0.0 if none is known */
  unsigned chunks, quirks;
} faults[] = {
    {"parquet-cpp", 6, 0, ANY, PQ_QUIRK_NO_NULLS},
    {"parquet-cpp-arrow", 6, 0, ANY, PQ_QUIRK_NO_NULLS},
    {"parquet-cpp-arrow", 11, 0, DICTIONARY_OF_STRINGS, BOUNDS},
    {"parquet-rs", 6, 0, STRING, BOUNDS},
    {"parquet-rs", 0, 0, VARYING_DECIMAL, BOUNDS},
    {"Arrow2", 0, 0, ANY, BOUNDS | NULLS},
    {"Polars", 0, 1, ANY, NULLS},
    {"Polars", 0, 1, REAL | UNORDERED_STRING, BOUNDS},
    {"Polars", 0, 1, UNSIGNED | BYTES, PQ_QUIRK_CHUNK_BOUNDS},
    {"fastparquet-python", 0, 0, DICTIONARY | REQUIRED_TIME, BOUNDS},
    {"cudf", 24, 4, LONG_DECIMAL, BOUNDS},
    {"Parquet.Net", 0, 0, UUID, BOUNDS},
    {"parquet-go", 0, 0, ANY, PQ_QUIRK_BLOOM},
    {"github.com/parquet-go/parquet-go", 0, 0, UNBOUNDED, PQ_QUIRK_PAGE_BOUNDS},
    {"github.com/segmentio/parquet-go", 0, 0, BYTES, BOUNDS},
    {"hyparquet", 0, 0, BYTES, BOUNDS},
};

static unsigned classify(const pq_node *leaf, const pq_column_chunk_info *chunk, bool has_bounds) {
  pq_physical physical = leaf->physical;
  pq_logical_kind kind = leaf->logical.kind;
  bool is_bytes = physical == PQ_BYTE_ARRAY || physical == PQ_FIXED_LEN_BYTE_ARRAY;
  bool is_decimal = kind == PQ_LOGICAL_DECIMAL;
  bool is_coded = chunk->dictionary_page_offset > 0 ||
                  chunk->encodings & (1U << PQ_PLAIN_DICTIONARY | 1U << PQ_RLE_DICTIONARY);
  unsigned found = ANY;
  if (physical == PQ_FLOAT || physical == PQ_DOUBLE || kind == PQ_LOGICAL_FLOAT16) found |= REAL;
  if (kind == PQ_LOGICAL_INTEGER && !leaf->logical.is_signed) found |= UNSIGNED;
  if (is_bytes) found |= is_decimal || kind == PQ_LOGICAL_FLOAT16 ? BYTES : BYTES | STRING;
  if (kind == PQ_LOGICAL_UUID) found |= UUID;
  if (is_decimal && physical == PQ_INT64) found |= LONG_DECIMAL;
  if (is_decimal && physical == PQ_BYTE_ARRAY) found |= VARYING_DECIMAL;
  bool is_time = kind == PQ_LOGICAL_TIMESTAMP || kind == PQ_LOGICAL_TIME;
  if (is_time && leaf->repetition == PQ_REQUIRED) found |= REQUIRED_TIME;
  if (is_coded)
    found |= physical == PQ_BYTE_ARRAY ? DICTIONARY | DICTIONARY_OF_STRINGS : DICTIONARY;
  return has_bounds ? found : found | UNBOUNDED;
}

unsigned pq_quirks_of(const pq_file *file, const pq_node *leaf, const pq_column_chunk_info *chunk,
                      bool has_bounds) {
  const char *writer = file->created_by;
  unsigned kinds = classify(leaf, chunk, has_bounds);
  if (kinds & STRING && !file->column_orders) kinds |= UNORDERED_STRING;
  unsigned quirks = 0;
  for (const struct fault *at = faults; at < faults + PQ_COUNT(faults); at++) {
    if (!(at->chunks & kinds) || writer[0] != at->writer[0]) continue;
    bool has_fault = at->major + at->minor > 0
                         ? pq_writer_before(writer, at->writer, at->major, at->minor, 0)
                         : pq_writer_is(writer, at->writer);
    quirks |= has_fault ? at->quirks : 0;
  }
  return quirks;
}
