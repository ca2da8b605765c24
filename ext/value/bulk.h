/* Many nested values as JSON at once. The text is the same as pq_nested_write() gives. */
#ifndef PQ_VALUE_BULK_H
#define PQ_VALUE_BULK_H

#include "value/shape.h"

enum { PQ_BULK_SIZE = 96 << 10 };

/* Working memory, small enough to stay in the cache, and the result. */
typedef struct pq_bulk {
  const uint32_t *starts; /* in `text`, of each value and of the end; a comma follows each value */
  size_t used;            /* how much of `text` the work took */
  _Alignas(uint32_t) char text[PQ_BULK_SIZE];
} pq_bulk;

/* Whether the shape is made of lists, structs and cells alone, and is not deep. */
bool pq_bulk_suits(const pq_shape *shape);

/* Write a run of slots, null or not. False if they do not fit or a cell has no JSON: the caller
 * then turns to pq_nested_write(), which has no such bound and says what is wrong. */
bool pq_bulk_write(pq_bulk *bulk, const pq_shape *shape, size_t first, size_t end);

#endif
