/* Gathering: some or all slots of a filled column, side by side, and in another form if wanted.
 * Every pointer is an address for the back end at work. */
#ifndef PQ_DECODE_GATHER_H
#define PQ_DECODE_GATHER_H

#include "decode/cast.h"
#include "decode/view.h"

/* Strings come out expanded, with nulls empty. */
typedef struct pq_gather {
  pq_view from;
  pq_cast cast;
  uint32_t part;         /* whose `kept` is the number of slots */
  const uint32_t *slots; /* NULL for the first ones */
  bool is_constant;      /* with no `slots`: slot 0 every time */
  bool has_misfit;       /* found by gathering: a value that the cast cannot hold */
  uint32_t first_tile, first_byte_tile;
  uint32_t *tile_starts;         /* strings: room for each tile of slots, and one more */
  unsigned long long byte_count; /* strings: found before the output is laid out */

  uint32_t *validity; /* NULL if `from` has none, or there are no `slots` */
  uint8_t *values;    /* for strings with 64-bit offsets, those */
  uint32_t *offsets;
  uint8_t *bytes;
} pq_gather;

PQ_SHARED uint32_t pq_gather_slot(const pq_gather *gather, uint32_t i) {
  return gather->slots ? gather->slots[i] : gather->is_constant ? 0 : i;
}

/* String i of those gathered. */
PQ_SHARED pq_span pq_gather_string(const pq_gather *gather, uint32_t i) {
  pq_span empty = {gather->from.bytes, 0};
  uint32_t slot = pq_gather_slot(gather, i);
  if (!pq_view_has(&gather->from, slot)) return empty;
  return pq_view_string(&gather->from, pq_view_entry(&gather->from, slot));
}

PQ_SHARED void pq_gather_set_offset(const pq_gather *gather, uint32_t i, uint32_t offset) {
  gather->offsets[i] = offset;
  if (gather->values) ((uint64_t *)(void *)gather->values)[i] = offset;
}

/* Store value i for any cast that makes numbers. False if it does not fit. */
PQ_SHARED bool pq_gather_number(const pq_gather *gather, uint32_t i) {
  const pq_view *from = &gather->from;
  uint32_t slot = pq_gather_slot(gather, i);
  uint8_t *out = gather->values + (size_t)i * gather->cast.width;
  const void *values = from->values;
  int64_t number = 0;
  bool fits = true;
  if (gather->cast.kind == PQ_CAST_BIG_ENDIAN) {
    pq_span stored = {from->values + (size_t)slot * from->width, from->width};
    return pq_cast_big_endian(from->offsets ? pq_gather_string(gather, i) : stored,
                              gather->cast.width, out);
  }
  if (gather->cast.kind == PQ_CAST_RESIZE) {
    number = from->width == 4 ? ((const int32_t *)values)[slot] : ((const int64_t *)values)[slot];
  } else if (gather->cast.kind == PQ_CAST_UINT8 || gather->cast.kind == PQ_CAST_UINT16) {
    number = ((const int32_t *)values)[slot] & (gather->cast.kind == PQ_CAST_UINT8 ? 0xFF : 0xFFFF);
  } else if (pq_view_has(from, slot)) {
    const uint32_t *words = (const uint32_t *)values + (size_t)slot * 3;
    uint32_t rest = 0;
    fits = gather->cast.kind == PQ_CAST_WIDE
               ? pq_divide_wide(words, gather->cast.divisor, &number, &rest)
               : pq_cast_int96(words, gather->cast.divisor, &number);
  }
  pq_cast_integer(number, gather->cast.width, out);
  return fits;
}

#endif
