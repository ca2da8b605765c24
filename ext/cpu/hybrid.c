/* Expanding the runs of decode/hybrid.h. */
#include "base/memory.h"
#include "cpu/cpu.h"

#ifdef __x86_64__
#include <immintrin.h>

/* With up to 7 bits of shift, a value of this width still lies within four bytes. */
enum { WIDEST_IN_LANE = 25 };

/* A group of eight values takes `width` bytes. Each half of the vector loads the bytes of four,
 * and each lane picks the four bytes that hold its own, then shifts it down. */
__attribute__((target("avx2"))) static void unpack_groups(const uint8_t *packed, uint32_t width,
                                                          uint32_t groups, uint32_t *out) {
  uint32_t half = width / 2;
  int back = (int)half * 8;
  __m256i bits = _mm256_sub_epi32(
      _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32((int)width)),
      _mm256_setr_epi32(0, 0, 0, 0, back, back, back, back));
  __m256i picks = _mm256_add_epi32(
      _mm256_mullo_epi32(_mm256_srli_epi32(bits, 3), _mm256_set1_epi32(0x01010101)),
      _mm256_set1_epi32(0x03020100));
  __m256i shifts = _mm256_and_si256(bits, _mm256_set1_epi32(7));
  __m256i mask = _mm256_set1_epi32((int)((1U << width) - 1));
  for (; groups > 0; groups--, packed += width, out += 8) {
    __m256i bytes = _mm256_loadu2_m128i((const void *)(packed + half), (const void *)packed);
    __m256i values = _mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, picks), shifts);
    _mm256_storeu_si256((void *)out, _mm256_and_si256(values, mask));
  }
}
#endif

static inline __attribute__((always_inline)) void unpack(pq_hybrid_run run, uint32_t width,
                                                         uint32_t *out) {
  uint32_t at = run.first;
  uint32_t end = at + run.count;
#ifdef __x86_64__
  if (width <= WIDEST_IN_LANE && __builtin_cpu_supports("avx2")) {
    for (; at < end && at % 8 != 0; at++) *out++ = pq_unpack32(run.packed, at, width);
    uint32_t groups = (end - at) / 8;
    unpack_groups(run.packed + (size_t)(at / 8) * width, width, groups, out);
    at += groups * 8;
    out += (size_t)groups * 8;
  }
#endif
  for (; at < end; at++) *out++ = pq_unpack32(run.packed, at, width);
}

/* The stream is copied so that it can stay in registers. Where there is room, a short repeat is
 * written as a whole block: what goes too far, the next run covers. */
PQ_VECTORISED static bool expand(pq_hybrid *stream, uint32_t count, uint32_t *out) {
  enum { BLOCK = 32 };
  pq_hybrid own = *stream;
  pq_hybrid_run run;
  for (; count > 0; count -= run.count, out += run.count) {
    if (!pq_hybrid_next(&own, count, &run)) return false;
    if (run.packed) {
      unpack(run, own.width, out);
    } else if (run.count <= BLOCK && count >= BLOCK) {
      for (uint32_t i = 0; i < BLOCK; i++) out[i] = run.value;
    } else {
      for (uint32_t i = 0; i < run.count; i++) out[i] = run.value;
    }
  }
  *stream = own;
  return true;
}

bool pq_cpu_hybrid(pq_hybrid *stream, uint32_t count, uint32_t *out) {
  return expand(stream, count, out);
}
