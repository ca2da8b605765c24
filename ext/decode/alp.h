/* ALP, which stores floats as scaled integers.
 *
 * Page:   u8 mode (0), u8 integer encoding (0), u8 log2 of the vector size, i32 value count, then
 *         a u32 offset for each vector, counted from the start of those offsets.
 * Vector: u8 e, u8 f, u16 exception count, a base as wide as a value, u8 bit width, the packed
 *         deltas, a u16 position for each exception, then the exceptions' own bytes.
 * A value is (delta + base) * 10^f * 10^-e: two roundings, in the column's own precision. */
#ifndef PQ_DECODE_ALP_H
#define PQ_DECODE_ALP_H

#include "decode/page.h"

typedef struct pq_alp {
  pq_span data; /* from the offsets on */
  uint32_t count, vector_shift;
  uint32_t width; /* of a value: 4 or 8 */
} pq_alp;

typedef struct pq_alp_vector {
  const uint8_t *packed, *positions, *exceptions;
  uint64_t base;
  double up, down; /* 10^f and 10^-e, exactly as the column's precision has them */
  uint32_t count, exception_count, bit_width;
} pq_alp_vector;

PQ_SHARED pq_fault pq_alp_open(const pq_page *page, const pq_leaf *leaf, pq_alp *out) {
  pq_span header;
  out->data = page->values;
  if (!pq_span_take(&out->data, 7, &header)) return PQ_FAULT_ALP;
  out->vector_shift = header.at[2];
  out->count = pq_load32(header.at + 3);
  out->width = leaf->width;
  if (header.at[0] != 0 || header.at[1] != 0 || out->vector_shift < 3 || out->vector_shift > 15 ||
      out->count > INT32_MAX) {
    return PQ_FAULT_ALP;
  }
  if (out->count < page->value_skip + page->value_take) return PQ_FAULT_VALUES_SHORT;
  uint32_t vectors = (out->count + (1U << out->vector_shift) - 1) >> out->vector_shift;
  return vectors > out->data.size / 4 ? PQ_FAULT_ALP : PQ_FAULT_NONE;
}

/* Powers of ten up to these are exact, so one division gives the correctly rounded inverse: the
 * same number as the literal 1e-N. */
PQ_SHARED bool pq_alp_scale(uint32_t width, uint32_t e, uint32_t f, pq_alp_vector *out) {
  if (e > (width == 4 ? 10U : 18U) || f > e) return false;
  double power = 1;
  out->up = 1;
  for (uint32_t i = 1; i <= e; i++) {
    power *= 10;
    if (i == f) out->up = power;
  }
  out->down = width == 4 ? (double)(1.0F / (float)power) : 1.0 / power;
  return true;
}

PQ_SHARED bool pq_alp_vector_at(const pq_alp *alp, uint32_t index, pq_alp_vector *out) {
  pq_span data = alp->data;
  pq_span header;
  pq_span part;
  if (!pq_span_take(&data, pq_load32(alp->data.at + (size_t)index * 4), &part) ||
      part.size <= index * 4 || !pq_span_take(&data, 5 + alp->width, &header)) {
    return false;
  }
  uint32_t left = alp->count - (index << alp->vector_shift);
  out->count = left >> alp->vector_shift ? 1U << alp->vector_shift : left;
  out->exception_count = pq_load16(header.at + 2);
  out->base = alp->width == 4 ? pq_load32(header.at + 4) : pq_load64(header.at + 4);
  out->bit_width = header.at[4 + alp->width];
  uint32_t packed_size = (out->count * out->bit_width + 7) / 8;
  if (out->bit_width > 8 * alp->width || out->exception_count > out->count ||
      packed_size + out->exception_count * (2 + alp->width) > data.size) {
    return false;
  }
  out->packed = data.at;
  out->positions = data.at + packed_size;
  out->exceptions = out->positions + (size_t)out->exception_count * 2;
  return pq_alp_scale(alp->width, header.at[0], header.at[1], out);
}

PQ_SHARED float pq_alp_float(const pq_alp_vector *vector, uint32_t i) {
  uint32_t whole = pq_unpack32(vector->packed, i, vector->bit_width) + (uint32_t)vector->base;
  return (float)(int32_t)whole * (float)vector->up * (float)vector->down;
}

PQ_SHARED double pq_alp_double(const pq_alp_vector *vector, uint32_t i) {
  uint64_t whole = pq_unpack64(vector->packed, i, vector->bit_width) + vector->base;
  return (double)(int64_t)whole * vector->up * vector->down;
}

/* `place` is where the vector's value 0 would go in `out`. Both of these leave out what falls
 * outside its `count` values; a place before the start wraps round to beyond the end. */
PQ_SHARED void pq_alp_store(const pq_alp *alp, const pq_alp_vector *vector, uint32_t i,
                            uint32_t place, uint32_t count, void *out) {
  if (place + i >= count) return;
  if (alp->width == 4) {
    ((float *)out)[place + i] = pq_alp_float(vector, i);
  } else {
    ((double *)out)[place + i] = pq_alp_double(vector, i);
  }
}

PQ_SHARED bool pq_alp_patch(const pq_alp *alp, const pq_alp_vector *vector, uint32_t exception,
                            uint32_t place, uint32_t count, void *out) {
  uint32_t i = pq_load16(vector->positions + (size_t)exception * 2);
  if (i >= vector->count) return false;
  if (place + i < count) {
    memcpy((uint8_t *)out + (size_t)(place + i) * alp->width,
           vector->exceptions + (size_t)exception * alp->width, alp->width);
  }
  return true;
}

#endif
