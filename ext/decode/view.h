/* A filled leaf as the stages after decoding read it, on the host or on the GPU. */
#ifndef PQ_DECODE_VIEW_H
#define PQ_DECODE_VIEW_H

#include "decode/array.h"
#include "decode/bytes.h"

/* As in pq_array. */
typedef struct pq_view {
  const uint8_t *validity, *values;
  const uint32_t *offsets; /* NULL but for strings */
  const uint8_t *bytes;
  uint32_t entry_count;
  uint32_t width; /* of a value that is no string */
} pq_view;

static inline pq_view pq_view_of(const pq_array *array, uint32_t width) {
  pq_view view = {array->validity, array->values,      array->offsets,
                  array->bytes,    array->entry_count, width};
  return view;
}

PQ_SHARED bool pq_view_has(const pq_view *view, uint32_t slot) {
  return !view->validity || (view->validity[slot >> 3] >> (slot & 7) & 1);
}

PQ_SHARED uint32_t pq_view_entry(const pq_view *view, uint32_t slot) {
  return view->values ? ((const uint32_t *)(const void *)view->values)[slot] : slot;
}

PQ_SHARED pq_span pq_view_string(const pq_view *view, uint32_t entry) {
  pq_span string = {view->bytes + view->offsets[entry],
                    view->offsets[entry + 1] - view->offsets[entry]};
  return string;
}

#endif
