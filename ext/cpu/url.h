/* Percent-decoding on the CPU, as decode/url.h defines it. Nothing outside the given bytes is
 * read or written. */
#ifndef PQ_CPU_URL_H
#define PQ_CPU_URL_H

#include "decode/url.h"

/* `readable` is at least `size`. It counts the bytes that may be read from `in`, such as those of
 * the strings after it, with which the end of a string goes faster. */
size_t pq_url_decoded_size(const uint8_t *in, size_t size, size_t readable);

/* Gives the bytes written. `room` is what `out` has, at least the decoded size; more is faster. */
size_t pq_url_decode_among(const uint8_t *in, size_t size, size_t readable, pq_url_mode mode,
                           uint8_t *out, size_t room);

static inline size_t pq_url_decode(const uint8_t *in, size_t size, pq_url_mode mode, uint8_t *out,
                                   size_t room) {
  return pq_url_decode_among(in, size, size, mode, out, room);
}

#endif
