/* Snappy's block format, on the host. */
#ifndef PQ_CODEC_SNAPPY_H
#define PQ_CODEC_SNAPPY_H

#include "decode/bytes.h"

/* Whether `in` is a sound block of exactly `size` bytes, which then are in `out`. Neither buffer
 * needs padding. */
bool pq_snappy_inflate(pq_span in, uint8_t *out, size_t size);

#endif
