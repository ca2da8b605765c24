/* Hands out aligned places in a buffer. With no base it only adds up their sizes, so the same code
 * both measures a buffer and divides it. */
#ifndef PQ_BASE_CARVER_H
#define PQ_BASE_CARVER_H

#include <stdint.h>

#include "base/memory.h"

typedef struct pq_carver {
  uint8_t *base;
  uint64_t used;
} pq_carver;

static inline void *pq_carve(pq_carver *from, uint64_t size) {
  uint8_t *place = from->base ? from->base + from->used : NULL;
  from->used += pq_round_up(size, 16);
  return place;
}

#endif
