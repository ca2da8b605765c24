/* Finds needles: runs of bytes that a text must contain to match a pattern of SQLite's own LIKE or
 * GLOB. */
#ifndef PQ_SCAN_FILTER_NEEDLES_H
#define PQ_SCAN_FILTER_NEEDLES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pq_needle {
  const uint8_t *bytes;
  uint32_t size; /* 0 for none */
} pq_needle;

/* The two longest runs of bytes that every match holds, the longer first. They point into
 * `pattern`, which ends at its first NUL; that of a LIKE is put in lower case. */
void pq_pattern_needles(uint8_t *pattern, bool is_glob, pq_needle out[2]);

#endif
