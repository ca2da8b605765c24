/* A cell whose bytes lie in an arena, with the padding that every cell's bytes need. */
#ifndef PQ_COLUMN_CELL_COPY_H
#define PQ_COLUMN_CELL_COPY_H

#include <string.h>

#include "base/error.h"
#include "expr/cell.h"
#include "format/arena.h"

static inline pq_status pq_cell_copy(uint32_t type, const void *bytes, size_t size, pq_arena *arena,
                                     pq_cell *out, pq_error *error) {
  uint8_t *copy = pq_arena_alloc(arena, size + PQ_CELL_PADDING, 1);
  if (!copy) return pq_no_memory(error);
  if (size > 0) memcpy(copy, bytes, size);
  *out = pq_cell_bytes(type, copy, (uint32_t)size);
  return PQ_OK;
}

#endif
