#include "io/byte_ranges.h"

#include <stdlib.h>

#include "base/memory.h"

enum { GAP_SHARE = 8 }; /* a merged range has one byte of gap for so many that are wanted */

bool pq_byte_ranges_add(pq_byte_ranges *ranges, uint64_t offset, uint64_t size) {
  if (!pq_grow(&ranges->items, &ranges->capacity, ranges->count + 1, sizeof *ranges->items))
    return false;
  ranges->items[ranges->count++] = (pq_byte_range){offset, size};
  return true;
}

static int compare_ranges(const void *left, const void *right) {
  uint64_t a = ((const pq_byte_range *)left)->offset, b = ((const pq_byte_range *)right)->offset;
  return (a > b) - (a < b);
}

void pq_byte_ranges_merge(pq_byte_ranges *ranges, uint64_t free_gap) {
  if (ranges->count == 0) return;
  qsort(ranges->items, ranges->count, sizeof *ranges->items, compare_ranges);
  pq_byte_range *last = ranges->items;
  uint64_t wasted = 0; /* of the last */
  for (const pq_byte_range *next = last + 1; next < ranges->items + ranges->count; next++) {
    uint64_t end = last->offset + last->size;
    uint64_t gap = next->offset > end ? next->offset - end : 0;
    if (gap <= free_gap || wasted + gap <= (last->size - wasted + next->size) / GAP_SHARE) {
      last->size = PQ_MAX(end, next->offset + next->size) - last->offset;
      wasted += gap;
    } else {
      *++last = *next;
      wasted = 0;
    }
  }
  ranges->count = (size_t)(last - ranges->items) + 1;
}
