/* The fuzz targets. Each takes any bytes, and aborts if what comes of them breaks a promise. */
#ifndef PQ_FUZZ_H
#define PQ_FUZZ_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "format/bytes.h"

#define REQUIRE(condition)                                                      \
  do {                                                                          \
    if (!(condition)) {                                                         \
      fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition); \
      abort();                                                                  \
    }                                                                           \
  } while (0)

/* The result says whether the input was accepted, which some seed of each target must be. */
typedef bool fuzz_target(pq_bytes input);

fuzz_target fuzz_footer, fuzz_page_header, fuzz_page_index, fuzz_bloom, fuzz_arrow_schema;
fuzz_target fuzz_levels, fuzz_plain, fuzz_dictionary, fuzz_rle, fuzz_delta, fuzz_delta_lengths;
fuzz_target fuzz_delta_strings, fuzz_stream_split, fuzz_alp, fuzz_fsst, fuzz_variant, fuzz_file;
fuzz_target fuzz_snappy, fuzz_zstd, fuzz_lz4;
fuzz_target fuzz_url_parts, fuzz_regex_literal;
fuzz_target fuzz_locator, fuzz_http_head, fuzz_s3_xml, fuzz_key_pattern, fuzz_aws_profile;
fuzz_target fuzz_options, fuzz_settings, fuzz_paths, fuzz_statement, fuzz_syntax, fuzz_plan;
fuzz_target fuzz_json_path;

/* Take a little-endian number off the front. Missing bytes are zeros. */
uint32_t fuzz_take_number(pq_bytes *input, size_t size);

/* Take at most `size` bytes off the front. */
pq_bytes fuzz_take(pq_bytes *input, size_t size);

/* Take the text up to a NUL off the front, and the NUL. The caller frees it. */
char *fuzz_take_text(pq_bytes *input);

/* A copy with `padding` zeros after it, and nothing readable after those. The caller frees it. */
void *fuzz_copy(pq_bytes bytes, size_t padding);

/* Read every byte, for the sanitizer to see. */
void fuzz_touch(const void *bytes, size_t size);

/* Make these the bytes of the one scratch file, and give its path. */
const char *fuzz_store(pq_bytes bytes);

/* Whether the status is PQ_OK. If it is not, there must be a message. */
bool fuzz_succeeded(pq_status status, const pq_error *error);

/* A connection to a database in memory, for SQLite's verdict. */
struct sqlite3 *fuzz_sqlite(void);

#endif
