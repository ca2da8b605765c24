/* A run of bytes that something else owns. */
#ifndef PQ_FORMAT_BYTES_H
#define PQ_FORMAT_BYTES_H

#include <stddef.h>
#include <stdint.h>

typedef struct pq_bytes {
  const uint8_t *data; /* NULL if absent, which is not the same as empty */
  size_t size;
} pq_bytes;

#endif
