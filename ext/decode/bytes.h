/* Reading bytes and bits, in the subset of C that is also CUDA. Parquet is little-endian, and so
 * is every machine that this builds on. */
#ifndef PQ_DECODE_BYTES_H
#define PQ_DECODE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "parquet_gpu needs a little-endian machine"
#endif

#ifdef __CUDACC__
#define PQ_SHARED static inline __host__ __device__
#define PQ_SHARED_APART static inline __host__ __device__ __noinline__
#else
#define PQ_SHARED static inline
#define PQ_SHARED_APART static inline
#endif

/* This many bytes after any page may be read, so that loads need not be cut to size. What they
 * hold never reaches a result. On the GPU, so may the 32 bytes before it. */
enum { PQ_PADDING = 64 };

PQ_SHARED uint32_t pq_load16(const uint8_t *at) { return at[0] | (uint32_t)at[1] << 8; }

PQ_SHARED uint32_t pq_load32(const uint8_t *at) {
#ifdef __CUDA_ARCH__
  uint32_t offset = (uint32_t)((uintptr_t)at & 3);
  const uint32_t *words = (const uint32_t *)(at - offset);
  return __funnelshift_r(words[0], words[1], offset * 8);
#else
  uint32_t value;
  memcpy(&value, at, sizeof value);
  return value;
#endif
}

PQ_SHARED uint64_t pq_load64(const uint8_t *at) {
  return pq_load32(at) | (uint64_t)pq_load32(at + 4) << 32;
}

/* Value `index` of those packed from the low bit, `width` (0 to 32) bits each. */
PQ_SHARED uint32_t pq_unpack32(const uint8_t *data, uint64_t index, uint32_t width) {
  uint32_t mask = (uint32_t)(((uint64_t)1 << width) - 1);
#ifdef __CUDA_ARCH__
  uint32_t offset = (uint32_t)((uintptr_t)data & 3);
  uint64_t bit = index * width + offset * 8;
  const uint32_t *words = (const uint32_t *)(data - offset) + (bit >> 5);
  return __funnelshift_r(words[0], words[1], (uint32_t)bit) & mask;
#else
  uint64_t bit = index * width;
  return (uint32_t)(pq_load64(data + (bit >> 3)) >> (bit & 7)) & mask;
#endif
}

/* Likewise for 0 to 64 bits. */
PQ_SHARED uint64_t pq_unpack64(const uint8_t *data, uint64_t index, uint32_t width) {
  if (width <= 32) return pq_unpack32(data, index, width);
  uint64_t bit = index * width;
  uint32_t shift = (uint32_t)(bit & 7);
  const uint8_t *at = data + (bit >> 3);
  uint64_t value = pq_load64(at) >> shift | (uint64_t)at[8] << 1 << (63 - shift);
  return value & (~(uint64_t)0 >> (64 - width));
}

/* The bits needed for values up to `largest`. */
PQ_SHARED uint32_t pq_bit_width(uint32_t largest) {
  uint32_t width = 0;
  for (; largest; largest >>= 1) width++;
  return width;
}

/* Bytes not yet read. */
typedef struct pq_span {
  const uint8_t *at;
  uint32_t size;
} pq_span;

/* Move the first `size` bytes of *from to *out. False, with nothing moved, if it has fewer. */
PQ_SHARED bool pq_span_take(pq_span *from, uint64_t size, pq_span *out) {
  if (size > from->size) return false;
  out->at = from->at;
  out->size = (uint32_t)size;
  from->at += size;
  from->size -= (uint32_t)size;
  return true;
}

/* Likewise for bytes that follow their own 32-bit length. */
PQ_SHARED bool pq_span_take_counted(pq_span *from, pq_span *out) {
  return pq_span_take(from, 4, out) && pq_span_take(from, pq_load32(out->at), out);
}

PQ_SHARED bool pq_span_varint(pq_span *from, uint64_t *out) {
  *out = 0;
  for (uint32_t shift = 0; shift < 64 && from->size > 0; shift += 7) {
    uint64_t byte = *from->at++;
    from->size--;
    *out |= (byte & 0x7F) << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

/* A signed number, as its two's complement. */
PQ_SHARED bool pq_span_zigzag(pq_span *from, uint64_t *out) {
  bool read = pq_span_varint(from, out);
  *out = *out >> 1 ^ (0 - (*out & 1));
  return read;
}

#endif
