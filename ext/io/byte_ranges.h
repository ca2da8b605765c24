/* Ranges of a file's bytes that are to be read together. */
#ifndef PQ_IO_BYTE_RANGES_H
#define PQ_IO_BYTE_RANGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Within a row group, a gap of up to this is always downloaded with the pages around it. It costs
 * about as much as the headers of another request. */
enum { PQ_FREE_GAP = 512 };

typedef struct pq_byte_range {
  uint64_t offset, size;
} pq_byte_range;

/* All zeros is none. The owner frees `items`. */
typedef struct pq_byte_ranges {
  pq_byte_range *items;
  size_t count, capacity;
} pq_byte_ranges;

/* Returns false if memory is short. */
bool pq_byte_ranges_add(pq_byte_ranges *ranges, uint64_t offset, uint64_t size);

/* Sort them, and join neighbours while the bytes between them stay a small share of all. A gap of
 * up to `free_gap` bytes is always joined. */
void pq_byte_ranges_merge(pq_byte_ranges *ranges, uint64_t free_gap);

#endif
