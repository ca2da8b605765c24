/* Checksums and decompression on the host: by the codecs' own libraries, but for Snappy. */
#ifndef PQ_CODEC_CODEC_H
#define PQ_CODEC_CODEC_H

#include "base/error.h"
#include "decode/page.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A bit for each pq_codec that can be read. */
uint32_t pq_codecs_read(void);

/* The most that `size` stored bytes can inflate to. */
uint64_t pq_codec_bound(pq_codec codec, uint32_t size);

/* Whether the page's stored bytes match its CRC, if it has one. */
bool pq_checksum_matches(const pq_stored_page *page, const uint8_t *input);

/* Inflate the body of a compressed page, given its stored bytes, to exactly page->body_size.
 * The result is PQ_OK, PQ_CORRUPT or PQ_NO_MEMORY. */
pq_status pq_inflate(const pq_stored_page *page, const uint8_t *input, uint8_t *out);

/* Likewise, but PQ_OK says only that the body is sound as far as `size` bytes, and does not end
 * before them. What is left in `out` is of no use. Not for Snappy, which cannot expand far. */
pq_status pq_inflate_start(const pq_stored_page *page, const uint8_t *input, uint8_t *out,
                           size_t size);

#ifdef __cplusplus
}
#endif
#endif
