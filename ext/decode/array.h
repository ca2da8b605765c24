/* One leaf column of a run of rows, decoded. Both back ends fill it, in Arrow's layout.
 *
 * A "slot" is a place for a value. In a column that is not under a list, slots are rows. Under
 * lists, the rows are the slots of depth 0, and each repeated node leads one depth down; the
 * leaf's slots are those of the last depth. A null slot holds zeros. */
#ifndef PQ_DECODE_ARRAY_H
#define PQ_DECODE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct pq_array {
  uint32_t count;          /* the leaf's slots */
  uint32_t entry_count;    /* BYTE_ARRAY: the strings in `offsets` */
  const uint8_t *validity; /* a bit a slot, lowest first, set for a value; NULL if none is null */

  /* Fixed width: a value a slot, as PLAIN stores it, but for BOOLEAN, which takes a byte.
   * BYTE_ARRAY: a uint32_t a slot, the number of its entry; NULL if slot i is entry i. The
   * entries are the chunk's dictionary followed by the strings that were stored outside it, so
   * a dictionary is never expanded. */
  const uint8_t *values;
  const uint32_t *offsets; /* BYTE_ARRAY: entry i is bytes[offsets[i]] up to bytes[offsets[i+1]] */
  const uint8_t *bytes;    /* never NULL for BYTE_ARRAY; 16 bytes past the end may be read */

  /* The same entries after url_decode, where a scan was asked for both; else NULL. */
  const uint32_t *decoded_offsets;
  const uint8_t *decoded_bytes;

  /* One buffer for each optional or repeated node from the top down to the leaf, found at the
   * node's definition level less 1. An optional node has a validity bitmap over the slots of its
   * depth, or NULL if none is null. A repeated node has uint32_t offsets, one for each slot of
   * the depth above it and one more, into the slots of its own depth. */
  const void *const *levels;
} pq_array;

static inline bool pq_bit_is_set(const uint8_t *validity, size_t slot) {
  return !validity || (validity[slot >> 3] >> (slot & 7) & 1);
}

/* The string in a slot that is not null. */
static inline const uint8_t *pq_array_string(const pq_array *array, size_t slot, uint32_t *size) {
  size_t entry = array->values ? ((const uint32_t *)(const void *)array->values)[slot] : slot;
  *size = array->offsets[entry + 1] - array->offsets[entry];
  return array->bytes + array->offsets[entry];
}

#endif
