/* Snappy's elements sixteen at a time, for processors with AVX-512 VBMI. */
#ifndef PQ_CODEC_SNAPPY_WINDOWS_H
#define PQ_CODEC_SNAPPY_WINDOWS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pq_snappy_cursor {
  const uint8_t *in, *in_end;
  uint8_t *start, *out, *out_end;
} pq_snappy_cursor;

bool pq_snappy_has_windows(void);

/* Stops some way before the end of either buffer, and at an element that is long, overlaps itself
 * or is bad. Only where pq_snappy_has_windows(). */
void pq_snappy_take_windows(pq_snappy_cursor *shared);

#endif
